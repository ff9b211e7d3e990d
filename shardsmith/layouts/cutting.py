"""Cuts the rows of examples that are files into pieces, by how many bytes they load."""

import itertools
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import KB, tuning
from shardsmith.errors import DataError
from shardsmith.layouts.media_columns import PARSED_FOLDER
from shardsmith.sources.media.raster import RasterMedia
from shardsmith.sources.tables.in_memory import MemoryPiece
from shardsmith.storage import paths

_DECODING_COPIES = 3  # About how many times a file's values are in memory while it is decoded.
_LEAST_ROW_BYTES = 1 * KB  # The objects that refer to the smallest tile take about this much.


class RowBlocks(NamedTuple):
    """Divides the rows into blocks that fit a piece. Only an example of many tiles has several.

    Attributes:
        owners: The example that each block is of.
        bounds: The first row of each block, and then the number of all rows.
        sizes: How many bytes each block loads.
    """

    owners: np.ndarray
    bounds: np.ndarray
    sizes: np.ndarray


def refuse_taken_names(option: str, names: Iterable[str], columns: Collection[str]) -> None:
    """Raises an error if a table has a column that the places of tiles or clips would replace."""
    for name in names:
        if name in columns:
            raise DataError(
                f"{option} adds a feature {name!r}, and a table has that column. "
                "Rename it, or set columns to leave it out."
            )


def count_parts(
    lengths: np.ndarray, size: int | np.ndarray, stride: int | np.ndarray
) -> np.ndarray:
    """Returns how many tiles or clips cover each length. The last is the first to reach the end."""
    to_reach_end = 1 + np.ceil((lengths - size).clip(min=0) / stride)
    return np.minimum(to_reach_end, np.ceil(lengths / stride)).astype(np.int64)


def divide_into_blocks(row_counts: np.ndarray, row_sizes: np.ndarray) -> RowBlocks:
    """Returns the blocks, given how many rows each example has, and how many bytes one loads."""
    most_rows = np.maximum(1, tuning.file_piece_bytes // np.maximum(row_sizes, _LEAST_ROW_BYTES))
    block_counts = np.ceil(row_counts / most_rows).astype(np.int64)
    owners = np.repeat(np.arange(len(row_counts)), block_counts)
    rows_before = arrays.positions_in_runs(block_counts) * most_rows[owners]
    lengths = np.minimum(most_rows[owners], row_counts[owners] - rows_before)
    return RowBlocks(owners, arrays.offsets_of(lengths), lengths * row_sizes[owners])


def cut_tiles_ahead(
    media: RasterMedia, references: pa.Array, blocks: RowBlocks, workspace: Workspace
) -> pa.Array:
    """Saves the tiles of each example of several blocks, and returns references that lead there.

    Otherwise every one of those blocks would decode the whole file again.
    """
    is_shared = np.bincount(blocks.owners)[blocks.owners] > 1
    if not is_shared.any():
        return references
    folder = workspace.new_path(f"{PARSED_FOLDER}/tiles")
    paths.make_folder(folder)
    files = [str(folder / str(block)) if shared else None for block, shared in enumerate(is_shared)]
    lengths = np.diff(blocks.bounds)
    fields = {
        "tiles_file": pa.array(files, arrays.TEXT).take(np.repeat(np.arange(len(files)), lengths)),
        "tile_index": pa.array(arrays.positions_in_runs(lengths)),
    }
    references = arrays.struct_array(arrays.fields_of(references) | fields)

    tasks = []
    _, block_counts = np.unique(blocks.owners, return_counts=True)
    for first, stop in itertools.pairwise(arrays.offsets_of(block_counts)):
        if is_shared[first]:
            tiles = references.take(np.arange(blocks.bounds[first], blocks.bounds[stop]))
            size = int(blocks.sizes[first:stop].sum())
            tasks.append(
                Task(partial(media.cut_ahead, tiles), size, memory=_DECODING_COPIES * size)
            )
    list(workspace.run(f"Cutting {media.name}", tasks))
    return references


def cut_into_pieces(
    table: pa.Table, root: str, splits: list[str], blocks: RowBlocks
) -> dict[str, list[Piece]]:
    """Joins neighbouring blocks into pieces of about one size.

    Args:
        table: The rows of the kept examples.
        root: What messages call the table.
        splits: Each example's split.
        blocks: The blocks of those rows.
    """
    block_splits = np.array(splits)[blocks.owners]
    starts, lengths = blocks.bounds[:-1], np.diff(blocks.bounds)
    weights = np.maximum(blocks.sizes, lengths * _LEAST_ROW_BYTES)
    pieces: dict[str, list[Piece]] = {split: [] for split in splits}
    for split, split_pieces in pieces.items():
        in_split = np.flatnonzero(block_splits == split)
        limits = tuning.file_piece_bytes, tuning.file_piece_examples
        for group, _ in group_by_size(weights[in_split].tolist(), *limits):
            chosen = in_split[group]
            counts = lengths[chosen]
            rows = np.repeat(starts[chosen], counts) + arrays.positions_in_runs(counts)
            size = int(blocks.sizes[chosen].sum())
            split_pieces.append(MemoryPiece(root, table.take(rows), int(rows[0]) + 1, size))
    return pieces
