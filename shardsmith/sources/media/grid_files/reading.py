"""Reads a grid of numbers from a file of any format, as the type of its feature."""

import codecs

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.errors import UnreadableFile
from shardsmith.options import Options
from shardsmith.schema.precision import LARGEST_EXACT_FLOAT64
from shardsmith.sources.archives import shown_name
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.media import no_data
from shardsmith.sources.media.grid_files import casting, esri
from shardsmith.sources.media.grid_files.delimited import read_delimited
from shardsmith.sources.media.grid_files.grid import Grid
from shardsmith.sources.media.grid_files.images import read_image
from shardsmith.sources.media.grid_files.npy import read_npy
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.tables.excel.excel_format import sheet_as_csv
from shardsmith.sources.text_files import whole_text
from shardsmith.storage import paths

GRID_SUFFIXES = frozenset({".npy", ".asc", ".grd"})  # Those that can be nothing else.
TEXT_GRID_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".xlsx"})
BINARY_GRID_SUFFIXES = IMAGE_SUFFIXES | {".npy"}


def read_grid(location: str, dtype: np.dtype, options: Options, is_declared: bool = False) -> Grid:
    """Reads delimited or aligned text, ESRI ASCII, a sheet, `.npy` or an image.

    No-data cells become NaN, if the type has it.

    Args:
        location: Where the file is.
        dtype: The type to give its numbers.
        options: The build's options.
        is_declared: Whether the user chose that type.

    Raises:
        UnreadableFile: If the file holds no grid, or a value does not fit `dtype`.
    """
    is_text = suffix_of(location) not in BINARY_GRID_SUFFIXES
    grid = _read_text(location, options) if is_text else _read_binary(location, options)
    values, gaps, cautions = grid.values, grid.gaps, grid.cautions
    if values.size == 0:
        raise UnreadableFile("it holds no numbers. Fill it, or remove it.")

    if options.nodata is not None:
        named_gaps = no_data.cells_equal_to(values, options.nodata)
        if dtype.kind != "f" and named_gaps.any():
            raise UnreadableFile(
                f"nodata makes NaN of some cells, which does not fit {dtype}. "
                "Make it float64 in features."
            )
        gaps = no_data.any_of(gaps, named_gaps)
    if gaps is not None and dtype.kind == "f":
        values = np.require(values, requirements=["WRITEABLE"])
        values[gaps] = 0  # The marker may overflow the type.

    converted = casting.cast(values, dtype)
    if is_text and dtype.kind != "f":
        _refuse_inexact_integers(values)
    if rounding := casting.rounding_caution(values, converted, is_text, is_declared):
        cautions += (rounding,)
    if gaps is not None and dtype.kind == "f":
        converted[gaps] = np.nan
    elif gaps is not None:
        cautions += (no_data.GAPS_ARE_NUMBERS,)
    return Grid(converted, grid.may_have_header, gaps, cautions)


def _read_binary(location: str, options: Options) -> Grid:
    if suffix_of(location) == ".npy":
        with paths.reading(location) as stream:
            return read_npy(stream)
    return read_image(paths.read_bytes(location), has_nodata_option=options.nodata is not None)


def _read_text(location: str, options: Options) -> Grid:
    if suffix_of(location) == ".xlsx":
        return _read_sheet(location, options)
    return _parse(whole_text(location, options.encoding).removeprefix(codecs.BOM_UTF8), options)


def _read_sheet(location: str, options: Options) -> Grid:
    findings = Findings()
    grid = _parse(b"".join(sheet_as_csv(location, Options(sheet=options.sheet), findings)), options)
    place = f"{shown_name(location)}: "
    cautions = tuple(warning.removeprefix(place) for warning in findings.warnings)
    return grid._replace(cautions=grid.cautions + cautions)


def _parse(text: bytes, options: Options) -> Grid:
    if header := esri.find_header(text):
        return esri.read_esri(text, header)
    return read_delimited(text, options)


def _refuse_inexact_integers(values: np.ndarray) -> None:
    """Refuses integers that may have been rounded already, since text is parsed as float64."""
    if np.abs(values).max() >= LARGEST_EXACT_FLOAT64:
        raise UnreadableFile(
            "it has integers of 16 digits or more, which a text grid cannot give exactly. "
            "Save it as .npy, or make it float64 in features."
        )
