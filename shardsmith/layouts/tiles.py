"""Cuts the files of each example into tiles that cover the same ground."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import Problem, ProblemKind, list_some
from shardsmith.layouts.examples import FileExamples


def align_tiles(examples: FileExamples, tile: Sequence[int], findings: Findings) -> FileExamples:
    """Gives each medium its size of tile, and rejects the examples whose files cannot align.

    Args:
        examples: The examples, with all their media.
        tile: A tile's height and width, in cells of an example's coarsest file.
        findings: Where the problems go.
    """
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


def list_tiles(
    examples: FileExamples, tile: Sequence[int], findings: Findings
) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Returns how many tiles each kept example has, and the row and column of every tile."""
    coarsest = _shapes_of_kept(examples).min(axis=1)
    if (coarsest % tile).any():
        findings.note(
            "Tiles that pass the edge are filled with NaN; in masks 255, in other integers 0."
        )
    rows, columns = np.ceil(coarsest / tile).astype(np.int64).T
    counts = rows * columns
    number_in_example = arrays.positions_in_runs(counts)
    tile_rows, tile_columns = np.divmod(number_in_example, np.repeat(columns, counts))
    return counts, {"tile_row": pa.array(tile_rows), "tile_column": pa.array(tile_columns)}


def _shapes_of_kept(examples: FileExamples) -> np.ndarray:
    """Returns heights and widths after any resizing, by kept example and then by medium."""
    shapes = [
        [column.media.stored_size(size) for size in column.heights_and_widths().tolist()]
        for column in examples.media_columns.values()
    ]
    return np.stack(shapes, axis=1)[examples.is_kept]
