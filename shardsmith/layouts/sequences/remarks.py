"""Counts what windows leave out or cover unevenly, and tells the user."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import counted, short_repr
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.sequences.keyed_rows import ORDER, columns_in, values_in
from shardsmith.layouts.sequences.series import differs_from_previous
from shardsmith.layouts.sequences.windows import Spans, count_windows

# A step this many times its neighbour is a gap. Months, and days that change the clock, are not.
_GAP_RATIO = 1.5


def describe_row(table: pa.Table, row: int, names: Sequence[str]) -> str:
    """Returns some of a sorted row's values, as in `city='Oslo', day=3`."""
    return ", ".join(f"{name}={short_repr(values_in(table, name)[row].as_py())}" for name in names)


@dataclasses.dataclass
class Cases:
    """Counts the cases of one kind, and describes the first."""

    count: int = 0
    first: str = ""

    def add(self, count: int, first: str) -> None:
        """Adds later cases."""
        self.count += count
        self.first = self.first or first

    @property
    def example(self) -> str:
        """The first case, as the end of a sentence."""
        return f", as at {self.first}" if self.first else ""


@dataclasses.dataclass
class Remarks:
    """Holds what there is to say about some windows.

    Attributes:
        short: The series, or stretches of them, that have fewer rows than a window.
        repeats: The windows in which two rows have the same order.
        gaps: The windows whose steps differ.
        rows_left_over: The rows after the last window of each series that has one.
    """

    short: Cases = dataclasses.field(default_factory=Cases)
    repeats: Cases = dataclasses.field(default_factory=Cases)
    gaps: Cases = dataclasses.field(default_factory=Cases)
    rows_left_over: int = 0

    def add(self, later: "Remarks") -> None:
        """Adds the remarks on later rows."""
        self.short.add(later.short.count, later.short.first)
        self.repeats.add(later.repeats.count, later.repeats.first)
        self.gaps.add(later.gaps.count, later.gaps.first)
        self.rows_left_over += later.rows_left_over

    def count_left_out(
        self, table: pa.Table, firsts: np.ndarray, lengths: np.ndarray, grouping: Grouping
    ) -> None:
        """Counts what no window takes of some series. `firsts` has a row of each in the table."""
        window = grouping.window or 0
        counts = count_windows(lengths, window, grouping.stride)
        if len(short := firsts[counts == 0]):
            self.short.add(len(short), describe_row(table, short[0], grouping.keys))
        left_over = lengths - (counts - 1) * grouping.stride - window
        self.rows_left_over += int(left_over[counts > 0].sum())

    def count_uneven(self, table: pa.Table, windows: Spans, grouping: Grouping) -> None:
        """Counts the windows that have a repeat or a gap. They count rows from the table's top."""
        order = columns_in(table, ORDER)
        is_repeat = ~differs_from_previous(order)
        _count_marked(self.repeats, is_repeat, 2, table, windows, grouping)
        if len(grouping.order) == 1 and (steps := _steps(order[0])) is not None:
            shorter, longer = np.minimum(steps[1:], steps[:-1]), np.maximum(steps[1:], steps[:-1])
            is_gap = (shorter > 0) & (longer >= _GAP_RATIO * shorter)
            _count_marked(self.gaps, is_gap, 3, table, windows, grouping)

    def report(self, grouping: Grouping, noun: str, split: str | None, findings: Findings) -> None:
        """Adds a sentence for each kind of remark. `noun` says what the windows were cut from."""
        where = f" of {split}" if split else ""
        order = " and ".join(map(repr, grouping.order))
        if self.short.count:
            findings.warn(
                f"Left out {counted(self.short.count, noun)}{where} with fewer rows than the "
                f"window of {grouping.window:,}{self.short.example}. Shorten it to keep more."
            )
        if self.rows_left_over:
            findings.note(
                f"Left out {counted(self.rows_left_over, 'row')}{where} after the last whole "
                f"window of a {noun}. A stride of 1 leaves out none."
            )
        if self.repeats.count:
            findings.warn(
                f"{order} repeats within {counted(self.repeats.count, 'window')}{where}"
                f"{self.repeats.example}. If the rows belong to several series, name the column "
                "that tells them apart in group_by. Otherwise, remove the repeated rows."
            )
        if self.gaps.count:
            findings.warn(
                f"{order} has a gap within {counted(self.gaps.count, 'window')}{where}"
                f"{self.gaps.example}. A window counts rows, so add the missing ones if your "
                "model needs even steps."
            )


def _steps(order: pa.Array) -> np.ndarray | None:
    """Returns the distance from each row to the next, if the order is of numbers or times."""
    if pa.types.is_timestamp(order.type):
        order = order.cast(pa.int64())
    if not pa.types.is_integer(order.type) and not pa.types.is_floating(order.type):
        return None
    values = arrays.to_numpy(order)
    with np.errstate(invalid="ignore"):  # Infinities have no distance.
        return np.diff(values.astype(np.float64 if values.dtype.kind == "f" else np.int64))


def _count_marked(
    cases: Cases, marks: np.ndarray, width: int, table: pa.Table, windows: Spans, grouping: Grouping
) -> None:
    """Counts the windows that hold a mark. Each mark concerns `width` rows from its own on."""
    marked = np.append(np.flatnonzero(marks), len(table))
    next_marks = marked[np.searchsorted(marked, windows.starts)]
    held = next_marks[next_marks + width <= windows.starts + windows.lengths]
    if len(held):
        cases.add(len(held), describe_row(table, held[0] + 1, grouping.columns))
