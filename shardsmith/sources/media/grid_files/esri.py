"""Reads ESRI ASCII grids: a header of names and numbers, then cells between spaces."""

import re

import numpy as np

from shardsmith.errors import UnreadableFile, counted
from shardsmith.sources.media.grid_files.tokenizer import SPACE, tokenize

_HEADER = re.compile(
    rb"(\s*(ncols|nrows|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value)\s+\S+)+", re.IGNORECASE
)
_DEFAULT_NO_DATA = -9999  # What the format takes when a header gives none.


def find_header(text: bytes) -> bytes | None:
    """Returns the ESRI header that a text starts with, if it has one."""
    match = _HEADER.match(text)
    return match[0] if match else None


def read_esri(text: bytes, header: bytes) -> np.ndarray:
    """Returns the grid that follows a text's header. No-data cells become NaN."""
    words = header.lower().split()
    try:
        fields = dict(zip(words[::2], map(float, words[1::2]), strict=True))
        height = int(fields[b"nrows"])
        width = int(fields[b"ncols"])
    except (KeyError, ValueError):
        reason = "its ESRI header needs a number for each of nrows and ncols."
        raise UnreadableFile(reason) from None

    cells = tokenize(text[len(header) :], SPACE, first_line=1 + header.count(b"\n"))
    if len(cells.texts) != height * width:
        raise UnreadableFile(
            f"it has {counted(len(cells.texts), 'cell')}, but its header says "
            f"{height} rows of {width}. Is the file cut short?"
        )
    values = cells.numbers().reshape(height, width)
    no_data = fields.get(b"nodata_value", _DEFAULT_NO_DATA)
    return np.where(values == no_data, np.nan, values)
