"""Finds the tiles that hold no data, and leaves them out."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.layouts.tiling.tiles import Tiles
from shardsmith.options import Options
from shardsmith.sources.media.medium import Media
from shardsmith.sources.media.raster import RasterMedia


def without_empty_tiles(
    tiles: Tiles,
    loaders: Mapping[str, Media],
    fields: Mapping[str, Mapping[str, pa.Array]],
    tile_sizes: np.ndarray,
    options: Options,
    workspace: Workspace,
) -> Tiles:
    """Returns the tiles that `empty_tiles` keeps.

    Args:
        tiles: All the tiles.
        loaders: The settled medium of each feature.
        fields: The fields of each feature's references, with an entry for each example.
        tile_sizes: How many bytes a tile of each example loads.
        options: The build's options.
        workspace: What reads the files.
    """
    counts = np.bincount(tiles.owners)
    bounds, sizes = arrays.offsets_of(counts), (counts * tile_sizes).tolist()
    groups = list(group_by_size(sizes, tuning.file_piece_bytes, tuning.file_piece_examples))
    skips_any = options.empty_tiles == "skip_any"
    marks = []
    for name, media in loaders.items():
        assert isinstance(media, RasterMedia)  # No other medium has tiles.
        tasks = []
        for examples, size in groups:
            some = tiles.take(np.arange(bounds[examples.start], bounds[examples.stop]))
            find = partial(media.find_empty, some.references(fields[name]))
            tasks.append(Task(find, size, memory=size))
        is_empty = np.concatenate(list(workspace.run(f"Finding empty tiles of {name}", tasks)))
        if skips_any and "blank_shape" in fields[name]:  # An absent file is meant to be blank.
            is_empty &= arrays.to_numpy(fields[name]["blank_shape"].is_null())[tiles.owners]
        marks.append(is_empty)

    is_left_out = np.any(marks, axis=0) if skips_any else np.all(marks, axis=0)
    which = "a feature is" if skips_any else "every feature is"
    if is_left_out.all() and not workspace.earlier:
        raise DataError(f"In every tile, {which} empty. Set empty_tiles to keep.")
    workspace.findings.note(
        f"Left out {is_left_out.sum():,} of {len(is_left_out):,} tiles, in which {which} empty."
    )
    return tiles.take(np.flatnonzero(~is_left_out))
