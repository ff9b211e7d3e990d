"""Joins examples that are files with their metadata and its lookups."""

import dataclasses
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join import boxes, key_matching, lookups, row_matching
from shardsmith.layouts.join.file_ids import IdRule, likely_id_rules
from shardsmith.layouts.join.inputs import BOX_SEQUENCE, JoinInputs
from shardsmith.layouts.join.lookups import LookupSpec
from shardsmith.layouts.join.metadata import (
    FilesToMatch,
    Metadata,
    matches_only_in_header,
    read_metadata,
)
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.splits import from_metadata
from shardsmith.layouts.splits.from_names import split_named_by
from shardsmith.options import Options
from shardsmith.sources.tables.opening import Table
from shardsmith.storage import paths

_OPTIONS_THAT_NEED_A_TABLE = ("lookups", "id_column", "group_as", "box_columns")


@dataclasses.dataclass(frozen=True)
class Join:
    """A table, and which of its rows describe which examples.

    Attributes:
        table: The metadata, with the columns of its lookups.
        key: The column that names the files.
        matches: The examples (`left`) and rows (`right`) that go together.
        corners: The columns that hold the corners of boxes, if any do.
        sequence: The feature that holds an example's rows, if it may have several.
        options: The options that the table was read with.
    """

    table: WholeTable
    key: str
    matches: pd.DataFrame
    corners: list[str]
    sequence: str | None
    options: Options


class JoinResult(NamedTuple):
    """Holds what came of matching examples with the tables beside them."""

    examples: FileExamples  # With their splits, and without those that did not match.
    join: Join | None  # None if no table describes them.
    tables_used: list[str]  # The locations of the tables that turned out to matter.


def join_metadata(
    examples: FileExamples, inputs: JoinInputs, id_rules: Sequence[IdRule], workspace: Workspace
) -> JoinResult:
    """Reads the tables, and matches their rows with the examples.

    Args:
        examples: The examples to match.
        inputs: The tables to consider.
        id_rules: The ways to read an id from a file's name. If there are none, they are guessed.
        workspace: What reads the tables.
    """
    options, findings = inputs.options, workspace.findings
    files = _files_to_match(examples, inputs, id_rules)
    file_paths = files.paths
    ranked = read_metadata(inputs.candidates, files, options, inputs.hook, workspace)

    used: list[Table] = []
    for metadata in ranked:
        if from_metadata.is_split_list(metadata.table):
            matches = row_matching.match_rows(
                examples, file_paths, metadata, inputs.listing, options
            )
            examples = _take_splits(examples, matches, metadata, options, findings)
            findings.note(f"Took the splits from {metadata.candidate.name}.")
            _warn_of_listed_names_with_no_file(metadata, matches, options, findings)
            used += metadata.candidate.tables
    if not ranked or from_metadata.is_split_list(ranked[0].table):
        _refuse_options_for_tables(options, paths.absolute(inputs.listing.root))
        return JoinResult(examples, None, [table.location for table in used])

    metadata = ranked[0]
    examples, join = _join_table(examples, file_paths, metadata, inputs, findings)
    lookup_specs = _choose_lookups(metadata, inputs, workspace)
    for spec in lookup_specs:
        examples, join = _join_lookup(examples, join, spec, workspace)
        used += spec.tables
    findings.merge(metadata.table.findings)
    used += metadata.candidate.tables
    return JoinResult(examples, join, [table.location for table in used])


def describing_table(
    examples: FileExamples, inputs: JoinInputs, workspace: Workspace, counts_lists: bool = False
) -> str | None:
    """Returns the name of a table that names the examples and says more of them, if one does.

    With `counts_lists`, a table need say nothing more.
    """
    if not inputs.candidates:
        return None
    files = _files_to_match(examples, inputs, [])
    try:
        ranked = read_metadata(inputs.candidates, files, inputs.options, inputs.hook, workspace)
    except DataError:
        return None
    for metadata in ranked:
        says_enough = counts_lists or len(metadata.table.columns) > 1
        if says_enough and not matches_only_in_header(metadata, files):
            return metadata.candidate.name
    return None


def _files_to_match(
    examples: FileExamples, inputs: JoinInputs, id_rules: Sequence[IdRule]
) -> FilesToMatch:
    root = paths.absolute(inputs.listing.root)
    file_paths = key_matching.texts([f"{root}/{file.name}" for file in examples.files])
    if inputs.options.id_pattern:
        id_rules = [IdRule(inputs.options.id_pattern)]
    return FilesToMatch(inputs.listing, file_paths, id_rules or likely_id_rules(file_paths))


def _warn_of_listed_names_with_no_file(
    metadata: Metadata, matches: pd.DataFrame, options: Options, findings: Findings
) -> None:
    absent = key_matching.tidy(metadata.keys).drop(matches.right.unique())
    if len(absent) and options.unmatched == "error":
        findings.warn(
            f"{metadata.candidate.name} lists {counted(len(absent), 'name')} with no file: "
            f"{list_some(absent[:5], 4)}. Add the files, or set unmatched to skip."
        )


def _join_table(
    examples: FileExamples,
    file_paths: pd.Series,
    metadata: Metadata,
    inputs: JoinInputs,
    findings: Findings,
) -> tuple[FileExamples, Join]:
    options = inputs.options
    matches = row_matching.match_rows(examples, file_paths, metadata, inputs.listing, options)
    corners = boxes.corner_columns(metadata.table, options)
    is_unexplained = options.box_columns is None and not (options.group_as or options.box_format)
    if not corners and is_unexplained and matches.left.duplicated().any():
        corners = boxes.centre_columns(metadata.table)  # With a row a file, they may be no box.
    if corners and options.tile:
        raise DataError("Boxes cannot be cut into tiles. Leave tile out, or box_columns empty.")
    sequence = options.group_as or (BOX_SEQUENCE if corners else None)

    if corners and metadata.table.findings.problems:
        examples = row_matching.reject_owners_of_bad_rows(
            examples, file_paths, matches, metadata, findings
        )
    examples = row_matching.reject_unmatched(examples, matches, metadata, options, findings)
    examples = row_matching.reject_shared_rows(
        examples, file_paths, matches, metadata, options, findings
    )
    if sequence is None:
        examples = row_matching.reject_repeated_keys(examples, matches, metadata, findings)
    examples = _take_splits(examples, matches, metadata, options, findings)
    _report_choices(metadata, corners, findings)
    return examples, Join(metadata.table, metadata.key.column, matches, corners, sequence, options)


def _choose_lookups(
    metadata: Metadata, inputs: JoinInputs, workspace: Workspace
) -> list[LookupSpec]:
    """Returns the lookups that the options give, or else those among the other tables."""
    if inputs.options.lookups is not None:
        return inputs.given_lookups
    others = [candidate for candidate in inputs.candidates if candidate is not metadata.candidate]
    specs = lookups.find_lookups(metadata.table, others, inputs.options, workspace)
    if specs:
        inferred = {spec.column: name for name, spec in specs.items()}
        workspace.findings.infer_option("lookups", inferred)
    return list(specs.values())


def _join_lookup(
    examples: FileExamples, join: Join, spec: LookupSpec, workspace: Workspace
) -> tuple[FileExamples, Join]:
    findings, matches = workspace.findings, join.matches
    lookup = lookups.look_up(spec, join.table, workspace)
    if join.options.unmatched != "keep":
        lacking = matches[matches.right.isin(lookup.rows_with_no_entry)]
        findings.add_problems(lookup.no_entry_problems(lacking.right.to_numpy()))
        examples = examples.without(lacking.left)
    findings.note(f"Looked up {spec.column!r} in {posixpath.basename(spec.tables[0].location)}.")
    stored = examples.lookups | {spec.column: lookup.mapping}
    examples = dataclasses.replace(examples, lookups=stored)
    return examples, dataclasses.replace(join, table=lookup.table)


def _take_splits(
    examples: FileExamples,
    matches: pd.DataFrame,
    metadata: Metadata,
    options: Options,
    findings: Findings,
) -> FileExamples:
    row_splits = from_metadata.splits_of_rows(metadata.table, options)
    name = metadata.candidate.name
    from_metadata.warn_of_unread_split_column(metadata.table, options, findings)
    own_split = split_named_by(name) if options.splits_from_names is None else None
    from_metadata.warn_of_crossed_splits(examples, matches, row_splits, own_split, name, findings)
    return from_metadata.with_splits_of_rows(examples, matches, row_splits, name, findings)


def _refuse_options_for_tables(options: Options, root: str) -> None:
    given = options.given()
    for name in _OPTIONS_THAT_NEED_A_TABLE:
        if name in given:
            raise DataError(f"{name} needs a table, and {root} has none. Set metadata to it.")


def _report_choices(metadata: Metadata, corners: list[str], findings: Findings) -> None:
    name, column, pattern = (
        metadata.candidate.name,
        metadata.key.column,
        metadata.key.id_rule.pattern,
    )
    means = f"the id in {pattern}" if pattern else "name"
    findings.note(f"Joined {name} on column {column!r}, by {means}.")
    findings.infer_option("metadata", name)
    findings.infer_option("id_column", column)
    if pattern:
        findings.infer_option("id_pattern", pattern)
    if not metadata.has_header:
        findings.infer_option("header", False)
    if corners:
        findings.infer_option("box_columns", corners)
