"""Decides which sorted rows make each example, and reads those examples."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Origin
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.sequences.keyed_rows import values_in
from shardsmith.layouts.sequences.series import SortedRows
from shardsmith.layouts.sorting.blocks import Block


class Spans(NamedTuple):
    """Some runs of neighbouring rows: series, stretches of them, or examples."""

    starts: np.ndarray
    lengths: np.ndarray

    def take(self, which: np.ndarray | slice) -> "Spans":
        """Returns some of the spans."""
        return Spans(self.starts[which], self.lengths[which])

    @property
    def stop(self) -> int:
        """The end of the last span."""
        return int(self.starts[-1] + self.lengths[-1])


def stretches(series: Spans, shares: Mapping[str, float]) -> dict[str, Spans]:
    """Cuts every series into a stretch for each split, with the training rows first."""
    by_split = {}
    share, cut = 0.0, np.zeros_like(series.lengths)
    for split in shares:
        share += shares[split]
        next_cut = np.rint(series.lengths * (share / sum(shares.values()))).astype(np.int64)
        by_split[split] = Spans(series.starts + cut, next_cut - cut)
        cut = next_cut
    return by_split


def count_windows(lengths: np.ndarray, window: int, stride: int) -> np.ndarray:
    """Returns how many whole windows fit in series of these lengths."""
    return np.maximum(0, (lengths - window) // stride + 1)


def examples_starting_in(rows: range, series: Spans, grouping: Grouping) -> Spans:
    """Returns the examples of some series whose first rows are among these."""
    if grouping.window is None:
        return series.take(series.starts >= rows.start)
    stride = grouping.stride
    counts = count_windows(series.lengths, grouping.window, stride)
    first, end = (
        np.clip(-((series.starts - edge) // stride), 0, counts) for edge in (rows.start, rows.stop)
    )
    starts = np.repeat(series.starts + first * stride, end - first)
    starts += arrays.positions_in_runs(end - first) * stride
    return Spans(starts, np.full(len(starts), grouping.window))


@dataclasses.dataclass(frozen=True)
class SequencePiece:
    """A piece whose rows are examples, with lists of the values of several sorted rows.

    Attributes:
        rows: The sorted rows that its examples take.
        spans: The start and the length of each example.
        size: About how many bytes the examples take.
        columns: The columns that they keep.
        keys: The columns that have one value for an example.
    """

    rows: SortedRows
    spans: Block
    size: int
    columns: tuple[str, ...]
    keys: tuple[str, ...]
    is_costly_to_read = False

    def read(self) -> Batch:
        spans = Spans(*(column.to_numpy() for column in self.spans.read().columns))
        table = self.rows.read(int(spans.starts[0]), spans.stop)
        firsts = spans.starts - spans.starts[0]
        members = np.repeat(firsts, spans.lengths) + arrays.positions_in_runs(spans.lengths)
        offsets = arrays.offsets_of(spans.lengths)
        columns = {}
        for name in self.columns:
            values = values_in(table, name)
            if name in self.keys:
                columns[name] = Column(values.take(firsts))
            else:
                columns[name] = Column(arrays.nest(offsets, values.take(members)))
        origin = Origin("the split's sorted rows", "row", lambda: spans.starts + 1)
        return Batch(columns, len(firsts), origin)
