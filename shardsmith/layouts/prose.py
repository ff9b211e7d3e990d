"""Makes examples of text files by `text_unit`, with the labels and splits that their paths show."""

import collections
import dataclasses
from collections.abc import Sequence
from functools import partial

from shardsmith.core import arrays
from shardsmith.core.batch import Piece
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts import labelling, left_out, rows
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.media_columns import size_of
from shardsmith.layouts.new_tables import keep_places
from shardsmith.layouts.prose_files import conll_split_of, prose_among
from shardsmith.layouts.splits import from_names
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.layouts.table_choice import choose_tables
from shardsmith.options import FIELDS, Options
from shardsmith.schema.labels.from_folders import classes_of_folders
from shardsmith.sources import unread_formats
from shardsmith.sources.listing import (
    Listing,
    SourceFile,
    parts_of_names,
    refuse_links_out,
    refuse_undecodable_names,
)
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.opening import Table
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text.conll import ConllFormat
from shardsmith.sources.tables.text.prose import (
    TEXT_FEATURE,
    Document,
    open_prose,
    open_prose_tails,
)

_LABEL, _FILE_NAME = "label", "file_name"
_OPTIONS_FOR_CELLS = (
    *("delimiter", "quoting", "multiline_cells", "header", "column_names", "skip_rows"),
    *("sheet", "decimal", "date_format", "records"),
)
_OPTION_GROUPS_FOR_MEDIA = ("joining", "images", "audio", "grids")
_OPTIONS_FOR_ANY_FILES = ("id_column", "label_pattern", "unmatched", "follow_links")


def find_layout(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    """Returns the layout of a source for which `text_unit` is set."""
    files, findings = _choose_files(listing, options), Findings()
    left_out.report_beside_prose(listing, files, options, findings)
    if options.text_unit == "conll":
        named = [_as_conll_table(file, options, findings) for file in files]
        chosen = choose_tables(Listing(listing.root, named), options)
        findings.merge(chosen.findings)
        return rows.layout_of_tables(chosen.tables, findings, options, hook)
    _refuse_idle_options(options)
    tables = [Table(file.location, file.split) for file in files]
    return rows.layout_of_rows(tables, partial(_open, files, findings, hook), options)


def _as_conll_table(file: SourceFile, options: Options, findings: Findings) -> SourceFile:
    split = file.split
    if not split and options.splits_from_names is not False and (split := conll_split_of(file)):
        findings.note(f"Put {file.name!r} in {split}, as CoNLL's shared tasks do.")
    return dataclasses.replace(file, is_named=True, split=split)


def _choose_files(listing: Listing, options: Options) -> list[SourceFile]:
    if options.files:
        files = listing.matching(options.files)
    else:
        found = prose_among(listing.files, options)
        if options.text_unit == "conll":
            found += filter(conll_split_of, listing.files)
            found = listing.with_suffix(ConllFormat.suffixes) or found
        is_found = set(found)
        files = [file for file in listing.files if file.is_named or file in is_found]
    unread_formats.refuse(files or listing.files)
    if not files:
        sought = f"that matches {options.files!r}" if options.files else "of .txt, .md or .rst"
        raise DataError(f"{listing.root} has no file {sought}. Set files to a glob of the texts.")
    if not options.follow_links:
        refuse_links_out(files)
    return files


def _refuse_idle_options(options: Options) -> None:
    for name in options.given():
        is_for_media = FIELDS[name].metadata["group"] in _OPTION_GROUPS_FOR_MEDIA
        if name in _OPTIONS_FOR_CELLS or (is_for_media and name not in _OPTIONS_FOR_ANY_FILES):
            raise DataError(f"{name} does not apply to prose. Leave out either it or text_unit.")


def _open(
    files: list[SourceFile],
    choice: Findings,
    hook: Hook | None,
    options: Options,
    workspace: Workspace,
) -> OpenedSource:
    findings, earlier = workspace.findings, workspace.earlier
    findings.merge(choice)
    sizes = [size_of(file, workspace) for file in files]
    if not any(sizes):
        raise DataError(f"There is no text in {list_some(file.name for file in files)}.")
    path_splits = PathSplits.of(files, options)
    labels, strays = _find_labels(path_splits, options, findings)
    path_splits.warn_of_doubts(path_splits.splits, any(labels), findings)
    names = [file.name for file in files]
    splits = from_names.with_default_split(path_splits.splits, names, "file", findings)

    places = zip(files, splits, labels, strict=True)
    keep_places([(file.location, f"{split}/{label}") for file, split, label in places], workspace)

    shared = {_LABEL: labels} if any(labels) else {}
    has_names = _FILE_NAME in earlier.features if earlier else len(files) > len(set(splits))
    if has_names or _FILE_NAME in (options.columns or ()):
        shared[_FILE_NAME] = list(names)
    if shared:
        refuse_undecodable_names(files)
    by_split = collections.defaultdict(list)
    for index, (file, split) in enumerate(zip(files, splits, strict=True)):
        if index not in strays:
            values = {name: column[index] for name, column in shared.items()}
            by_split[split].append(Document(file.location, sizes[index], values))

    types = dict.fromkeys([TEXT_FEATURE, *shared], arrays.TEXT)
    opened = []
    for split in from_names.in_usual_order(by_split):
        table = Table(by_split[split][0].location, split)
        pieces = _open_new_text(by_split[split], options, workspace)
        declared = Declarations(table.location, types, labels={(_LABEL,)} if any(labels) else set())
        if pieces:
            opened.append((table, OpenedTable(pieces, declarations=declared)))
    if earlier and not opened:
        return OpenedSource({}, {}, is_only_new=True)
    if options.text_unit == "line":
        findings.note("Made an example of each line, also of any that is blank.")
    source = rows.source_of_tables(opened, options, hook, workspace)
    return rows.as_only_new(source, by_split, workspace)


def _open_new_text(
    documents: Sequence[Document], options: Options, workspace: Workspace
) -> list[Piece]:
    """Returns the pieces of some files, or in an append those that the dataset lacks."""
    tails = []
    if earlier := workspace.earlier:
        changed = [each for each in documents if earlier.has_changed(each.location)]
        tails = open_prose_tails(changed, options, earlier, workspace)
        documents = [each for each in documents if earlier.is_new(each.location)]
    return [*tails, *open_prose(documents, str(options.text_unit), options, workspace)]


def _find_labels(
    splits: PathSplits, options: Options, findings: Findings
) -> tuple[list[str | None], set[int]]:
    """Returns each file's class, and the positions of the files to skip for lack of one."""
    files = splits.files
    if options.label_pattern:
        labels = parts_of_names(list(files), options.label_pattern)
        if not any(labels):
            names = list_some((file.name for file in files), 3)
            raise DataError(f"label_pattern finds no class in {names}. Make it fit the names.")
        strays = [index for index, label in enumerate(labels) if label is None]
        return labels, _skipped(files, strays, labelling.NO_CLASS_IN_NAME, options, findings)
    if options.columns and _LABEL not in options.columns:
        return [None] * len(files), set()

    folders = splits.folders()
    classes = classes_of_folders(splits.names_below_splits())
    if not classes:
        labelling.warn_of_unused_folders(folders, findings)
        return [None] * len(files), set()
    labelling.warn_of_classes_that_end_alike(classes.values(), findings)
    findings.note("Took each text's label from its folder.")
    strays = labelling.find_strays(folders, classes)
    skipped = _skipped(files, strays, labelling.BESIDE_CLASS_FOLDERS, options, findings)
    return [classes.get(folder) for folder in folders], skipped


def _skipped(
    files: Sequence[SourceFile], strays: list[int], why: str, options: Options, findings: Findings
) -> set[int]:
    """Follows `unmatched` for the files that have no class, and returns those to leave out."""
    if not strays or options.unmatched == "keep":
        return set()
    problems = [Problem(files[index].name, why, kind=ProblemKind.NO_CLASS) for index in strays]
    if options.unmatched == "error":
        raise DataError.listing(problems)
    findings.add_problems(problems)
    return set(strays)
