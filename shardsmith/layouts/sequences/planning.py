"""Turns the checked rows of tables into pieces of sequences: it sorts, divides and cuts them."""

import collections
import dataclasses
from collections.abc import Mapping

import numpy as np

from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, counted, list_some
from shardsmith.layouts.sequences.cutter import CutExamples, Cutter
from shardsmith.layouts.sequences.giants import refuse_evident_giant
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.sequences.keyed_rows import KeyedRows, Keying, keyed_rows
from shardsmith.layouts.sequences.series import BlockEnds, SeriesIndex
from shardsmith.layouts.sorting.orders import Order, explain_text_order
from shardsmith.layouts.sorting.range_sort import sort_rows
from shardsmith.layouts.splits.from_rows import Divider, Fractions
from shardsmith.schema.scan import Scan, ScannedPiece
from shardsmith.schema.schema import Schema

_FILES_ARE_SERIES = (
    "Each file is a series of its own, so no window crosses from one to the next. To join files, "
    "set group_by to a column that names the series. If there is none, add one with a transform, "
    "such as `lambda frame: frame.assign(series=0)`."
)


def plan_sequences(
    scanned: Scan,
    rows: Schema,
    grouping: Grouping,
    row_dividers: Mapping[str, Divider],
    fractions: Mapping[str, Fractions],
    workspace: Workspace,
) -> tuple[dict[str, list[ScannedPiece]], Schema]:
    """Returns the pieces of examples for each final split, and their schema.

    Args:
        scanned: The rows.
        rows: Their schema.
        grouping: How they make examples.
        row_dividers: What divides rows by a column, before they are grouped.
        fractions: What divides the series of some of the source's splits.
        workspace: What runs the tasks.
    """
    grouping = grouping.resolved(rows)
    schema = grouping.schema_of_examples(rows)
    first_piece = next(each.piece for own in scanned.pieces.values() for each in own if each.rows)
    first_batch = first_piece.read()
    first_row = first_batch.take(np.arange(1))
    keying = Keying.of(rows, grouping, first_row)
    _explain_text_orders(keying, first_batch, workspace)

    parts: dict[str, list[KeyedRows]] = collections.defaultdict(list)
    for part in keyed_rows(scanned, row_dividers, keying):
        parts[part.split].append(part)
    pieces: dict[str, list[ScannedPiece]] = {}
    for split, own in parts.items():
        if grouping.window is None:
            refuse_evident_giant(own, workspace)
        index = SeriesIndex(sort_rows(own, keying.sort_columns(first_row), BlockEnds.of, workspace))
        if not grouping.keys and index.count > 1:
            workspace.findings.note(_FILES_ARE_SERIES)
        columns = tuple(schema.table.fields)
        cutter = Cutter(grouping, columns, rows.vector_bytes, split, fractions.get(split))
        pieces |= _cut_split(cutter, index, len(parts) > 1, workspace)
    return pieces, schema


def _explain_text_orders(keying: Keying, batch: Batch, workspace: Workspace) -> None:
    for name, order in keying.orders.items():
        if order is Order.TEXT:
            explain_text_order(name, keying.schema.cast_columns(batch)[name], workspace.findings)


def _cut_split(
    cutter: Cutter, index: SeriesIndex, names_split: bool, workspace: Workspace
) -> dict[str, list[ScannedPiece]]:
    """Cuts whole series if there are enough for every split, and else stretches of each."""
    grouping = cutter.grouping
    noun = "group" if grouping.keys else "file"
    shares = cutter.shares
    may_cut_stretches = grouping.window is not None and len(shares) > 1
    cut: CutExamples | None = None
    if not may_cut_stretches or index.count * min(shares.values()) >= 1:
        cut = cutter.cut(index, workspace)
    if cut is None or (may_cut_stretches and not all(cut.pieces.values())):
        cut = dataclasses.replace(cutter, cuts_stretches=True).cut(index, workspace)
        workspace.findings.note(
            f"The splits cannot share out {counted(index.count, noun)} whole, so each series was "
            f"cut in order into parts for {list_some(shares)}. No window crosses "
            "from one part to the next."
        )
        if cutter.fractions and cutter.fractions.seed:
            workspace.findings.warn("split_seed has no effect on series that are cut in order.")
        noun = "part"
    _refuse_empty_splits(cut, grouping, index.count)
    cut.remarks.report(grouping, noun, cutter.split if names_split else None, workspace.findings)
    return cut.pieces


def _refuse_empty_splits(cut: CutExamples, grouping: Grouping, series_count: int) -> None:
    for split, pieces in cut.pieces.items():
        if pieces:
            continue
        if grouping.window is None:
            raise DataError(
                f"Split {split!r} would have no examples, since no group falls to it. Give it a "
                "larger fraction, or set window to cut the groups."
            )
        mend = ", or give the split a larger fraction" if len(cut.pieces) > 1 else ""
        of_files = f" {_FILES_ARE_SERIES}" if series_count > 1 and not grouping.keys else ""
        raise DataError(
            f"Split {split!r} would have no examples, since no series has a window's "
            f"{grouping.window:,} rows in it. Shorten the window{mend}.{of_files}"
        )
