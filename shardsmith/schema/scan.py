"""The first pass over the sources: checks every row, and learns types and counts."""

import contextlib
import dataclasses
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Origin, Piece, WrappedPiece
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import DataError, Problem, short_repr
from shardsmith.layouts.splits.from_rows import Divider
from shardsmith.schema import cells
from shardsmith.schema.conform import apply_declared
from shardsmith.schema.profile import Profile, profile_columns
from shardsmith.schema.types import Feature
from shardsmith.storage import arrow_files

MAX_PROBLEMS_LISTED = 100_000
_PROBLEMS_BEFORE_STOPPING = 1_000


@dataclasses.dataclass(frozen=True)
class CheckedPiece(WrappedPiece):
    """A piece with its declared types applied, and without the rows that do not fit them."""

    declared: dict[str, Feature]
    wanted: Sequence[str] | None  # Columns.
    without_text: Sequence[str] = ()  # Columns in which a cell of text is a stray.

    def read(self) -> Batch:
        batch = self.piece.read()
        if self.wanted is not None:
            wanted = [resolve_name(name, batch.columns) for name in self.wanted]
            columns = {name: batch.columns[name] for name in wanted if name in batch.columns}
            left_out = tuple(batch.columns.keys() - columns.keys())
            batch = dataclasses.replace(batch, columns=columns, left_out=left_out)
        for name in self.without_text:
            if name in batch.columns and batch.columns[name].notation is Notation.CELL:
                batch = _without_strays(batch, name)
        return apply_declared(batch, with_resolved_keys(self.declared, batch.columns))


def _without_strays(batch: Batch, name: str) -> Batch:
    values = batch.columns[name].values
    rows = np.flatnonzero(cells.classify(values) == cells.Cell.TEXT)
    reasons = [
        f"{short_repr(text)} would turn the whole column into text. Mend it, remove the row if it "
        "holds units or totals, or make the column text in features."
        for text in values.take(rows).to_pylist()
    ]
    return batch.reject_rows(rows, reasons, name)


@dataclasses.dataclass(frozen=True)
class StoredPiece:
    """A batch that was too costly to make twice."""

    path: Path
    size: int
    origin: Origin
    notations: dict[str, Notation]
    is_costly_to_read = False

    @classmethod
    def of(cls, batch: Batch, path: Path) -> "StoredPiece":
        values = [column.values for column in batch.columns.values()]
        values.append(pa.array(batch.origin.numbers()))
        arrow_files.store(rows := pa.table(values, names=[*map(str, range(len(values)))]), path)
        notations = {name: column.notation for name, column in batch.columns.items()}
        origin = dataclasses.replace(batch.origin, numbers=partial(np.empty, 0))
        return cls(path, rows.nbytes, origin, notations)

    def read(self) -> Batch:
        *values, numbers = map(arrays.single_array, arrow_files.restore(self.path).columns)
        columns = map(Column, values, self.notations.values())
        origin = dataclasses.replace(self.origin, numbers=numbers.to_numpy)
        return Batch(dict(zip(self.notations, columns, strict=True)), len(numbers), origin)


@dataclasses.dataclass(frozen=True)
class Scanned:
    """What a piece holds."""

    piece: Piece  # Reads as the rows that were found good.
    file: str
    rows: int
    size: int  # In memory.
    keyed_counts: dict[str, int] | None  # Rows of each split, where keys decide that.


@dataclasses.dataclass
class Scan:
    """What all the pieces hold."""

    pieces: dict[str, list[Scanned]] = dataclasses.field(default_factory=dict)
    profile: Profile = dataclasses.field(default_factory=Profile)
    columns_of_file: dict[str, set[str]] = dataclasses.field(default_factory=dict)
    left_out: set[str] = dataclasses.field(default_factory=set)  # Columns.
    problems: list[Problem] = dataclasses.field(default_factory=list)
    problem_count: int = 0


def scan(
    pieces: dict[str, list[CheckedPiece]],
    dividers: dict[str, Divider],
    skip_bad_rows: bool,
    workspace: Workspace,
) -> Scan:
    """`dividers` has the splits that are to be divided."""
    order = [(split, piece) for split in pieces for piece in pieces[split]]
    tasks = [
        Task(partial(_scan, piece, dividers.get(split), workspace.new_path("rows")), piece.size)
        for split, piece in order
    ]
    total, stopped_early = Scan(), False
    with contextlib.closing(workspace.run("Checking", tasks)) as results:
        for (split, _), (found, profile, problems, left_out) in zip(order, results, strict=True):
            total.pieces.setdefault(split, []).append(found)
            total.profile.add(profile)
            total.columns_of_file.setdefault(found.file, set()).update(profile.fields)
            total.left_out.update(left_out)
            total.problems += problems[: MAX_PROBLEMS_LISTED - len(total.problems)]
            total.problem_count += len(problems)
            if not skip_bad_rows and total.problem_count >= _PROBLEMS_BEFORE_STOPPING:
                stopped_early = True
                break
    strays = [name for name, field in total.profile.fields.items() if field.has_strays]
    if strays and not stopped_early and not order[0][1].without_text:
        stricter = {
            split: [dataclasses.replace(each, without_text=strays) for each in pieces[split]]
            for split in pieces
        }
        return scan(stricter, dividers, skip_bad_rows, workspace)
    if total.problems and not skip_bad_rows:
        raise DataError.listing(total.problems, opening="At least " if stopped_early else "")
    if total.problems and not total.profile.present:
        raise DataError.listing(total.problems, "No row is left to build from.")
    return total


def _scan(
    piece: CheckedPiece, divider: Divider | None, store: Path
) -> tuple[Scanned, Profile, list[Problem], tuple[str, ...]]:
    batch = piece.read()
    counts = None
    if divider and batch.length and (keyed := divider.by_key(batch)) is not None:
        counts = {split: len(rows) for split, rows in keyed.items()}
    found = Scanned(
        StoredPiece.of(batch, store) if piece.is_costly_to_read else piece,
        batch.origin.file,
        batch.length,
        max(piece.size, sum(column.values.nbytes for column in batch.columns.values())),
        counts,
    )
    profile = profile_columns(
        dict(batch.columns), batch.length, with_resolved_keys(piece.declared, batch.columns)
    )
    problems = sorted(batch.problems, key=lambda problem: problem.line or problem.row or 0)
    return found, profile, problems, batch.left_out
