"""Presents packed rows as the records of a split, so that they are shuffled and cached as such."""

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.loading.packing.first_fit import PackedRows
from shardsmith.loading.padding.one_feature import copy_runs
from shardsmith.loading.records.split import SplitRecords
from shardsmith.shards.records import Records

_WORD = 8


class PackedSplit:
    """Stands in for `SplitRecords`, with one record for each packed row.

    A row's record starts with some int64s: the row's number, and the size of each of its examples'
    records. Those records follow.

    Attributes:
        examples: The records of the examples.
        rows: Which examples each row has.
        size: About how many bytes the rows have.
        is_remote: Whether the examples lie in an object store.
    """

    def __init__(self, examples: SplitRecords, rows: PackedRows) -> None:
        self.examples = examples
        self.rows = rows
        self.size = examples.size * len(rows.numbers) // max(len(examples), 1)
        self.is_remote = examples.is_remote

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, rows: np.ndarray) -> Records:
        """Returns the records of some rows."""
        numbers, bounds = self.rows.members(rows)
        examples = self.examples.read(numbers)
        header_sizes = _WORD * (1 + np.diff(bounds))
        sizes = header_sizes + np.diff(offsets_of(examples.sizes)[bounds])
        starts = offsets_of(sizes)[:-1]

        data = np.empty(sizes.sum(), np.uint8)
        headers = np.insert(examples.sizes.astype(np.int64), bounds[:-1], rows).view(np.uint8)
        copy_runs(data, starts, headers, offsets_of(header_sizes)[:-1], header_sizes)
        targets = _example_starts(starts, examples.sizes, bounds)
        copy_runs(data, targets, examples.data, examples.starts, examples.sizes)
        return Records(data, starts, sizes)

    def unpack(self, records: Records) -> tuple[Records, np.ndarray, np.ndarray]:
        """Returns the records of some rows' examples, their numbers, and each row's bounds."""
        numbers, bounds = self.rows.members(_words_at(records.data, records.starts))
        counts = np.diff(bounds)
        size_places = np.repeat(records.starts, counts) + _WORD * (1 + positions_in_runs(counts))
        sizes = _words_at(records.data, size_places)
        examples = Records(records.data, _example_starts(records.starts, sizes, bounds), sizes)
        return examples, numbers, bounds

    def locate(self, row: int) -> str:
        """Names a row by its first example, for a message."""
        first = int(self.rows.numbers[self.rows.bounds[row]])
        return f"the packed row that starts with {self.examples.locate(first)}"

    def close(self) -> None:
        """Lets go of the shards."""
        self.examples.close()


def _example_starts(row_starts: np.ndarray, sizes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Returns where each example's record lies within the records of the rows."""
    counts = np.diff(bounds)
    end_to_end = offsets_of(sizes)
    shifts = row_starts + _WORD * (1 + counts) - end_to_end[bounds[:-1]]
    return end_to_end[:-1] + np.repeat(shifts, counts)


def _words_at(data: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Reads an int64 at each of some places, which need not be aligned."""
    return data[places[:, None] + np.arange(_WORD)].view(np.int64).ravel()
