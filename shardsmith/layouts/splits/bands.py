"""Gives each split a range of the tiles or clips that one file is cut into."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.errors import DataError
from shardsmith.layouts.splits.from_rows import Divider, RowsBySplit
from shardsmith.options import Options


@dataclasses.dataclass(frozen=True)
class Bands(Divider):
    """Gives each split a range of the column `key`, such as `tile_row` or `clip_start`."""

    key: str
    ranges: Mapping[str, range]

    def by_key(self, batch: Batch) -> RowsBySplit:
        return self.divide_numbers(arrays.to_numpy(batch.columns[self.key].values))

    def by_position(self, first: int, count: int) -> RowsBySplit:
        return {}  # Every row has its key.

    def divide_numbers(self, numbers: np.ndarray) -> RowsBySplit:
        """Returns the rows of each split, given the key of every row."""
        return {
            split: np.flatnonzero((band.start <= numbers) & (numbers < band.stop))
            for split, band in self.ranges.items()
        }

    def rows_within(self, numbers: np.ndarray) -> np.ndarray:
        """Returns, in order, the rows that lie in any band, given the key of every row."""
        return np.sort(np.concatenate(list(self.divide_numbers(numbers).values())))


def refuse_other_rules(options: Options) -> None:
    """Refuses the options that would divide what bands already do."""
    for name in ("stratify", "split_order", "split_seed"):
        if getattr(options, name):
            raise DataError(
                f"The one file is cut into a stretch for each split, so that they share nothing, "
                f"and {name} has nothing to choose. Leave it out."
            )


def share_out(
    shares: Mapping[str, float], places: range, size: int, stride: int
) -> dict[str, range] | None:
    """Returns the places of each split, or None if there are too few for all.

    A tile or clip of `size` starts at each place, and they lie `stride` apart. Places are left out
    between the splits, so that no two splits overlap.
    """
    names = list(shares)
    gap = (size - 1) // stride
    usable = len(places) - gap * (len(names) - 1)
    if usable < len(names):
        return None
    ranges, used = {}, 0
    for index, total in enumerate(np.cumsum([shares[name] for name in names])):
        most = usable - (len(names) - 1 - index)  # Each later split needs a band too.
        stop = min(max(round(total * usable), used + 1), most)
        offset = places.start + index * gap
        ranges[names[index]], used = range(offset + used, offset + stop), stop
    return ranges
