"""Reads tf.Example records in the wire format of protocol buffers. No kernel knows the schema.

A message is a run of fields in any order, each a tag and some content. These are the messages:

    Example   1: Features
    Features  1: Entry, for each key. Of two entries with one key, the last counts.
    Entry     1: the key    2: Feature
    Feature   1: BytesList  2: FloatList  3: Int64List
    A list    1: a value, or many numbers packed together

A message that comes twice is merged, so its lists run on. Unknown fields are skipped. What no
writer makes, and protobuf's own libraries may disagree on, is refused: groups, other fields in an
entry, and lists of two kinds in one feature.

Every field is checked to end within its message before it is read. Arrays are indexed by
`np.uint64`, which spares compiled code its test for a negative index.
"""

import numpy as np

from shardsmith.core.intrinsics import WORD_BYTES, copy_bytes, load_word
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.schema.example_layout import ListKind
from shardsmith.shards.encode.wire import FIELD_1, FIELD_2

# These stand in the place of a count, a tag or a position.
MALFORMED = -1
WRONG_KIND = -2
_UNWANTED = -1

FLOAT_BYTES = 4
_BYTES, _FLOAT, _INT64 = (int(kind) for kind in ListKind)
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5  # The wire types, in a tag's low three bits.
_ONE_INTEGER = 1 << 3 | _VARINT  # The tags of numbers that are not packed.
_ONE_FLOAT = 1 << 3 | _FIXED_32
_CONTINUES = 0x80  # Set in every byte of a varint but the last.
_LONGEST_VARINT = 10
_LONGEST_HEADER_VARINT = 5  # Tags and sizes have 32 bits.


@subroutine
def _checked_varint(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Reads a varint that stops before `end`. Returns it and the next position, or MALFORMED."""
    value = np.int64(0)
    shift = 0
    while start < end and shift < 7 * _LONGEST_VARINT:
        byte = np.int64(data[np.uint64(start)])
        value |= (byte & (_CONTINUES - 1)) << shift
        start += 1
        if byte < _CONTINUES:
            return int(value), start
        shift += 7
    return 0, MALFORMED


@subroutine
def _next_field(data: np.ndarray, start: int, end: int) -> tuple[int, int, int]:
    """Returns the tag of the field at `start`, or MALFORMED, and where its content lies."""
    tag, content = _checked_varint(data, start, min(end, start + _LONGEST_HEADER_VARINT))
    if content == MALFORMED or tag < 1 << 3 or tag >= 1 << 32:
        return MALFORMED, end, end
    wire_type = tag & 7
    stop = MALFORMED
    if wire_type == _SIZED:
        size, content = _checked_varint(data, content, min(end, content + _LONGEST_HEADER_VARINT))
        stop = content + size
    elif wire_type == _VARINT:
        _, stop = _checked_varint(data, content, end)
    elif wire_type == _FIXED_32:
        stop = content + 4
    elif wire_type == _FIXED_64:
        stop = content + 8
    if stop == MALFORMED or stop > end:
        return MALFORMED, end, end
    return tag, content, stop


@subroutine
def _find_key(data: np.ndarray, start: int, size: int, keys: np.ndarray, bounds: np.ndarray) -> int:
    """Returns the number of a key, by binary search among keys sorted by length and then bytes."""
    low, high = 0, len(bounds) - 1
    while low < high:
        middle = (low + high) >> 1
        other = bounds[np.uint64(middle)]
        order = size - (bounds[np.uint64(middle + 1)] - other)
        at = 0
        while order == 0 and at + WORD_BYTES <= size:
            if load_word(data, start + at) != load_word(keys, other + at):
                break
            at += WORD_BYTES
        while order == 0 and at < size:
            order = np.int64(data[np.uint64(start + at)]) - np.int64(keys[np.uint64(other + at)])
            at += 1
        if order == 0:
            return middle
        if order < 0:
            high = middle
        else:
            low = middle + 1
    return _UNWANTED


@kernel(steps=lambda _, __, sizes, *___: 40 * len(sizes) + int(np.minimum(sizes, 10**4).sum()))
def find_entries(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    keys: np.ndarray,
    key_bounds: np.ndarray,
    entries: np.ndarray,
) -> int:
    """Notes in `entries[key, row]` where the entry of each wanted key starts and stops.

    Returns how many records it read, which is too few if the next one is malformed.
    """
    for row in range(len(starts)):
        in_example, example_end = starts[row], starts[row] + sizes[row]
        while in_example < example_end:
            tag, in_features, in_example = _next_field(data, in_example, example_end)
            while tag == FIELD_1 and in_features < in_example:
                entry_tag, entry, in_features = _next_field(data, in_features, in_example)
                if entry_tag == MALFORMED:
                    return row
                if entry_tag != FIELD_1:
                    continue
                in_entry, key_start, key_size = entry, entry, 0
                while in_entry < in_features:
                    part_tag, part, in_entry = _next_field(data, in_entry, in_features)
                    if part_tag == FIELD_1:
                        key_start, key_size = part, in_entry - part
                    elif part_tag != FIELD_2:
                        return row
                key = _find_key(data, key_start, key_size, keys, key_bounds)
                if key != _UNWANTED:
                    entries[key, row, 0] = entry
                    entries[key, row, 1] = in_features
            if tag == MALFORMED:
                return row
    return len(starts)


@subroutine
def _read_integers(data: np.ndarray, start: int, end: int, out: np.ndarray, first: int) -> int:
    """Counts some varints, and writes them from `out[first]` on if they fit."""
    if start < end and data[np.uint64(end - 1)] >= _CONTINUES:
        return MALFORMED
    count = 0
    for at in range(start, end):
        count += 1 if data[np.uint64(at)] < _CONTINUES else 0
    if first + count <= len(out):
        for index in range(first, first + count):
            value, start = _checked_varint(data, start, end)
            if start == MALFORMED:
                return MALFORMED
            out[np.uint64(index)] = value
    return count


@subroutine
def _read_list(
    data: np.ndarray,
    start: int,
    end: int,
    kind: int,
    strings: np.ndarray,
    floats: np.ndarray,
    integers: np.ndarray,
    first: int,
) -> int:
    """Counts the values of a list, and writes those that fit from position `first` on."""
    position = first
    while start < end:
        tag, content, start = _next_field(data, start, end)
        size = start - content
        if tag == MALFORMED:
            return MALFORMED
        if kind == _BYTES and tag == FIELD_1:
            if position < strings.shape[1]:
                strings[0, position] = content
                strings[1, position] = size
            position += 1
        elif kind == _FLOAT and (tag == FIELD_1 or tag == _ONE_FLOAT):  # noqa: SIM109
            if size % FLOAT_BYTES:
                return MALFORMED
            if position * FLOAT_BYTES + size <= len(floats):
                copy_bytes(floats, position * FLOAT_BYTES, data, content, size)
            position += size // FLOAT_BYTES
        elif kind == _INT64 and (tag == FIELD_1 or tag == _ONE_INTEGER):  # noqa: SIM109
            count = _read_integers(data, content, start, integers, position)
            if count == MALFORMED:
                return MALFORMED
            position += count
    return position - first


def _list_steps(_: np.ndarray, entries: np.ndarray, *__: np.ndarray) -> int:
    return 10 * entries.size + int((entries[..., 1] - entries[..., 0]).sum())


@kernel(steps=_list_steps)
def read_lists(
    data: np.ndarray,
    entries: np.ndarray,
    kinds: np.ndarray,
    firsts: np.ndarray,
    strings: np.ndarray,
    floats: np.ndarray,
    integers: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Counts the values of each entry, and writes them where there is room.

    Args:
        data: The records.
        entries: What `find_entries` found.
        kinds: The kind of list that each key must have.
        firsts: Where each key's values begin, in the output of its kind.
        strings: The output for the starts, and below them the sizes, of strings in `data`.
        floats: The output for floats, as bytes.
        integers: The output for integers.
        counts: The output for the number of values, or MALFORMED or WRONG_KIND, by key and row.
    """
    for key in range(len(kinds)):
        kind, first = kinds[key], firsts[key]
        for row in range(entries.shape[1]):
            in_entry, entry_end = entries[key, row, 0], entries[key, row, 1]
            count = 0
            while in_entry < entry_end and count >= 0:
                tag, in_feature, in_entry = _next_field(data, in_entry, entry_end)
                while tag == FIELD_2 and in_feature < in_entry and count >= 0:
                    list_tag, start, in_feature = _next_field(data, in_feature, in_entry)
                    if list_tag == kind << 3 | _SIZED:
                        added = _read_list(
                            data, start, in_feature, kind, strings, floats, integers, first + count
                        )
                        count = MALFORMED if added == MALFORMED else count + added
                    elif list_tag == MALFORMED:
                        count = MALFORMED
                    elif list_tag & 7 == _SIZED and list_tag >> 3 <= _INT64:
                        count = WRONG_KIND
            counts[key, row] = count
            first += max(count, 0)
