"""Puts `stratify` or `split_order` in the place of the draw that fractions make by default."""

import collections
import dataclasses
import os
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, suggestion
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.sorting.orders import Order, explain_text_order
from shardsmith.layouts.splits import draws
from shardsmith.layouts.splits.assigning.ordered import Timeline, cut_in_order
from shardsmith.layouts.splits.assigning.stratified import Strata, stratify
from shardsmith.layouts.splits.assigning.units import GroupReader, Units
from shardsmith.layouts.splits.from_rows import Divider, Fractions
from shardsmith.layouts.splits.shares import warn_of_missed_shares
from shardsmith.options import Options
from shardsmith.schema.scan import Scan
from shardsmith.schema.schema import Schema

_STRATA_STAY_WHOLE = (
    "because groups stay whole and every split gets some of each class. Choose fractions that "
    "suit them, or stratify by a label with fewer classes."
)
_TIES_STAY_WHOLE = (
    "because groups and examples that tie stay together. Choose fractions that suit them, or set "
    "split_order to a finer column."
)


def assign_rows(
    scanned: Scan,
    dividers: dict[str, Divider],
    source: OpenedSource,
    options: Options,
    workspace: Workspace,
) -> tuple[Scan, dict[str, Divider]]:
    """Returns the scan and the dividers, changed to follow `stratify` or `split_order`."""
    name = options.stratify or options.split_order
    if not name:
        return scanned, dividers
    ((split, fractions),) = dividers.items()
    assert isinstance(fractions, Fractions)
    pieces = [piece for piece in scanned.pieces.get(split, ()) if piece.rows]
    if not pieces:
        return scanned, dividers

    option = "stratify" if options.stratify else "split_order"
    schema = _schema_of(option, [name], scanned, source)
    read_groups = _choose_groups(fractions, scanned, source, options)
    if options.stratify:
        strata = Strata.of(name, schema)
        describe, cause = strata.describe, _STRATA_STAY_WHOLE
        decide = partial(stratify, is_label=strata.is_label)
    else:
        first = pieces[0].piece.read()
        timeline = Timeline.of(schema, first.take(np.arange(1)))
        _note_order(timeline, first, options, workspace.findings)
        describe, cause = timeline.describe, _TIES_STAY_WHOLE
        decide = partial(cut_in_order, mend_for_ties=_mend_for_ties(source, options))
    units = Units.gather(pieces, read_groups, describe, fractions.seed, workspace)
    units_are_examples = bool(source.grouping and not options.window and not options.split_by)
    numbers = decide(units, name, fractions.shares, units_are_examples)
    pieces, divider = units.assign(list(fractions.shares), numbers)

    counts: collections.Counter[str] = collections.Counter()
    for piece in pieces:
        counts.update(piece.split_counts.rows if piece.split_counts else {})
    _refuse_empty_splits(counts, fractions, name)
    if not units_are_examples:
        warn_of_missed_shares(counts, fractions.shares, cause, workspace.findings)
    return dataclasses.replace(scanned, pieces=scanned.pieces | {split: pieces}), {split: divider}


def _schema_of(option: str, paths: list[str], scanned: Scan, source: OpenedSource) -> Schema:
    """Returns the schema of the columns that an option names, which the dataset need not keep."""
    known = scanned.profile.fields
    names = [column_of(path, known) for path in paths]
    for name in names:
        if name not in known:
            hint = suggestion(name, [*known, *sorted(scanned.left_out_columns)])
            if source.loaders:
                hint += " If columns leaves it out, add it there."
            raise DataError(f"{option}: there is no column {name!r}. {hint}")
        if name in source.loaders:
            raise DataError(
                f"{option} cannot look into the files of {name!r}. Name a label, or a column of "
                "a table that metadata joins to them."
            )
    return scanned.select_columns(names).infer_schema(Findings())


def _choose_groups(
    fractions: Fractions, scanned: Scan, source: OpenedSource, options: Options
) -> GroupReader:
    """Returns what tells the rows that must share a split."""
    grouping = None if options.split_by else source.grouping
    has_whole_series = grouping is not None and grouping.window is None
    if options.split_order and not (options.split_by or source.key or has_whole_series):
        return _no_groups  # An id may be a sensor's, and windows are cut after rows are divided.
    if grouping is None:
        return fractions.key_points
    if not grouping.keys:
        # Names within the source, so that the draw does not depend on where it lies.
        folder = os.path.commonprefix(list(scanned.columns_of_file)).rpartition("/")[0]
        return partial(_files_as_groups, folder)
    return partial(_series_as_groups, _schema_of("group_by", list(grouping.keys), scanned, source))


def _no_groups(batch: Batch) -> None:
    return None


def _files_as_groups(folder: str, batch: Batch) -> np.ndarray:
    origin = batch.origin
    names = [os.fsencode(file.removeprefix(folder)) for file in (origin.file, *origin.later_files)]
    return draws.points_of_keys(pa.array(names, arrays.BYTES))[origin.file_numbers()]


def _series_as_groups(keys: Schema, batch: Batch) -> np.ndarray:
    points = np.zeros(batch.length, np.uint64)
    for name, values in keys.cast_columns(batch).items():
        if pa.types.is_nested(values.type):
            raise DataError(f"group_by needs plain columns, and {name!r} has lists or records.")
        texts = values if arrays.is_bytes(values.type) else values.cast(arrays.TEXT)
        points = draws.scatter(points, 0) ^ draws.points_of_keys(texts.fill_null(""))
    return points


def _note_order(timeline: Timeline, first: Batch, options: Options, findings: Findings) -> None:
    if timeline.order is Order.TEXT:
        values = timeline.schema.cast_columns(first)[timeline.name]
        explain_text_order(timeline.name, values, findings)
    if options.split_by:
        findings.note(
            f"Each group of {options.split_by!r} went by its last {timeline.name!r}, so a later "
            "split may also have early rows."
        )


def _mend_for_ties(source: OpenedSource, options: Options) -> str:
    """Returns what to do if there are too few places to cut. Groups often end on the same day."""
    if options.split_by:
        return (
            f"Each group of {options.split_by!r} goes by its last value. To cut through the "
            "groups, leave out split_by."
        )
    if source.grouping and not options.window:
        return "Each group goes by its last value. To cut through the groups, set window."
    return "Name a finer column, or ask for fewer splits."


def _refuse_empty_splits(counts: collections.Counter[str], fractions: Fractions, name: str) -> None:
    for split in fractions.shares:
        if not counts[split]:
            raise DataError(
                f"Split {split!r} would have no examples, since the classes of {name!r} have too "
                "few examples or groups to share out. Ask for fewer splits, or leave out stratify."
            )
