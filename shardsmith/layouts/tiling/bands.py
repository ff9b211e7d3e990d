"""Divides the tiles of a lone grid among splits, in bands that share no cell."""

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted
from shardsmith.layouts.splits.bands import Bands, share_out
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.layouts.tiling.tiles import Tiles, stride_of
from shardsmith.options import Options


def cut_into_bands(tiles: Tiles, options: Options, findings: Findings) -> tuple[Tiles, Bands]:
    """Returns the bands that `splits` asks for, and the tiles that lie within one."""
    shares = shares_of(options)
    axis = int(np.ptp(tiles.columns) > np.ptp(tiles.rows))
    key, numbers = list(tiles.places.items())[axis]
    places = range(int(numbers.min()), int(numbers.max()) + 1)
    ranges = share_out(shares, places, (options.tile or (1, 1))[axis], stride_of(options)[axis])
    if ranges is None:
        raise DataError(
            f"The one grid is too small for {len(shares)} splits whose tiles share no cell. "
            "Make tile smaller, or leave splits out."
        )

    bands = Bands(key, ranges)
    inside = bands.rows_within(numbers)
    spans = ", ".join(f"{name} {band[0]} to {band[-1]}" for name, band in ranges.items())
    note = f"There is one grid, so the splits are bands of it, by {key}: {spans}."
    if between := len(numbers) - len(inside):
        note += f" Left out {counted(between, 'tile')} that would overlap another split."
    findings.note(note)
    return tiles.take(inside), bands
