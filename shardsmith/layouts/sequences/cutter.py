"""Cuts a split's sorted rows into examples, in tasks that each take a few blocks."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.layouts.sequences import giants, windows
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.sequences.keyed_rows import KEY, columns_in
from shardsmith.layouts.sequences.remarks import Remarks, describe_row
from shardsmith.layouts.sequences.series import SeriesIndex, SortedRows, series_starts
from shardsmith.layouts.sequences.windows import SequencePiece, Spans
from shardsmith.layouts.sorting.blocks import write_blocks
from shardsmith.layouts.splits.from_rows import Fractions
from shardsmith.schema.scan import ScannedPiece


class CutExamples(NamedTuple):
    """Holds the examples that start in some rows, by split, and what there is to say of them."""

    pieces: dict[str, list[ScannedPiece]]
    remarks: Remarks


class _Share(NamedTuple):
    """The rows of one task.

    Attributes:
        own: The rows in which its examples start.
        rows: Their blocks, and those that the examples may reach into.
        first_start: Where its first series starts.
        last_stop: Where its last series stops.
        first_number: How many series come before its first.
    """

    own: range
    rows: SortedRows
    first_start: int
    last_stop: int
    first_number: int


@dataclasses.dataclass(frozen=True)
class Cutter:
    """Makes examples of the sorted rows of one split.

    Attributes:
        grouping: What an example is.
        columns: The columns that examples keep.
        vector_bytes: The size of a row's multi-hot vectors, which its stored size does not show.
        split: The split of the rows.
        fractions: The fractions that divide them further, if any.
        cuts_stretches: Whether those divide each series in order, instead of taking whole ones.
    """

    grouping: Grouping
    columns: tuple[str, ...]
    vector_bytes: int
    split: str
    fractions: Fractions | None
    cuts_stretches: bool = False

    @property
    def shares(self) -> Mapping[str, float]:
        """The fraction of each split that the rows go to."""
        return self.fractions.shares if self.fractions else {self.split: 1}

    def cut(self, index: SeriesIndex, workspace: Workspace) -> CutExamples:
        """Returns all the examples."""
        tasks = [
            Task(partial(self._cut_share, share, workspace.new_path("spans")), size)
            for share, size in self._share_rows(index)
        ]
        whole = CutExamples({split: [] for split in self.shares}, Remarks())
        for pieces, remarks in workspace.run("Cutting", tasks):
            whole.remarks.add(remarks)
            for split in pieces:
                whole.pieces[split] += pieces[split]
        return whole

    def _share_rows(self, index: SeriesIndex) -> Iterator[tuple[_Share, int]]:
        sizes = [block.size for block in index.rows.blocks]
        for blocks, size in group_by_size(sizes, tuning.piece_bytes, len(sizes)):
            own = range(index.rows.offsets[blocks.start], index.rows.offsets[blocks.stop])
            first_start, last_stop = (
                index.first_starts[blocks.start],
                index.last_stops[blocks.stop - 1],
            )
            reach = min(last_stop, own.stop + (self.grouping.window or last_stop))
            rows = index.rows.covering(own.start, reach)
            yield _Share(own, rows, first_start, last_stop, index.first_numbers[blocks.start]), size

    def _cut_share(self, share: _Share, path: Path) -> CutExamples:
        own = share.own
        table = share.rows.read(own.start, own.stop)
        firsts = series_starts(table)
        edges = np.concatenate([[share.first_start], own.start + firsts[1:], [share.last_stop]])
        series = Spans(edges[:-1], np.diff(edges))

        cut = CutExamples({}, Remarks())
        for split, chosen, spans in self._divide(series, table.take(firsts), share.first_number):
            if self.grouping.window:
                is_own = series.starts[chosen] >= own.start
                lengths = spans.lengths[is_own]
                cut.remarks.count_left_out(table, firsts[chosen][is_own], lengths, self.grouping)
            examples = windows.examples_starting_in(own, spans, self.grouping)
            if len(examples.starts) == 0:
                continue
            self._refuse_giants(examples, share, table)
            if self.grouping.window and self.grouping.order:
                reached = share.rows.read(own.start, examples.stop)
                within = Spans(examples.starts - own.start, examples.lengths)
                cut.remarks.count_uneven(reached, within, self.grouping)
            cut.pieces[split] = self._pieces(examples, share, path.parent / f"{path.name}-{split}")
        return cut

    def _divide(
        self, series: Spans, first_rows: pa.Table, first_number: int
    ) -> Iterator[tuple[str, np.ndarray, Spans]]:
        """Yields each split, the series that it takes from, and the rows that it takes of them."""
        every = np.arange(len(first_rows))
        if self.fractions is None:
            yield self.split, every, series
            return
        if self.cuts_stretches:
            for split, spans in windows.stretches(series, self.shares).items():
                yield split, every, spans
            return
        if self.grouping.keys:
            by_split = self.fractions.by_hash(_joined_keys(first_rows))
        else:
            by_split = self.fractions.by_position(first_number, len(every))
        for split, chosen in by_split.items():
            yield split, chosen, series.take(chosen)

    def _row_bytes(self, share: _Share) -> float:
        return share.rows.row_bytes + self.vector_bytes

    def _refuse_giants(self, examples: Spans, share: _Share, table: pa.Table) -> None:
        longest = int(examples.lengths.argmax())
        length = int(examples.lengths[longest])
        size = length * self._row_bytes(share)
        if self.grouping.window:
            giants.refuse_if_giant(size, f"A window of {length:,} rows", "Shorten it.")
        else:
            row = examples.starts[longest] - share.own.start
            giants.refuse_if_giant_group(size, describe_row(table, row, self.grouping.keys))

    def _pieces(self, examples: Spans, share: _Share, path: Path) -> list[ScannedPiece]:
        """Bundles examples by their own size, which overlap makes many times that of the rows."""
        row_bytes = self._row_bytes(share)
        bundles = arrays.offsets_of(examples.lengths)[:-1] * row_bytes // tuning.piece_bytes
        edges = [0, *(np.flatnonzero(np.diff(bundles)) + 1).tolist(), len(bundles)]
        parts = [examples.take(slice(*pair)) for pair in itertools.pairwise(edges)]
        blocks = write_blocks((pa.table(part._asdict()) for part in parts), path)
        pieces = []
        for part, block in zip(parts, blocks, strict=True):
            size = int(part.lengths.sum() * row_bytes)
            rows = share.rows.covering(part.starts[0], part.stop)
            piece = SequencePiece(rows, block, size, self.columns, self.grouping.keys)
            pieces.append(ScannedPiece(piece, block.file, block.rows, size, None))
        return pieces


def _joined_keys(table: pa.Table) -> pa.Array:
    """Returns the key of each row as one string. A single column is as `split_by` spells it."""
    keys = [
        (key if arrays.is_bytes(key.type) else key.cast(arrays.TEXT)).cast(arrays.BYTES)
        for key in columns_in(table, KEY)
    ]
    return pc.binary_join_element_wise(*keys, pa.scalar(b"\x1f", arrays.BYTES))
