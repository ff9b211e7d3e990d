"""Turns examples of files into examples of steps, and adds the features of the array files."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.examples import FileExamples, MediaColumn
from shardsmith.layouts.steps import alignment, matching
from shardsmith.layouts.steps.matching import FileStep, MatchedSteps, PairedSeries
from shardsmith.layouts.steps.opening import ArrayFile
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.declared import declared_features
from shardsmith.sources.media import registry
from shardsmith.sources.media.array_steps import StepFacts, StepMedia
from shardsmith.sources.media.grid import GridFacts, GridMedia

ID_FEATURE = "id"


class FileIds(NamedTuple):
    """The ids of examples, and the feature whose file names gave them."""

    feature: str
    ids: Sequence[str]


def add_steps(
    examples: FileExamples,
    runs: Sequence[PairedSeries],
    file_ids: FileIds | None,
    options: Options,
    workspace: Workspace,
) -> FileExamples:
    """Returns an example for each step that all the runs share.

    Args:
        examples: An example for each id in the files' names, with every other feature.
        runs: The array files.
        file_ids: Those ids, unless no pattern has one.
        options: The build's options.
        workspace: Where the findings go.
    """
    findings = workspace.findings
    stepped = [run for run in runs if run.files[0].has_steps]
    # The run whose names say the most leads, since the examples get its ids and splits.
    stepped.sort(key=lambda run: (not run.has_id, not any(run.scopes)))
    steps: dict[str, list[FileStep]] = {}
    owners = list(range(len(examples)))
    if stepped:
        lead = stepped[0]
        if file_ids and not lead.has_id:
            matches = matching.match_names(stepped, *file_ids, examples.splits)
        else:
            alignment.refuse_stacks_of_steps(lead.files[0], examples.media_columns)
            matches = matching.match_steps(stepped, examples.splits, findings)
        matching.report_lonely(matches, options.unmatched, findings)
        examples = _one_for_each_step(examples, matches, lead, file_ids)
        steps, owners = dict(matches.steps), matches.owners
    for run in runs:
        if run.name not in steps:
            steps[run.name] = [FileStep(file, 0) for file in _whole_files(run, owners)]
        alignment.warn_of_maps_upside_down(run.files[0], examples.media_columns, findings)

    files = ([step.source for step in row] for row in zip(*steps.values(), strict=True))
    for together in {tuple(each.file for each in row): row for row in files}.values():
        alignment.check_ground(together, findings)
    for run in runs:
        for name, field in run.files[0].fields.items():
            if field.shape:
                examples = _with_grids(examples, name, steps[run.name], run.files, options)
            else:
                examples = _with_scalars(examples, name, steps[run.name], options)
    if stepped:
        coordinate = stepped[0].files[0].series.coordinate
        examples = _with_scalars(examples, coordinate, steps[stepped[0].name], options)
    return examples


def _one_for_each_step(
    examples: FileExamples, matches: MatchedSteps, lead: PairedSeries, file_ids: FileIds | None
) -> FileExamples:
    examples = examples.take(matches.owners)
    if file_ids and not lead.has_id:  # Each file was a step already.
        return examples
    steps = matches.steps[lead.name]
    ids = [step.label for step in steps]
    if file_ids:
        ids = [f"{file_ids.ids[at]}/{label}" for at, label in zip(matches.owners, ids, strict=True)]
    return dataclasses.replace(
        examples,
        files=[step.source.file for step in steps],
        splits=matches.splits,
        columns=examples.columns | {ID_FEATURE: pa.array(ids, arrays.TEXT)},
        features=examples.features | {ID_FEATURE: types.features.Text()},
    )


def _whole_files(run: PairedSeries, owners: Sequence[int]) -> list[ArrayFile]:
    if run.has_id:
        return [run.files[owner] for owner in owners]
    if len(run.files) > 1:
        raise DataError(
            f"pairs: several files fit {run.name!r}, and they have no steps. Write {{id}} for the "
            "part of the name that varies."
        )
    return [run.files[0]] * len(owners)


def _with_scalars(
    examples: FileExamples, name: str, steps: Sequence[FileStep], options: Options
) -> FileExamples:
    values = np.array([step.source.scalars[name][step.position] for step in steps])
    if values.dtype.kind in "OU":
        column, feature = pa.array(values, arrays.TEXT).fill_null(""), types.features.Text()
    else:
        column, feature = pa.array(values), types.number_feature(values.dtype)
    if name in (options.features or {}):
        feature = declared_features(Options(features={name: (options.features or {})[name]}))[name]
    return examples.with_column(name, column, feature)


def _with_grids(
    examples: FileExamples,
    name: str,
    steps: Sequence[FileStep],
    files: Sequence[ArrayFile],
    options: Options,
) -> FileExamples:
    if name in examples.columns:
        raise DataError(f"Two features would be named {name!r}. Rename one in pairs or variables.")
    media = _media_of(name, files, options)
    shapes = [GridFacts(file.series.fields[name].shape, False) for file in files]
    if options.tile and len(shapes[0].shape) < 2:
        raise DataError(f"{name!r} has one axis, and a tile has two. Leave it out of variables.")
    if wrong := media.wrong_shapes([each.file for each in files], shapes):
        index, reason = next(iter(wrong.items()))
        raise DataError(f"{files[index].file.name}: {reason}")
    facts = [StepFacts(step.source.series.fields[name].shape, step.position) for step in steps]
    own_files = [step.source.file for step in steps]
    return examples.with_media(MediaColumn(media, own_files, np.zeros(len(steps), np.int64), facts))


def _media_of(name: str, files: Sequence[ArrayFile], options: Options) -> StepMedia:
    """Returns the medium of a feature, which has the files' type unless another is declared."""
    dtype = np.result_type(*{file.series.fields[name].dtype for file in files})
    if dtype.hasobject:
        raise DataError(f"{name!r} is text or times, and no grid. Set variables to numbers.")
    declared = registry.media_for(name, files[0].file, options)
    if not isinstance(declared, GridMedia):
        raise DataError(f"{name!r} comes from arrays. In features, make it a type of number.")
    if declared.is_declared:
        if declared.dtype.kind != "f" and not np.can_cast(dtype, declared.dtype):
            raise DataError(
                f"{name!r} is {dtype}, which {declared.dtype} may not hold. Make it a float, or "
                "leave it out of features."
            )
        dtype = declared.dtype
    elif options.nodata is not None:
        dtype = np.promote_types(dtype, np.float32)
    series = {each.file.location: each.series for each in files}
    return StepMedia(name, options, dtype=dtype, shape=declared.shape, series=series)
