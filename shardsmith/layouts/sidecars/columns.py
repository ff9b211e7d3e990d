"""Gives examples the features that their sidecars hold."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, ProblemKind, counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.sidecars.finding import CAPTIONS, JSON, Sidecars
from shardsmith.layouts.sidecars.geometry import may_be_geometry
from shardsmith.layouts.sidecars.lines import gather_all
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile


def add_sidecars(
    examples: FileExamples,
    sidecars: Sidecars,
    tables_used: Collection[str],
    options: Options,
    workspace: Workspace,
) -> tuple[FileExamples, list[str]]:
    """Adds a feature for each kind of caption, and for each key of the JSON files.

    Args:
        examples: The examples, with all their other features.
        sidecars: The files beside them.
        tables_used: The locations of the tables and annotations that were joined with them.
        options: The build's options.
        workspace: What reads the files.

    Returns:
        The examples, and the locations of the sidecars that have been accounted for.
    """
    used = set(tables_used)
    unread = {
        suffix: files
        for suffix, files in sidecars.by_suffix.items()
        if used.isdisjoint(file.location for file in files.values())
    }
    if options.sidecars is None:
        chosen = _without_geometry(unread, options, workspace)
    else:
        chosen = {suffix: sidecars.by_suffix[suffix] for suffix in options.sidecars}
    if chosen:
        examples = _add_if_readable(examples, chosen, bool(used), options, workspace)
    return examples, Sidecars(unread | chosen).locations


def _add_if_readable(
    examples: FileExamples,
    by_suffix: dict[str, dict[str, SourceFile]],
    has_table: bool,
    options: Options,
    workspace: Workspace,
) -> FileExamples:
    """Adds the features. Sidecars that nobody asked for cost neither an example nor the build."""
    trial = dataclasses.replace(workspace, findings=Findings())
    trial.findings.infer_option("sidecars", list(by_suffix))
    described, is_optional = examples, not _are_asked_for(examples, options)
    for suffix, files in by_suffix.items():
        described = _settle_gaps(described, suffix, files, has_table, options, trial)
    try:
        described = _add_features(described, by_suffix, options, trial)
        faults = [str(each) for each in trial.findings.problems if each.kind.option == "bad_rows"]
    except DataError as error:
        if not is_optional:
            raise
        faults = [str(error)]
    if faults and is_optional:
        workspace.findings.warn(
            f"Left out the {' and '.join(by_suffix)} files beside the examples, as not all can be "
            f"read. To have every fault listed, set sidecars to {','.join(by_suffix)!r}. "
            f"The first is {faults[0]}"
        )
        return examples
    workspace.findings.merge(trial.findings)
    return described


def _are_asked_for(examples: FileExamples, options: Options) -> bool:
    """Tells whether an option names the sidecars, or a feature that only they could give."""
    others = {*examples.media_columns, *examples.columns, *examples.spent_columns}
    named = [*(options.columns or ()), *(options.features or ()), *(options.class_names or ())]
    return options.sidecars is not None or any(
        resolve_name(name.partition("/")[0], others) not in others for name in named
    )


def _without_geometry(
    by_suffix: dict[str, dict[str, SourceFile]], options: Options, workspace: Workspace
) -> dict[str, dict[str, SourceFile]]:
    """Leaves out boxes and shapes, which as plain values would not move with their images."""
    plain = {
        suffix: files
        for suffix, files in by_suffix.items()
        if not may_be_geometry(files.values(), options.encoding, workspace)
    }
    for suffix, files in by_suffix.items():
        if suffix not in plain:
            names = list_some((file.name for file in files.values()), 3)
            workspace.findings.warn(
                f"Left out {counted(len(files), 'file')} that may hold labels or splits: {names}. "
                "They look like boxes or shapes, which are read only from COCO, YOLO and VOC. To "
                f"store them as plain values, set sidecars to {','.join([*plain, suffix])!r}. To "
                f"leave them out, set it to {','.join(plain)!r}."
            )
    return plain


def _settle_gaps(
    examples: FileExamples,
    suffix: str,
    files: Mapping[str, SourceFile],
    has_table: bool,
    options: Options,
    workspace: Workspace,
) -> FileExamples:
    """Skips or warns of the examples that have no sidecar of a suffix."""
    kept = np.flatnonzero(examples.is_kept).tolist()
    lacking = [index for index in kept if examples.files[index].name not in files]
    if not lacking or options.unmatched == "keep":
        return examples
    if options.unmatched == "skip" and not has_table:  # Otherwise it may be meant for the table.
        reason = f"it has no {suffix} file beside it."
        return examples.reject(lacking, reason, ProblemKind.NO_PARTNER, workspace.findings)
    # A whole split may lack them, as the test split of a contest does.
    is_unlabelled = examples.in_splits_without(set(kept).difference(lacking))
    lacking = [index for index in lacking if not is_unlabelled[index]]
    names = list_some((examples.files[index].name for index in lacking), 3)
    if lacking:
        workspace.findings.warn(
            f"No {suffix} file lies beside {counted(len(lacking), 'example')}, whose values are "
            f"missing: {names}. If that is right, set unmatched to keep."
        )
    return examples


def _add_features(
    examples: FileExamples,
    by_suffix: dict[str, dict[str, SourceFile]],
    options: Options,
    workspace: Workspace,
) -> FileExamples:
    others = [*examples.media_columns, *examples.columns]
    text_names = _name_texts([suffix for suffix in by_suffix if suffix != JSON], others)
    files_of_examples = {}
    for index in np.flatnonzero(examples.is_kept).tolist():
        name = examples.files[index].name
        if files := [each[name] for each in by_suffix.values() if name in each]:
            files_of_examples[index] = files

    taken = {*others, *text_names.values()}
    lines = gather_all(files_of_examples, text_names, taken, options.encoding, workspace)
    examples = examples.without(files_of_examples.keys() - set(lines.examples.values()))
    wanted = {column_of(name, lines.keys) for name in options.columns or lines.keys}
    names = [name for name in lines.keys if name in wanted]
    if not names:
        return examples

    table = lines.read(_table_options(options, names, text_names.values()), workspace)
    owners = [
        lines.examples[place] for place in zip(table.places.file, table.places.number, strict=True)
    ]
    rows = np.full(len(examples), -1)
    rows[owners] = np.arange(len(table))
    examples = examples.without(set(lines.examples.values()).difference(owners))
    for name, values in table.columns.items():
        examples = examples.with_column(
            name, values.take(pa.array(rows, mask=rows < 0)), table.features[name]
        )
    workspace.findings.note(
        f"Took {list_some(table.columns)} from each example's {' and '.join(by_suffix)} file."
    )
    return examples


def _name_texts(suffixes: Sequence[str], taken: Collection[str]) -> dict[str, str]:
    """Names the first kind of caption `caption`, and any other text after its suffix."""
    names = {suffix: suffix.removeprefix(".") for suffix in suffixes}
    if "caption" not in (*taken, *names.values()):
        names |= {suffix: "caption" for suffix in suffixes if suffix in CAPTIONS}
    return {suffix: f"{name}_file" if name in taken else name for suffix, name in names.items()}


def _table_options(options: Options, names: list[str], texts: Collection[str]) -> Options:
    """Returns the options that bear on these columns."""

    def own(setting: Any) -> Any:
        if not isinstance(setting, Mapping):
            return setting
        resolved = {resolve_name(name, names): value for name, value in setting.items()}
        return {
            name: value for name, value in resolved.items() if column_of(name, names) in names
        } or None

    class_names = own(options.class_names) or {}
    as_text = {name: "text" for name in texts if name in names and name not in class_names}
    features = as_text | (own(options.features) or {})
    return Options(
        columns=[name for name in options.columns or names if column_of(name, names) in names],
        features=features,
        class_names=class_names,
        na_values=own(options.na_values),
        date_format=own(options.date_format),
        list_separator=options.list_separator if own(options.features) else None,
    )
