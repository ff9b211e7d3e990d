"""Rewrites rows that are no objects as objects, a block of text at a time and without parsing.

White space stays where it is, so that a row keeps its line.
"""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.tuning import KB, tuning
from shardsmith.errors import DataError, bad_file
from shardsmith.sources.tables.json.json_array import MARK, SEPARATOR, Cut, unwrapped_blocks
from shardsmith.sources.text_files import MAX_ROW_BYTES, Span, row_too_long

Texts = Iterator[pa.Array]  # The JSON text of some items, in chunks.

_MOST_ROWS_ZIPPED = 4096
_SMALLEST_BLOCK = 16 * KB


def items_of(span: Span, cut: Cut = Cut.NOTHING, readers: int = 1) -> Texts:
    """Yields the items of a list, or the members of an object. `readers` share the memory."""
    rest = b""
    for block in unwrapped_blocks(span, cut, max(_SMALLEST_BLOCK, tuning.piece_bytes // readers)):
        whole, _, rest = (rest + block).rpartition(SEPARATOR)
        if len(rest) > MAX_ROW_BYTES:
            raise row_too_long(span.file, None)
        yield from _split_items(whole)
    yield from _split_items(rest)


def as_blocks(rows: Texts) -> Iterator[bytes]:
    """Yields rows as text that has `SEPARATOR` after each."""
    for chunk in rows:
        offsets, data = arrays.string_buffers(_joined(chunk, SEPARATOR))
        yield data[offsets[0] : offsets[-1]].tobytes()


def whole_items(span: Span, name: str) -> Texts:
    """Turns each item of a list into an object that has it under one name."""
    for items in items_of(span):
        yield _joined(b"{" + _key(name), items, b"}")


def keyed_rows(span: Span, id_name: str) -> Texts:
    """Turns each member of an object into a row, with the member's key under `id_name`."""
    for members in items_of(span, Cut.MEMBERS):
        keys, values = _keys_and_values(members, span)
        opening = _replace_first(keys, b'"', b"{" + _key(id_name) + b'"')
        fields = pc.if_else(
            _matches(values, r'^\s*\{\s*"'),
            _replace_first(values, b"{", b","),
            _joined(b',"value":', values, b"}"),
        )
        has_no_fields = _matches(values, r"^\s*(\{\s*\}|null)\s*$")
        yield _joined(opening, pc.if_else(has_no_fields, _bytes(b"}"), fields))


def named_cells(rows: Texts, names: Sequence[str]) -> Texts:
    """Turns lists that were cut into cells into objects. Any of another length stays a list."""
    keys = pa.array([b"", *(b"," + _key(name) for name in names[1:])], arrays.BYTES)
    for lists in rows:
        opened = _replace_first(lists, b"[", b"{" + _key(names[0]))
        closed = pc.replace_substring_regex(opened, r"\](\s*)$", r"}\1")
        offsets, cells = arrays.unnest(pc.split_pattern(closed, MARK))
        lengths = np.diff(offsets)
        positions = np.minimum(arrays.positions_in_runs(lengths), len(names) - 1)
        named = arrays.nest(offsets, _joined(keys.take(positions), cells))
        fits = pc.and_(_matches(lists, r"^\s*\["), lengths == len(names))
        objects = pc.binary_join(named, _bytes(b""))
        yield pc.if_else(fits, objects, pc.replace_substring(lists, MARK, b","))


def with_last_cell(rows: Texts, cells: Texts, span: Span) -> Texts:
    """Adds a cell to each of some lists that were cut into cells."""
    for lists, added in _side_by_side([rows, cells], span):
        unclosed = pc.replace_substring_regex(lists, r"\]\s*$", "")
        yield _joined(unclosed, MARK, _on_one_line(added), b"]")


def rows_of_lists(columns: Sequence[Span]) -> Texts:
    """Turns lists that each hold a column into rows, as lists that are cut into cells."""
    items = [items_of(column, readers=len(columns)) for column in columns]
    return map(_as_lists, _side_by_side(items, columns[0]))


def rows_of_objects(columns: Sequence[Span], keeps_keys: bool) -> Texts:
    """Turns objects that each hold a column into rows. Their keys may become a last cell."""
    items = [items_of(column, Cut.MEMBERS, len(columns)) for column in columns]
    for members in _side_by_side(items, columns[0]):
        keys, values = zip(*(_keys_and_values(each, columns[0]) for each in members), strict=True)
        ids, *other_ids = map(_trimmed, keys)
        if not all(map(ids.equals, other_ids)):
            raise _uneven_columns(columns[0])
        line_ends = pc.replace_substring_regex(keys[0], r'(?s)".*', "")
        yield _joined(line_ends, _as_lists([*values, ids] if keeps_keys else values))


def without_first(rows: Texts) -> tuple[int, Texts]:
    """Returns how many line ends the first row takes, and the other rows."""
    chunk = next(rows)
    return chunk[0].as_py().count(b"\n"), itertools.chain([chunk[1:]], rows)


def keys_of(span: Span) -> Texts:
    """Yields the keys of an object."""
    return (_keys_and_values(members, span)[0] for members in items_of(span, Cut.MEMBERS))


def only_count_rows(ids: Texts) -> bool:
    """Tells whether some values are 0, 1, 2 and so on, with or without quotes."""
    count = 0
    for chunk in ids:
        numbers = pa.array(np.arange(count, count + len(chunk))).cast(arrays.TEXT)
        if not pc.replace_substring(_trimmed(chunk), b'"', b"").equals(numbers.cast(arrays.BYTES)):
            return False
        count += len(chunk)
    return True


def _split_items(text: bytes) -> Texts:
    items = pc.split_pattern(pa.array([text], arrays.BYTES), SEPARATOR).flatten()
    items = items.filter(_matches(items, r"\S"))
    if len(items):
        yield items


def _keys_and_values(members: pa.Array, span: Span) -> tuple[pa.Array, pa.Array]:
    pairs = pc.split_pattern(members, MARK)
    if pc.not_equal(pc.list_value_length(pairs), 2).true_count:
        reason = "not JSON (a key, a colon or a comma is missing). Export the file again."
        raise bad_file(span.file, reason)
    return pc.list_element(pairs, 0), pc.list_element(pairs, 1)


def _side_by_side(columns: Sequence[Texts], span: Span) -> Iterator[list[pa.Array]]:
    """Yields the same rows of each column, and refuses columns that differ in length."""
    size = max(1, min(_MOST_ROWS_ZIPPED, tuning.piece_cells // len(columns)))
    even = [_in_chunks_of(size, column) for column in columns]
    while any(map(len, chunks := [next(column, ()) for column in even])):
        if len(set(map(len, chunks))) > 1:
            raise _uneven_columns(span)
        yield chunks


def _in_chunks_of(size: int, items: Iterable[pa.Array]) -> Texts:
    held = pa.array([], arrays.BYTES)
    for chunk in items:
        held = pa.concat_arrays([held, chunk])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    yield held


def _uneven_columns(span: Span) -> DataError:
    reason = (
        "the columns do not all list the same rows in the same order. Save the rows as an array of "
        "objects, or set records to '*' if each key holds a row."
    )
    return bad_file(span.file, reason)


def _as_lists(columns: Sequence[pa.Array]) -> pa.Array:
    """Joins cells into lists. Each takes the lines that its first cell took."""
    first, *others = columns
    cells = pc.binary_join_element_wise(first, *map(_on_one_line, others), _bytes(MARK))
    return _joined(b"[", cells, b"]")


def _key(name: str) -> bytes:
    return json.dumps(name).encode() + b":"


def _bytes(text: bytes) -> pa.Scalar:
    return pa.scalar(text, arrays.BYTES)


def _joined(*parts: pa.Array | bytes) -> pa.Array:
    typed = [_bytes(part) if isinstance(part, bytes) else part for part in (*parts, b"")]
    return pc.binary_join_element_wise(*typed)


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern)


def _replace_first(texts: pa.Array, old: bytes, new: bytes) -> pa.Array:
    return pc.replace_substring(texts, old, new, max_replacements=1)


def _on_one_line(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(texts, b"\n", b" ")


def _trimmed(texts: pa.Array) -> pa.Array:
    return pc.ascii_trim_whitespace(texts.view(arrays.TEXT)).view(arrays.BYTES)
