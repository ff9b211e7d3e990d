"""Divides the tiles of a lone grid among splits, in bands that share no cell."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted, list_some
from shardsmith.layouts.splits.from_names import in_usual_order
from shardsmith.layouts.splits.from_rows import Divider, RowsBySplit
from shardsmith.layouts.tiles import Tiles, stride_of
from shardsmith.options import Options


@dataclasses.dataclass(frozen=True)
class Bands(Divider):
    """Gives each split a range of `tile_row` or of `tile_column`, whichever is the `key`."""

    key: str
    ranges: Mapping[str, range]

    def by_key(self, batch: Batch) -> RowsBySplit:
        return self.divide_numbers(arrays.to_numpy(batch.columns[self.key].values))

    def by_position(self, first: int, count: int) -> RowsBySplit:
        return {}  # Every tile has its key.

    def divide_numbers(self, numbers: np.ndarray) -> RowsBySplit:
        """Returns the tiles of each split, given the key of every tile."""
        return {
            split: np.flatnonzero((band.start <= numbers) & (numbers < band.stop))
            for split, band in self.ranges.items()
        }


def cut_into_bands(tiles: Tiles, options: Options, findings: Findings) -> tuple[Tiles, Bands]:
    """Returns the bands that `splits` asks for, and the tiles that lie within one."""
    shares = options.splits or {}
    names = in_usual_order(shares)
    axis = int(np.ptp(tiles.columns) > np.ptp(tiles.rows))
    key, numbers = list(tiles.places.items())[axis]
    gap = ((options.tile or (1, 1))[axis] - 1) // stride_of(options)[axis]
    usable = int(np.ptp(numbers)) + 1 - gap * (len(names) - 1)
    if usable < len(names):
        raise DataError(
            f"The one grid is too small for {len(names)} splits whose tiles share no cell. "
            "Make tile smaller, or leave splits out."
        )

    ranges, used = {}, 0
    for index, total in enumerate(np.cumsum([shares[name] for name in names])):
        most = usable - (len(names) - 1 - index)  # Each later split needs a band too.
        stop = min(max(round(total * usable), used + 1), most)
        offset = int(numbers.min()) + index * gap
        ranges[names[index]], used = range(offset + used, offset + stop), stop
    bands = Bands(key, ranges)
    inside = np.sort(np.concatenate(list(bands.divide_numbers(numbers).values())))
    spans = list_some(f"{name} {band[0]} to {band[-1]}" for name, band in ranges.items())
    note = f"There is one grid, so the splits are bands of it, by {key}: {spans}."
    if between := len(numbers) - len(inside):
        note += f" Left out {counted(between, 'tile')} that would overlap another split."
    findings.note(note)
    return tiles.take(inside), bands
