"""Reads a grid of numbers from a file of any format, as the type of its feature."""

import codecs

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.options import Options
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.media.grid_files import esri
from shardsmith.sources.media.grid_files.delimited import read_delimited
from shardsmith.sources.media.grid_files.grid import Grid
from shardsmith.sources.media.grid_files.npy import read_npy
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.media.image_files.pixels import stored_values
from shardsmith.sources.tables.excel import sheet_as_csv
from shardsmith.sources.text_files import whole_text
from shardsmith.storage import paths

GRID_SUFFIXES = frozenset({".npy", ".asc", ".grd"})  # Those that can be nothing else.
TEXT_GRID_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".xlsx"})


def read_grid(location: str, dtype: np.dtype, options: Options) -> Grid:
    """Reads delimited or aligned text, ESRI ASCII, a sheet, `.npy` or an image.

    No-data cells become NaN.

    Raises:
        UnreadableFile: If the file holds no grid, or a value does not fit `dtype`.
    """
    grid = _read_as_stored(location, options)
    values = grid.values
    if values.size == 0:
        raise UnreadableFile("it holds no numbers. Fill it, or remove it.")
    if options.nodata is not None:
        values = np.where(values == options.nodata, np.nan, values)
    return grid._replace(values=_convert(values, dtype))


def _read_as_stored(location: str, options: Options) -> Grid:
    suffix = suffix_of(location)
    if suffix == ".npy":
        return Grid(read_npy(paths.read_bytes(location)))
    if suffix in IMAGE_SUFFIXES:
        return Grid(stored_values(paths.read_bytes(location)))
    if suffix == ".xlsx":
        text = b"".join(sheet_as_csv(location, options.sheet))
    else:
        text = whole_text(location, options.encoding).removeprefix(codecs.BOM_UTF8)
    if header := esri.find_header(text):
        return Grid(esri.read_esri(text, header))
    return read_delimited(text, options)


def _convert(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Casts values. A float may be rounded but not overflow, and any other type must be exact."""
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
    if dtype.kind == "f":
        is_misfit = np.isinf(converted) & ~np.isinf(values)
    else:
        is_misfit = converted != values
    if is_misfit.any():
        place = np.argwhere(is_misfit)[0]
        raise UnreadableFile(
            f"{values[tuple(place)]} at {place.tolist()} does not fit {dtype}. "
            "Change the type in features, or set nodata."
        )
    return converted
