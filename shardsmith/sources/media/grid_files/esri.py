"""Reads ESRI ASCII grids: a header of names and numbers, then cells between spaces."""

import re

from shardsmith.errors import UnreadableFile, counted
from shardsmith.sources.media import no_data
from shardsmith.sources.media.grid_files.grid import Grid
from shardsmith.sources.media.grid_files.tokenizer import SPACE, tokenize

_HEADER = re.compile(
    rb"(\s*(ncols|nrows|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value)\s+\S+)+", re.IGNORECASE
)
_FIELD = re.compile(rb"(\S+)\s+(\S+)")
_DEFAULT_NO_DATA = -9999  # What the format takes when a header gives none.


def find_header(text: bytes) -> bytes | None:
    """Returns the ESRI header that a text starts with, if it has one."""
    match = _HEADER.match(text)
    return match[0] if match else None


def read_esri(text: bytes, header: bytes) -> Grid:
    """Returns the grid that follows a text's header, and its no-data cells."""
    fields = {name.lower(): value for name, value in _FIELD.findall(header)}
    height, width = _size(fields, "nrows"), _size(fields, "ncols")
    try:
        marker = float(fields.get(b"nodata_value", _DEFAULT_NO_DATA))
    except ValueError:
        raise UnreadableFile("its ESRI header needs a number for NODATA_value.") from None

    cells = tokenize(text[len(header) :], SPACE, first_line=1 + header.count(b"\n"))
    if len(cells.texts) != height * width:
        raise UnreadableFile(
            f"it has {counted(len(cells.texts), 'cell')}, but its header says "
            f"{height} rows of {width}. Is the file cut short?"
        )
    values = cells.numbers().reshape(height, width)
    return Grid(values, gaps=no_data.any_of(no_data.cells_equal_to(values, marker)))


def _size(fields: dict[bytes, bytes], name: str) -> int:
    try:
        size = int(float(fields[name.encode()]))
    except (KeyError, ValueError, OverflowError):
        size = 0
    if size <= 0:
        raise UnreadableFile(f"its ESRI header needs a positive number for {name}.")
    return size
