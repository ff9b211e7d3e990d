"""Finds the members of one large JSON object, and cuts its lists into parts, without parsing."""

import dataclasses
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, bad_file, short_repr
from shardsmith.sources.text_files import MAX_DEPTH, MAX_ROW_BYTES, Span, count_lines, row_too_long

ITEMS = "items"  # The key under which `ListPart.read` puts the items.

_SPACE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN, _CLOSE = b' "\\,:{}'
_CURLY_BIT = 0x20  # With this bit set, square brackets become curly ones.
_IN_FILE, _IN_LIST, _IN_ITEM = 1, 2, 3  # The depths of the object, its lists and their items.
_KEY_HASHES = 1 << 16
_KEY_BYTES = 256
_LAST_KEY = re.compile(rb'"([^"]*)"\s*$')
_EMPTY_OBJECT = re.compile(rb"\s*\{\s*\}")
_BLOCK_BYTES = 4 << 20
_EXCERPT = 25


@dataclasses.dataclass(frozen=True)
class ListPart:
    """Holds some whole items of a list. The first and the last part include its brackets."""

    file: Span
    start: int
    stop: int
    is_first: bool
    is_last: bool

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def _opening(self) -> bytes:
        return f'{{"{ITEMS}":{"" if self.is_first else "["}'.encode()

    def read(self) -> bytes:
        """Returns JSON that is whole: an object that has the items under the key `ITEMS`."""
        if self.size > MAX_ROW_BYTES:
            raise row_too_long(self.file.file, None)
        items = _between(self.file, self.start, self.stop)
        return b"".join([self._opening, items, b"}" if self.is_last else b"]}"])

    def parse(self) -> list[Any]:
        """Returns the items as Python values, or raises a `DataError` that names the line."""
        text = self.read()
        start = self.start - len(self._opening)
        try:
            return json.loads(text.decode())[ITEMS]
        except UnicodeDecodeError as error:
            reason = "the text is not utf-8. Set encoding to what it was saved in, such as cp1252."
            raise _error_at(self.file, start + error.start, reason) from None
        except json.JSONDecodeError as error:
            offset = start + len(error.doc[: error.pos].encode())
            raise _not_json(self.file, offset, error.msg) from None
        except ValueError:  # Python refuses to read thousands of digits.
            raise _not_json(self.file, self.start, "a number is too long") from None


class OutlinedValue(NamedTuple):
    """Describes the value of one key.

    Attributes:
        file: The object that it lies in.
        span: Where it lies. The first line is still that of the object.
        head: How it begins.
        parts: The parts of its list.
        item_keys: The keys that the items have.
    """

    file: Span
    span: Span
    head: bytes
    parts: list[ListPart]
    item_keys: list[str]

    @property
    def is_list(self) -> bool:
        """Whether it is a list at all. Null passes for an empty one."""
        return self.head.startswith(b"[") or self.head == b"null"

    def located(self) -> Span:
        """Returns its span with the right first line, which takes counting."""
        return dataclasses.replace(self.span, first_line=_line_at(self.file, self.span.start))


def outline(file: Span) -> dict[str, OutlinedValue]:
    """Returns the members of the object that a file holds, by their keys."""
    return dict(members_of(file))


def members_of(file: Span) -> Iterator[tuple[str, OutlinedValue]]:
    """Yields each key of an object with its value, and scans no further than it is asked to."""
    keys: set[str] = set()
    bounds: list[int] = []  # What precedes the member, its colon, and the commas to cut it at.
    item_keys: list[str] = []
    for offset, depth, text in _marks(file):
        if depth == _IN_ITEM:
            item_keys += [key.decode(errors="replace") for key in _LAST_KEY.findall(text[:-1])]
            continue
        if depth == _IN_FILE and text.endswith(b":") != (len(bounds) == 1):
            if not keys and _EMPTY_OBJECT.fullmatch(text):
                continue
            raise _not_json(file, offset, "a key, a colon or a comma is missing")
        bounds.append(offset)
        if depth == _IN_FILE and len(bounds) > 2:
            key = _parse_key(file, bounds[0] + 1, bounds[1])
            if key in keys:
                raise _error_at(file, bounds[1], f"the key {key!r} is given twice. Keep one.")
            keys.add(key)
            yield key, _member(file, bounds[1:], item_keys)
            bounds, item_keys = [offset], []


def _parse_key(file: Span, start: int, stop: int) -> str:
    try:
        return str(json.loads(_between(file, start, stop).decode(errors="replace")))
    except ValueError:
        raise _not_json(file, stop, "a key must be in double quotes") from None


def _member(file: Span, bounds: list[int], item_keys: list[str]) -> OutlinedValue:
    span = dataclasses.replace(file, start=bounds[0] + 1, stop=bounds[-1])
    head = span.read(_KEY_BYTES).tobytes().strip()
    if not head.startswith(b"["):
        return OutlinedValue(file, span, head, [], [])
    last = len(bounds) - 2
    parts = [
        ListPart(file, bounds[number] + 1, bounds[number + 1], number == 0, number == last)
        for number in range(last + 1)
    ]
    return OutlinedValue(file, span, head, parts, item_keys)


class _ScanState(NamedTuple):
    """Carries what is open at the end of one block into the next."""

    depth: int
    in_string: bool
    is_escaped: bool
    string_hash: int
    member: int  # It rises with each key of the object.
    next_cut: int  # Counted from the start of the block.


def _marks(file: Span) -> Iterator[tuple[int, int, bytes]]:
    """Yields the offset and the depth of each byte that matters, and the text that it ends."""
    state = _ScanState(0, False, False, 0, 1, tuning.piece_bytes)
    seen_in = np.zeros(_KEY_HASHES, np.int64)  # The last member whose items had each key.
    has_begun = False
    for start in range(file.start, file.stop, _BLOCK_BYTES):
        overlap = min(_KEY_BYTES, start - file.start)  # A key may begin in the block before.
        block = dataclasses.replace(file, start=start - overlap).read(overlap + _BLOCK_BYTES)
        marks, state = _marks_in_block(block[overlap:], state, seen_in, tuning.piece_bytes)
        for position, depth in marks:
            stop = overlap + position + 1
            text = block[max(0, stop - _KEY_BYTES) : stop].tobytes()
            if depth > MAX_DEPTH:
                reason = f"the file is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
                raise _error_at(file, start + position, reason)
            if depth == 0 and (has_begun or not text.endswith(b"{")):
                raise _not_json(file, start + position, "the file must be one object")
            has_begun = True
            yield start + position, depth, text
    if state.depth:
        reason = "the object never closes. Is the file cut short, or a quote left open?"
        raise _error_at(file, file.stop, reason)


@kernel(steps=lambda block, *_: len(block) // 4)
def _marks_in_block(
    block: np.ndarray, state: _ScanState, seen_in: np.ndarray, part_bytes: int
) -> tuple[list[tuple[int, int]], _ScanState]:
    """Finds the position and depth of each byte that matters, and the state after the block.

    Those bytes are the object's own punctuation, a comma of a list every `part_bytes`, the colon
    after each key that is new to a list's items, and whatever lies too deep or outside the object.
    """
    depth, in_string, is_escaped, string_hash, member, next_cut = state
    marks = []
    for position, byte in enumerate(block):
        if in_string:
            in_string = is_escaped or byte != _QUOTE
            is_escaped = byte == _BACKSLASH and not is_escaped
            string_hash = (string_hash * 131 + int(byte)) & (_KEY_HASHES - 1)
        elif depth == 0 and byte > _SPACE:
            marks.append((position, depth))
            depth = _IN_FILE
        elif byte == _QUOTE:
            in_string = True
            string_hash = 0
        elif byte | _CURLY_BIT == _OPEN:
            depth += 1
            if depth > MAX_DEPTH:
                marks.append((position, depth))
                break
        elif byte | _CURLY_BIT == _CLOSE:
            if depth == _IN_FILE:
                marks.append((position, depth))
            depth -= 1
        elif depth == _IN_FILE and byte in (_COMMA, _COLON):
            marks.append((position, depth))
            member += 1
            next_cut = position + part_bytes
        elif depth == _IN_LIST and byte == _COMMA and position >= next_cut:
            marks.append((position, depth))
            next_cut = position + part_bytes
        elif depth == _IN_ITEM and byte == _COLON and seen_in[string_hash] != member:
            marks.append((position, depth))
            seen_in[string_hash] = member
    return marks, _ScanState(
        depth, in_string, is_escaped, string_hash, member, next_cut - len(block)
    )


def _between(file: Span, start: int, stop: int) -> bytes:
    return dataclasses.replace(file, start=start, stop=stop).read().tobytes()


def _not_json(file: Span, offset: int, cause: str) -> DataError:
    near = _between(file, max(file.start, offset - _EXCERPT), min(file.stop, offset + _EXCERPT))
    excerpt = short_repr(" ".join(near.decode(errors="replace").split()))
    return _error_at(file, offset, f"not JSON ({cause}) near {excerpt}. Export the file again.")


def _error_at(file: Span, offset: int, reason: str) -> DataError:
    """Returns an error that names the line of a byte. Lines are only counted for an error."""
    line = _line_at(file, offset)
    return bad_file(file.file, reason, line=line)


def _line_at(file: Span, offset: int) -> int:
    line = file.first_line
    for start in range(file.start, offset, _BLOCK_BYTES):
        block = dataclasses.replace(file, start=start, stop=offset).read(_BLOCK_BYTES)
        line += count_lines(block)
    return line
