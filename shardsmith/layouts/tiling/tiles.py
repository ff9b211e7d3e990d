"""Cuts the files of each example into tiles that cover the same ground."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.cutting import count_parts, refuse_taken_names
from shardsmith.layouts.examples import FileExamples
from shardsmith.options import Options

_PLACE_NAMES = ("tile_row", "tile_column")


class Tiles(NamedTuple):
    """Lists tiles, example after example.

    Attributes:
        owners: The position of each tile's example, among those that are kept.
        rows: How many strides from the top each tile starts.
        columns: How many from the left.
    """

    owners: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @property
    def places(self) -> dict[str, np.ndarray]:
        """The rows and the columns, by the names of their features."""
        return dict(zip(_PLACE_NAMES, (self.rows, self.columns), strict=True))

    def take(self, indices: np.ndarray) -> "Tiles":
        """Returns the tiles at these positions."""
        return Tiles(self.owners[indices], self.rows[indices], self.columns[indices])

    def references(self, fields: Mapping[str, pa.Array]) -> pa.Array:
        """Returns a reference for each tile, given the fields of each example's reference."""
        own = {name: values.take(self.owners) for name, values in fields.items()}
        return arrays.struct_array(own | {name: pa.array(at) for name, at in self.places.items()})


def align_tiles(examples: FileExamples, tile: Sequence[int], findings: Findings) -> FileExamples:
    """Gives each medium its size of tile, and rejects the examples whose files cannot align.

    Args:
        examples: The examples, with all their media.
        tile: A tile's height and width, in cells of an example's coarsest file.
        findings: Where the problems go.
    """
    refuse_taken_names("tile", _PLACE_NAMES, examples.columns)
    kept = np.flatnonzero(examples.is_kept)
    if not len(kept):
        return examples
    columns = list(examples.media_columns.values())
    shapes = _shapes_of_kept(examples)
    coarsest = shapes.min(axis=1, keepdims=True)
    scales = _commonest_scales(shapes, coarsest)

    misaligned = np.flatnonzero((shapes != coarsest * scales).any(axis=(1, 2)))
    for index in misaligned:
        sizes = list_some(f"{height}x{width}" for height, width in shapes[index])
        reason = (
            f"tiles cannot align across its files, which are {sizes}. Each must be a whole "
            "multiple of the smallest, and the same multiple in every example."
        )
        name = columns[0].files[kept[index]].name
        findings.add_problems([Problem(name, reason, kind=ProblemKind.WRONG_SHAPE)])

    for column, (height, width) in zip(columns, (scales * tile).tolist(), strict=True):
        tiled = column.media.with_tiles(height, width)
        examples = examples.with_media(dataclasses.replace(column, media=tiled))
    return examples.without(kept[misaligned])


def _commonest_scales(shapes: np.ndarray, coarsest: np.ndarray) -> np.ndarray:
    """Returns how many cells of each medium make one of the coarsest, in most examples."""
    scales, remainders = np.divmod(shapes, coarsest)
    whole = scales[~remainders.any(axis=(1, 2))]
    if not len(whole):
        return scales[0]
    _, firsts, counts = np.unique(whole, axis=0, return_index=True, return_counts=True)
    return whole[firsts[counts == counts.max()].min()]


def list_tiles(examples: FileExamples, options: Options, findings: Findings) -> Tiles:
    """Returns the tiles of the kept examples. The last of a row is the first to reach the edge."""
    coarsest = _shapes_of_kept(examples).min(axis=1)
    tile, stride = np.array(options.tile), np.array(stride_of(options))
    sides = count_parts(coarsest, tile, stride)
    if ((sides - 1) * stride + tile > coarsest).any():
        findings.note(
            "Tiles that pass the edge are filled with NaN; in masks 255, in other integers 0."
        )
    if (stride > tile).any():
        findings.note("stride is larger than tile, so the cells between tiles are left out.")
    counts = sides.prod(axis=1)
    owners = np.repeat(np.arange(len(counts)), counts)
    return Tiles(owners, *np.divmod(arrays.positions_in_runs(counts), sides[owners, 1]))


def stride_of(options: Options) -> tuple[int, ...]:
    """Returns how far apart tiles start, in cells of an example's coarsest file."""
    return options.stride.cells() if options.stride else tuple(options.tile or ())


def check_tile_options(options: Options) -> None:
    """Refuses options that have no tiles to act on, or that would put a cell in two splits."""
    if not options.tile:
        if options.empty_tiles != "keep":
            raise DataError("empty_tiles is for tiles. Set tile, as in 64x64, or leave it out.")
        if options.stride and not options.window:
            raise DataError("stride is for tiles or windows. Set tile or window, or leave it out.")
    elif options.window:
        raise DataError("Set tile or window, not both.")
    elif options.split_by in _PLACE_NAMES:
        axis = _PLACE_NAMES.index(options.split_by)
        if stride_of(options)[axis] < options.tile[axis]:
            raise DataError(
                f"Tiles overlap, so splitting by {options.split_by} would put the same cells in "
                "two splits. Leave out split_by or stride."
            )


def _shapes_of_kept(examples: FileExamples) -> np.ndarray:
    """Returns heights and widths after any resizing, by kept example and then by medium."""
    shapes = [
        [column.media.stored_size(size) for size in column.heights_and_widths().tolist()]
        for column in examples.media_columns.values()
    ]
    return np.stack(shapes, axis=1)[examples.is_kept]
