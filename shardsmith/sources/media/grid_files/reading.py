"""Grids of numbers: delimited or aligned text, ESRI ASCII, `.npy`, and TIFF."""

import codecs
import io
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.kernels import kernel
from shardsmith.errors import counted, short_repr
from shardsmith.options import Options
from shardsmith.schema import cells
from shardsmith.schema.cells import Cell
from shardsmith.schema.scalars import to_scalars
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.media.grid_files.bare_grids import read_bare_grid
from shardsmith.sources.media.image_files.decoding import (
    IMAGE_SUFFIXES,
    UnreadableFile,
    stored_values,
)
from shardsmith.sources.tables import spellings
from shardsmith.sources.tables.excel import sheet_as_csv
from shardsmith.sources.text_files import CR, LF, whole_text
from shardsmith.storage import paths

GRID_SUFFIXES = frozenset({".npy", ".asc", ".grd"})  # Those that can be nothing else.
TEXT_GRID_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".xlsx"})

_ESRI_HEADER = re.compile(
    rb"(\s*(ncols|nrows|[xy]ll(corner|center)|cellsize|d[xy]|nodata_value)\s+\S+)+", re.IGNORECASE
)
_ESRI_NO_DATA = -9999  # What the format takes when a header gives none.
_SPACE, _TAB, _QUOTE = b' \t"'


class Grid(NamedTuple):
    values: np.ndarray
    may_have_header: bool = False  # Its first row is 0, 1, 2, ..., and nothing tells if as data.


class _Cells(NamedTuple):
    texts: pa.Array
    widths: np.ndarray  # Cells in each row that has any.
    lines: np.ndarray  # Of those rows.


def read_grid(location: str, dtype: np.dtype, options: Options) -> Grid:
    """No-data cells become NaN."""
    suffix = suffix_of(location)
    if suffix == ".npy":
        grid = Grid(_read_npy(paths.read_bytes(location)))
    elif suffix in IMAGE_SUFFIXES:
        grid = Grid(stored_values(paths.read_bytes(location)))
    else:
        if suffix == ".xlsx":
            text = b"".join(sheet_as_csv(location, options.sheet))
        else:
            text = whole_text(location, options.encoding).removeprefix(codecs.BOM_UTF8)
        header = _ESRI_HEADER.match(text)
        grid = Grid(_read_esri(text, header)) if header else _read_delimited(text, options)
    values = grid.values
    if not values.size:
        raise UnreadableFile("it holds no numbers. Fill it, or remove it.")
    if options.nodata is not None:
        values = np.where(values == options.nodata, np.nan, values)
    return grid._replace(values=_converted(values, dtype))


def _converted(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    with np.errstate(all="ignore"):
        result = values.astype(dtype)
    changed = np.isinf(result) & ~np.isinf(values) if dtype.kind == "f" else result != values
    if changed.any():
        place = np.argwhere(changed)[0]
        raise UnreadableFile(
            f"{values[tuple(place)]} at {place.tolist()} does not fit {dtype}. "
            "Change the type in features, or set nodata."
        )
    return result


def _read_npy(data: bytes) -> np.ndarray:
    try:
        values = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise UnreadableFile(f"not a plain NumPy array ({error}). Save it again.") from None
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise UnreadableFile(
            f"it holds {values.dtype} of shape {values.shape}, not a grid of numbers."
        )
    return values


def _read_esri(text: bytes, header: re.Match[bytes]) -> np.ndarray:
    words = header[0].lower().split()
    try:
        fields = dict(zip(words[::2], map(float, words[1::2]), strict=True))
        shape = int(fields[b"nrows"]), int(fields[b"ncols"])
    except (KeyError, ValueError):
        raise UnreadableFile(
            "its ESRI header needs a number for each of nrows and ncols."
        ) from None
    found = _split(text[header.end() :], _SPACE, first_line=1 + header[0].count(b"\n"))
    if len(found.texts) != shape[0] * shape[1]:
        raise UnreadableFile(
            f"it has {counted(len(found.texts), 'cell')}, but its header says "
            f"{shape[0]} rows of {shape[1]}. Is the file cut short?"
        )
    values = _numbers(found, None).reshape(shape)
    return np.where(values == fields.get(b"nodata_value", _ESRI_NO_DATA), np.nan, values)


def _read_delimited(text: bytes, options: Options) -> Grid:
    last_line = text[-(1 << 16) :].strip().replace(b"\r", b"\n").rpartition(b"\n")[2]
    delimiter = next((byte for byte in b"\t;|," if byte in last_line), _SPACE)
    may_be_bare = not (
        options.grid_header or options.grid_index or options.header or options.decimal == ","
    )
    if may_be_bare and (bare := read_bare_grid(text, delimiter)) is not None:
        return Grid(bare)
    found = _split(text, delimiter)
    if not len(found.widths):
        return Grid(np.empty(0))
    found = found._replace(texts=_plainly_spelled(found.texts, options))
    starts = arrays.offsets_of(found.widths)
    first, has_index, may_have_header = _top_edge(found, starts, options)
    widths = found.widths[first:]
    if not len(widths):
        return Grid(np.empty(0))
    if (odd := np.flatnonzero(widths != widths[0])).size:
        raise UnreadableFile(
            f"line {found.lines[first + odd[0]]} has {counted(widths[odd[0]], 'cell')}, "
            f"and the lines before it {widths[0]}. Give every row every cell."
        )
    kept = np.arange(starts[first], starts[-1]).reshape(len(widths), -1)
    while kept.shape[1] > 1 and _is_spare_column(found, kept[:, -1], first):
        kept = kept[:, :-1]
    if options.grid_index is not None:
        has_index = options.grid_index
    elif not has_index:
        has_index = _is_edge(found.texts.take(kept[:, 0]), found.texts.take(kept[0, 1:])) is True
    kept = kept[:, int(has_index) :]
    values = _numbers(found, None if kept.size == len(found.texts) else kept.ravel())
    return Grid(values.reshape(kept.shape), may_have_header)


def _plainly_spelled(texts: pa.Array, options: Options) -> pa.Array:
    """Numbers with decimal commas or thousands marks, as in a table. Labels stay as they are."""
    is_text = cells.classify(texts) == Cell.TEXT
    if not pc.match_substring_regex(texts.filter(is_text), r"^\W*\d").true_count:
        return texts
    numerals = texts.filter(pc.match_substring_regex(texts, r"^\W*\d[\W\deE]*$"))
    try:
        spelling = spellings.find_spellings({"": numerals}, options).get("")
    except spellings.Ambiguous as doubt:
        raise UnreadableFile(doubt.reason) from None
    is_numbers = isinstance(spelling, spellings.Numbers)
    return spellings.respelled(texts, spelling)[0] if spelling and is_numbers else texts


def _top_edge(found: _Cells, starts: np.ndarray, options: Options) -> tuple[int, bool, bool]:
    """The first row of data, whether the header shows an index, and whether it is in doubt."""
    width, first = found.widths[-1], 0

    def row(index: int) -> pa.Array:
        return found.texts[starts[index] : starts[min(index + 1, len(starts) - 1)]]

    def is_title(texts: pa.Array) -> bool:
        kinds = cells.classify(texts)
        is_short = len(texts) < width - 1 or (kinds[1:] == Cell.BLANK).all()
        return width > 1 and is_short and kinds[0] == Cell.TEXT

    while first + 1 < len(found.widths) and is_title(row(first)):
        first += 1
    top, below = row(first), row(first + 1)
    has_corner = width > 2 and _is_corner(top, found.texts.take(starts[first + 1 : -1]))
    is_header = options.grid_header if options.grid_header is not None else options.header
    if is_header is None:
        is_header = has_corner or _is_edge(top, below)
    has_index = bool(is_header) and (has_corner or len(top) == width - 1)
    return first + bool(is_header), has_index, is_header is None


def _is_corner(top: pa.Array, below: pa.Array) -> bool:
    """Whether a row's first cell heads an index: it is blank or a word, above and beside labels."""
    kinds = cells.classify(top)
    if kinds[0] == Cell.TEXT:  # Among plain data, it is a stray word.
        return bool((kinds[1:] != Cell.TEXT).all()) and (_are_labels(top[1:]) or _are_labels(below))
    has_labels = (kinds[1:] > Cell.GAP).all() and (cells.classify(below) > Cell.GAP).all()
    return (
        bool(kinds[0] == Cell.BLANK and has_labels) and _are_labels(top[1:]) and _are_labels(below)
    )


def _are_labels(texts: pa.Array) -> bool:
    """Whether cells are words, or numbers in even steps."""
    values, misfits = to_scalars(texts, pa.float64(), loose=True)
    steps = np.diff(arrays.to_numpy(values))
    return bool(misfits or (steps.all() and np.allclose(steps, steps[:1], rtol=0.02)))


def _is_edge(edge: pa.Array, beside: pa.Array) -> bool | None:
    """Whether a row or column holds labels: words, or a count beside decimals. None if in doubt."""
    kinds = cells.classify(edge)
    if (kinds == Cell.TEXT).any():
        return bool((kinds[kinds != Cell.BLANK] == Cell.TEXT).all())
    if len(edge) < 2 or (kinds != Cell.INTEGER).any():
        return False
    count = arrays.to_numpy(cells.parse(edge, kinds == Cell.INTEGER, pa.int64()))
    if count[0] != 0 or (np.diff(count) != 1).any():
        return False
    return True if len(beside) and (cells.classify(beside) != Cell.INTEGER).all() else None


def _is_spare_column(found: _Cells, column: np.ndarray, first: int) -> bool:
    """Whether every row merely ends on a separator."""
    has_label = first and found.texts[found.widths[:first].sum() - 1].as_py()
    if has_label or found.texts[column[0]].as_py():
        return False
    return not cells.classify(found.texts.take(column)).any()


def _numbers(found: _Cells, chosen: np.ndarray | None) -> np.ndarray:
    texts = found.texts if chosen is None else found.texts.take(chosen)
    try:
        return arrays.to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        values, misfits = to_scalars(texts, pa.float64(), loose=True)
    if misfits:
        cell = min(misfits) if chosen is None else chosen[min(misfits)]
        starts = arrays.offsets_of(found.widths)
        row = np.searchsorted(starts, cell, side="right") - 1
        raise UnreadableFile(
            f"line {found.lines[row]}, cell {cell - starts[row] + 1}: "
            f"{short_repr(found.texts[cell].as_py())} is not a number. "
            "Mend it, or set grid_header or grid_index if it is a label."
        )
    return arrays.to_numpy(values)


def _split(text: bytes, delimiter: int, first_line: int = 1) -> _Cells:
    out, offsets = arrays.new_bytes(len(text)), arrays.new_bytes(8 * len(text) + 16).view(np.int64)
    count, widths, lines = _tokenize(np.frombuffer(text, np.uint8), delimiter, out, offsets)
    texts = arrays.binary_array(offsets[: count + 1], out).view(arrays.TEXT)
    return _Cells(texts, widths, lines + first_line)


@kernel(steps=lambda *_: 1 << 60)
def _tokenize(
    data: np.ndarray, delimiter: int, out: np.ndarray, offsets: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    """Packs all cells into one column, since Arrow's reader pays for each column of each file."""
    widths, lines = [0][:0], [0][:0]
    size = count = row_start = line = offsets[0] = 0
    in_quotes = False
    for at in range(len(data) + 1):
        byte = data[at] if at < len(data) else LF
        if byte > _QUOTE and (byte != delimiter or in_quotes):
            out[size] = byte
            size += 1
        elif byte in (LF, CR):
            if delimiter != _SPACE or size > offsets[count]:
                count += 1
                offsets[count] = size
            if size > offsets[row_start]:
                widths.append(count - row_start)
                lines.append(line)
                row_start = count
            count, in_quotes = row_start, False
            line += byte == CR or at == 0 or data[at - 1] != CR
        elif byte == _QUOTE:
            in_quotes = not in_quotes
        elif not in_quotes and (byte == delimiter or (delimiter == _SPACE and byte == _TAB)):
            if delimiter != _SPACE or size > offsets[count]:
                count += 1
                offsets[count] = size
        elif size > offsets[count] or byte not in (_SPACE, _TAB):
            out[size] = byte
            size += 1
    return count, np.array(widths), np.array(lines)
