"""Reads a Python source once, into scratch files that tasks can read anywhere, and many times."""

import contextlib
import dataclasses
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import xxhash

from shardsmith.core.batch import Batch, Column, Notation
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.retrying import retry
from shardsmith.errors import bad_file, counted
from shardsmith.options import Options
from shardsmith.sources.fingerprints import fingerprint_table
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.python.chunking import read_chunks
from shardsmith.sources.tables.python.chunks import ChunkMaker, RowChunk
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.storage import paths
from shardsmith.storage.stored_piece import StoredPiece

_NO_ROWS = (
    "there are no rows. A generator or a cursor can be read only once, so give a new one, or a "
    "function that makes one."
)


class _SourceFault(Exception):
    """Carries an `OSError` of the user's code past all that would retry or reword it."""


@contextlib.contextmanager
def raising_source_faults() -> Iterator[None]:
    """Raises the error of a source that was spilled within the block, as the source raised it."""
    try:
        yield
    except _SourceFault as fault:
        (error,) = fault.args
    else:
        return
    raise error


class SpilledRows(NamedTuple):
    """The rows of a source in scratch files, and their fingerprint."""

    table: OpenedTable[StoredPiece]
    fingerprint: Fingerprint


class RowStream:
    """Stands for the rows of a Python source, which is not touched until they are needed.

    Args:
        source: What the user gave.
        name: What messages call it.
        options: The options of the build.
        limit: How many rows are enough, if not all are needed.
    """

    def __init__(self, source: Any, name: str, options: Options, limit: int | None) -> None:
        self._source = source
        self._maker = ChunkMaker(name, options)
        self._limit = limit
        self._spilled: SpilledRows | None = None

    def open(self, folder: Path) -> OpenedTable[StoredPiece]:
        """Returns the pieces of the source, which go to `folder` unless they are spilled."""
        with raising_source_faults():
            return self.spill(folder).table

    def spill(self, folder: Path) -> SpilledRows:
        """Writes the rows to a folder, unless they lie in scratch from an earlier call."""
        if self._spilled is None or not paths.exists(self._spilled.table.pieces[0].path):
            paths.remove_folder(folder)
            paths.make_folder(folder)
            self._spilled = self._write(folder)
        return self._spilled

    def _write(self, folder: Path) -> SpilledRows:
        name = self._maker.name
        pieces: list[StoredPiece] = []
        warnings: dict[str, None] = {}
        declarations = Declarations(name, {}, is_numpy=True)
        digest, count = xxhash.xxh3_128(), 0
        with contextlib.closing(self._chunks()) as chunks:
            for chunk in chunks:
                opened = in_memory.open_table(chunk.table, name, self._maker.options)
                warnings |= dict.fromkeys(opened.warnings)
                if own := opened.declarations:
                    own.shapes |= chunk.shapes
                    own.images |= dict.fromkeys(chunk.images, True)
                    declarations.widen(own)
                for piece in opened.pieces:
                    batch = dataclasses.replace(piece, first_row=count + 1).read()
                    batch = _with_json_columns(batch, chunk.json_columns)
                    pieces.append(_store(batch, folder / str(len(pieces))))
                    digest.update(_digest(batch))
                    count += batch.length
        if not pieces:
            raise bad_file(name, _NO_ROWS)
        digest.update(_declarations_as_text(declarations).encode())
        notes = []
        if count == self._limit:
            notes.append(f"The features come from the first {counted(count, 'row')} of {name}.")
        return SpilledRows(
            OpenedTable(pieces, notes, list(warnings), declarations),
            Fingerprint(name, sum(piece.size for piece in pieces), digest.hexdigest()),
        )

    def _chunks(self) -> Generator[RowChunk, None, None]:
        try:
            yield from read_chunks(self._source, self._maker, self._limit)
        except OSError as error:
            raise _SourceFault(error) from None


def _with_json_columns(batch: Batch, names: list[str]) -> Batch:
    marked = {name: Column(batch.columns[name].values, Notation.JSON) for name in names}
    return dataclasses.replace(batch, columns={**batch.columns, **marked})


def _store(batch: Batch, path: Path) -> StoredPiece:
    return retry(lambda: StoredPiece.store(batch, path))


def _digest(batch: Batch) -> bytes:
    table = pa.table({name: column.values for name, column in batch.columns.items()})
    notations = [column.notation.name for column in batch.columns.values()]
    return f"{batch.length} {notations} {fingerprint_table('', table).digest}".encode()


def _declarations_as_text(declarations: Declarations) -> str:
    """Returns all that is declared as text. Arrow would print only the ends of long arrays."""
    categories = {path: names.to_pylist() for path, names in declarations.categories.items()}
    return repr(vars(declarations) | {"categories": categories})
