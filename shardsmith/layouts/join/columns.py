"""Gives examples the columns of the table that they were joined with."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted
from shardsmith.layouts.box_checks import Canvases, warn_of_changed_boxes
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join import boxes, lookups
from shardsmith.layouts.join.joining import Join
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.schema import types
from shardsmith.schema.labels.from_joins import box_labels
from shardsmith.schema.types import features


def add_joined_columns(
    examples: FileExamples, join: Join, reserved: Sequence[str], findings: Findings
) -> tuple[FileExamples, str | None]:
    """Adds the table's columns, as plain features or as one sequence of rows.

    Args:
        examples: The examples, with their media. Boxes are relative to the first medium.
        join: The table and its matches.
        reserved: The names of other features. A key with such a name is not stored.
        findings: Where notes and problems go.

    Returns:
        The examples, and the name of the key's feature if it has one.
    """
    table, options = join.table, join.options
    matches = join.matches[examples.is_kept[join.matches.left]].sort_values(["left", "right"])
    first_rows = matches.groupby("left").right.first().reindex(range(len(examples)))
    row_of_example = pa.array(first_rows.astype("Int64"))

    chosen = [column_of(name, table.columns) for name in options.columns or table.columns]
    if join.sequence in chosen and join.sequence not in table.columns:
        chosen += [name for name in table.columns if name != join.key]
    spent = [*join.corners, join.key]
    names = [name for name in table.columns if name in chosen and name not in spent]
    examples = dataclasses.replace(examples, spent_columns=spent)

    # Fractions go by the key, so they need it even if the user does not.
    stores_key = join.key not in reserved and (join.key in chosen or bool(shares_of(options)))
    plain_names = [join.key] if stores_key else []
    if join.sequence is None:
        plain_names += names
    for name in plain_names:
        values = table.columns[name].take(row_of_example)
        examples = examples.with_column(name, values, table.features[name])

    if join.sequence is None:
        examples = _with_mapping_to_labels(examples, join, names)
    else:
        examples = _add_sequence(examples, join, join.sequence, names, matches, findings)
    return examples, join.key if stores_key else None


def _with_mapping_to_labels(examples: FileExamples, join: Join, names: list[str]) -> FileExamples:
    """Stores the mapping from each key to its labels, for `shardsmith.Lookup`."""
    labels = [name for name in names if types.is_label(join.table.features[name])]
    if not labels:
        return examples
    mapping = lookups.stored_mapping(join.table, join.key, labels, join.key)
    if not mapping.get(join.key):  # Ids that come again in each split map to nothing.
        return examples
    return dataclasses.replace(examples, lookups={join.key: mapping} | examples.lookups)


def _add_sequence(
    examples: FileExamples,
    join: Join,
    sequence: str,
    names: list[str],
    matches: pd.DataFrame,
    findings: Findings,
) -> FileExamples:
    """Adds one feature that holds all the rows of each example, with their boxes."""
    table = join.table
    is_unlabelled = examples.in_splits_without(matches.left.unique()) & examples.is_kept
    values, field_types = {}, {}
    if join.corners:
        column_types = {name: table.features[name] for name in names}
        labels = box_labels(column_types, table.texts, join.options.features or {})
        table = table.with_features(labels)
        examples, matches, values["bbox"] = _make_boxes(examples, join, matches, findings)
        field_types["bbox"] = features.BBoxFeature()
    for name in names:
        values[name] = table.columns[name].take(matches.right.to_numpy())
        field_types[name] = table.features[name]
    if not values:
        raise DataError(f"group_as needs more columns than the key, and {table.file} has none.")
    offsets = arrays.offsets_of(np.bincount(matches.left, minlength=len(examples)))
    rows = arrays.nest(offsets, arrays.struct_array(values), pa.array(is_unlabelled))
    return examples.with_column(sequence, rows, features.Sequence(field_types))


def _make_boxes(
    examples: FileExamples, join: Join, matches: pd.DataFrame, findings: Findings
) -> tuple[FileExamples, pd.DataFrame, pa.Array]:
    """Returns the examples with no bad box, the matches that keep a box, and those boxes."""
    table, options = join.table, join.options
    has_box = boxes.has_box(table, join.corners)[matches.right]
    if empty_count := np.count_nonzero(~has_box):
        findings.note(f"{counted(int(empty_count), 'row')} with no corners gave no box.")
    matches = matches[has_box]
    owners, rows = matches.left.to_numpy(), matches.right.to_numpy()
    canvases = Canvases.of(examples, options).take(owners)
    checked, is_bad, problems = boxes.read_boxes(table, join.corners, rows, canvases, options)
    findings.add_problems(problems)
    examples = examples.without(owners[is_bad])
    warn_of_changed_boxes(checked, owners, examples, options, findings)
    is_kept = ~(is_bad | checked.is_dropped)
    return examples, matches[is_kept], arrays.rows_as_lists(checked.boxes[is_kept])
