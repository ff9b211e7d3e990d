"""Defines what a file format must do to be read as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

from shardsmith.core.batch import Batch, Piece
from shardsmith.core.tasks import Workspace
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.declarations import Declarations

PieceType = TypeVar("PieceType", bound=Piece)


class OpenedTable(NamedTuple, Generic[PieceType]):
    """Holds a table that is ready for tasks to read.

    Attributes:
        pieces: The parts of the table, in order. Each reads as one batch of rows.
        notes: Sentences that tell the user what was guessed about the table.
        warnings: Sentences about what may be lost or misread.
        declarations: What the table says of its columns, if its format has types.
        splits: The split of each piece, if the file itself puts its rows in splits.
    """

    pieces: Sequence[PieceType]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    declarations: Declarations | None = None
    splits: Sequence[str | None] = ()


class TableFormat(Protocol[PieceType]):
    """Reads one kind of file as rows.

    To add a format, subclass this, give it `suffixes` and `open`, and list an instance in
    `formats.FORMATS`. A format that has its rows as an Arrow table gets its pieces from
    `in_memory.cut_table`.

    Attributes:
        suffixes: The endings of its files' names, in lower case and without any `.gz`.
        may_lack_header: Whether the format leaves it open if the first row names the columns.
        is_often_a_copy: Whether its files give way to other tables, of which they may be a copy.
        own_options: The options that mean nothing to other formats.
    """

    suffixes: ClassVar[tuple[str, ...]]
    may_lack_header: ClassVar[bool] = False
    is_often_a_copy: ClassVar[bool] = False
    own_options: ClassVar[tuple[str, ...]] = ()

    def claims(self, file: SourceFile) -> bool:
        """Tells whether a file is in this format. In a folder, only claimed files are tables."""
        return file.suffix in self.suffixes

    def is_chosen_by(self, options: Options) -> bool:
        """Tells whether the options have this format read every table, whatever its name."""
        return False

    def accepts(self, file: SourceFile, options: Options) -> bool:
        """Tells whether to read a file that the user chose as a table, and no format claims."""
        return False

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[PieceType]:
        """Cuts a file into pieces of about `tuning.piece_bytes`, or into none if it has no rows.

        This runs as a task, so the format and its pieces must pickle.

        Args:
            location: The file. `storage.paths` reads it, wherever it lies.
            options: The options of the build.
            scratch: An unused path. The format may write there, and to any name that begins so.

        Raises:
            DataError: If the file cannot be read in this format.
        """

    def finish(
        self, tables: Sequence[OpenedTable[PieceType]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[PieceType]]:
        """Does any work on the opened tables that needs tasks of its own, and returns them."""
        return tables

    def can_join(self, piece: PieceType) -> bool:
        """Tells whether `read_joined` takes this piece, which is the whole of a file."""
        return False

    def read_joined(self, pieces: Sequence[PieceType]) -> Batch | None:
        """Reads small files as one batch, or returns None if each must be read alone."""
        return None
