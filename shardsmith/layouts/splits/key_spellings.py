"""Keeps the rows of one key together, where the files spell it in several ways: 17 and 17.0.

A row's split comes from its key as it is spelled. Only a key that has several spellings is given
another, so that no other row moves.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Task, Workspace
from shardsmith.schema import cells
from shardsmith.schema.scan import KeyStyle, ScannedPiece

KeyReader: TypeAlias = Callable[[Batch], pa.Array | None]

_WHOLE_DECIMAL = r"^-?\d+\.0*$"
_STYLES_MEMO = "key_styles"


class Aliases(NamedTuple):
    """Spellings of keys, and the plain spelling that each stands for."""

    spellings: pa.Array
    plain: pa.Array

    def resolve(self, keys: pa.Array) -> pa.Array:
        """Returns keys with each alias replaced."""
        if not arrays.is_text(keys.type):
            return keys
        return pc.coalesce(self.plain.take(pc.index_in(keys, self.spellings)), keys)


def style_of(keys: pa.Array) -> KeyStyle:
    """Tells how the keys of a batch are spelled."""
    if not arrays.is_text(keys.type) or pc.all(pc.ascii_is_decimal(keys)).as_py():
        return KeyStyle.PLAIN  # The usual case, which is quick to tell.
    if cells.plain_spellings(keys).equals(keys):
        return KeyStyle.PLAIN
    if pc.all(pc.match_substring_regex(keys, r"^(-?\d+\.0)?$")).as_py():
        return KeyStyle.POINT_ZERO
    return KeyStyle.MIXED


def warn_of_other_spellings(name: str, styles: set[KeyStyle], workspace: Workspace) -> None:
    """Records how a key is spelled, and warns if an append spells it in a way of its own."""
    earlier = workspace.earlier.memos.get(_STYLES_MEMO, []) if workspace.earlier else []
    known = sorted({*earlier, *(style.name for style in styles)})
    workspace.findings.memos[_STYLES_MEMO] = known
    if earlier and (len(known) > 1 or KeyStyle.MIXED.name in known):
        workspace.findings.warn(
            f"{name!r} has numbers in several spellings, as 17 and 17.0, and an append cannot "
            "keep those of one key in one split. To do that, build without append."
        )


def find_aliases(
    pieces: Sequence[ScannedPiece], read_keys: KeyReader, are_texts: bool, workspace: Workspace
) -> Aliases | None:
    """Returns the spellings of the keys that have several, or None if no key has.

    Args:
        pieces: The pieces that are to be divided.
        read_keys: Returns the keys of a batch, if it has any.
        are_texts: Whether the keys are stored as text. Then 3.10 and 3.1 are two keys.
        workspace: What runs the tasks.
    """
    odd = _collect(pieces, read_keys, _find_odd, workspace)
    if are_texts:
        odd = odd.filter(pc.match_substring_regex(odd, _WHOLE_DECIMAL))
    if not len(odd):
        return None
    plain = cells.plain_spellings(odd)
    plain_in_use = _collect(pieces, read_keys, partial(pc.is_in, value_set=plain), workspace)
    counts = pc.value_counts(pa.concat_arrays([plain, plain_in_use]))
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    is_alias = pc.is_in(plain, shared)
    return Aliases(odd.filter(is_alias), plain.filter(is_alias)) if len(shared) else None


def _find_odd(keys: pa.Array) -> pa.Array:
    return pc.not_equal(keys, cells.plain_spellings(keys))


def _collect(
    pieces: Sequence[ScannedPiece],
    read_keys: KeyReader,
    find: Callable[[pa.Array], pa.Array],
    workspace: Workspace,
) -> pa.Array:
    """Returns the distinct keys that `find` marks."""
    tasks = [
        Task(partial(_collect_from, piece, read_keys, find), piece.size)
        for piece in pieces
        if piece.split_counts
    ]
    return pc.unique(pa.chunked_array(list(workspace.run("Comparing keys", tasks)), arrays.TEXT))


def _collect_from(
    piece: ScannedPiece, read_keys: KeyReader, find: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    keys = read_keys(piece.piece.read())
    if keys is None or not arrays.is_text(keys.type):
        return pa.array([], arrays.TEXT)
    return pc.unique(keys.filter(find(keys)))
