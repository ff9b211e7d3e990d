"""Gives each piece the outlines of its own objects as it is read.

Outlines can be most of a large annotation file. So they stay where the parser put them, and an
object has only its row among them until then.
"""

import dataclasses
from collections.abc import Iterator
from typing import cast

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Piece
from shardsmith.core.tasks import group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.layouts.annotated.masks.drawing import MaskLoader
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.ledger.digests import digest_values
from shardsmith.sources.media.medium import Media
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.sources.tables.in_memory import MemoryPiece

_COLUMN, _FIELD = "objects", "mask"
_PIXELS_IN_A_BYTE = 200  # Of a mask's file, with its outline.


def with_outline_digests(examples: FileExamples, annotations: Annotations) -> FileExamples:
    """Gives the ledger each object's outline, since its row changes when annotations grow."""
    shapes, objects = annotations.shapes, examples.features.get(_COLUMN)
    if shapes is None or objects is None or _FIELD not in objects.feature:
        return examples
    digests = pa.array(digest_values(shapes))
    digested = arrays.with_changed_field(
        examples.columns[_COLUMN], _FIELD, lambda masks: digests.take(masks.field("shape"))
    )
    return dataclasses.replace(examples, stand_ins={_COLUMN: digested})


def with_masks(source: OpenedSource, annotations: Annotations) -> OpenedSource:
    """Returns a source whose references become masks, if its objects have any."""
    shapes, objects = annotations.shapes, source.declared.get(_COLUMN)
    if shapes is None or objects is None or _FIELD not in objects.feature:
        return source
    pieces: dict[str, list[Piece]] = {
        split: [
            _PieceWithShapes(part, shapes)
            for piece in own
            for part in _cut(cast(MemoryPiece, piece))
        ]
        for split, own in source.pieces.items()
    }
    image = cast(Media, next(iter(source.loaders.values())))
    loaders = {
        **source.loaders,
        f"{_COLUMN}/{_FIELD}": MaskLoader(annotations.in_pixels, image.stored_size),
    }
    return dataclasses.replace(
        source, pieces=pieces, loaders=loaders, loads_whole_local_files=False
    )


def _cut(piece: MemoryPiece) -> Iterator[MemoryPiece]:
    """Cuts a piece further if its masks would take too much memory."""
    offsets, objects = arrays.unnest(arrays.single_array(piece.table[_COLUMN]))
    heights, widths = (
        arrays.to_numpy(objects.field(_FIELD).field(side)) for side in ("height", "width")
    )
    mask_bytes = np.diff(arrays.offsets_of(heights * widths // _PIXELS_IN_A_BYTE)[offsets])
    sizes = mask_bytes + piece.size // len(mask_bytes)
    for rows, size in group_by_size(sizes.tolist(), 2 * tuning.file_piece_bytes, len(sizes)):
        yield MemoryPiece(piece.file, piece.table[rows], piece.first_row + rows.start, size)


@dataclasses.dataclass(frozen=True)
class _PieceWithShapes:
    """Reads rows of examples, with each object's outline in place of its number."""

    piece: MemoryPiece
    shapes: pa.ChunkedArray
    is_costly_to_read = False

    @property
    def size(self) -> int:
        return self.piece.size

    def read(self) -> Batch:
        return self._filled().read()

    def __reduce__(self) -> tuple[object, ...]:
        return self._filled().__reduce__()  # Another process gets only this piece's outlines.

    def _filled(self) -> MemoryPiece:
        def fill(references: pa.Array) -> pa.Array:
            fields = arrays.fields_of(references)
            shapes = _gather(self.shapes, arrays.to_numpy(fields["shape"]))
            return arrays.struct_array(fields | {"shape": shapes})

        table = self.piece.table
        objects = arrays.with_changed_field(arrays.single_array(table[_COLUMN]), _FIELD, fill)
        table = table.set_column(table.column_names.index(_COLUMN), _COLUMN, objects)
        return dataclasses.replace(self.piece, table=table)


def _gather(values: pa.ChunkedArray, rows: np.ndarray) -> pa.Array:
    """Takes some rows. Arrow's own `take` would first copy all the chunks into one."""
    order = np.argsort(rows)
    starts = arrays.offsets_of(np.array([len(chunk) for chunk in values.chunks], np.int64))
    by_chunk = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    parts = [values.chunk(n).take(own - starts[n]) for n, own in enumerate(by_chunk) if len(own)]
    return arrays.single_array(pa.chunked_array(parts, values.type)).take(np.argsort(order))
