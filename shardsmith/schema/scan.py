"""Makes the first pass over tables: checks every row, counts the rows, and infers the schema."""

import contextlib
import dataclasses
import enum
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from shardsmith.core.batch import Batch, Piece
from shardsmith.core.field_paths import fields_named
from shardsmith.core.findings import Findings
from shardsmith.core.joined_batches import join_batches
from shardsmith.core.names import with_resolved_keys
from shardsmith.core.tasks import Task, Workspace, group_small
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem
from shardsmith.schema.checked_piece import CheckedPiece
from shardsmith.schema.doubts import warn_of_doubts
from shardsmith.schema.inference import Inference
from shardsmith.schema.profile import Profile, profile_columns
from shardsmith.schema.schema import Loader, Schema
from shardsmith.schema.types import Feature
from shardsmith.storage.stored_piece import StoredPiece

MAX_PROBLEMS_LISTED = 100_000
_PROBLEMS_BEFORE_STOPPING = 1_000


class KeyStyle(enum.Enum):
    """Says how some rows spell the numbers among the keys that choose their splits."""

    PLAIN = enum.auto()  # As 17 and 3.1, or there are no numbers.
    POINT_ZERO = enum.auto()  # All as 17.0.
    MIXED = enum.auto()


class SplitCounts(NamedTuple):
    """How many rows of a batch go to each split, and how their keys are spelled."""

    rows: dict[str, int]
    key_style: KeyStyle


# Counts the rows of a batch that go to each split, or gives None if their values do not decide.
SplitCounter: TypeAlias = Callable[[Batch], SplitCounts | None]


@dataclasses.dataclass(frozen=True)
class ScannedPiece:
    """What one piece holds.

    Attributes:
        piece: A piece that reads as the rows that were found good.
        file: The file that they come from, or the first of several.
        rows: How many they are.
        size: About how many bytes they take in memory.
        split_counts: How many go to each split, if their values decide that.
    """

    piece: Piece
    file: str
    rows: int
    size: int
    split_counts: SplitCounts | None


@dataclasses.dataclass(frozen=True)
class Scan:
    """What all the pieces hold.

    Attributes:
        pieces: The pieces of each split, in source order.
        declared: The features that the user declared, under the names that the files use.
        profile: What is known of the values of every column.
        columns_of_file: The columns that each file has.
        left_out_columns: The columns that the user did not ask for.
    """

    pieces: dict[str, list[ScannedPiece]]
    declared: dict[str, Feature]
    profile: Profile
    columns_of_file: dict[str, set[str]]
    left_out_columns: set[str]

    def infer_schema(
        self, findings: Findings, loaders: Mapping[str, Loader] | None = None
    ) -> Schema:
        """Gives each column its loader's feature, its declared one, or else an inferred one."""
        loaders = dict(loaders or {})
        known = self.declared | {name: loader.feature for name, loader in loaders.items()}
        inference = Inference(findings.note, by_path=self._declared_fields)
        table = inference.table(self.profile, self._of_present_columns(known))
        warn_of_doubts(table, self.profile, known, findings)
        return Schema(table, loaders)

    def infer_exact_schema(self) -> Schema:
        """Infers types that keep values as they are written: no labels, and no float32."""
        inference = Inference(Findings().note, finds_labels=False, by_path=self._declared_fields)
        declared = self._of_present_columns(self.declared)
        return Schema(inference.table(_keeping_float64(self.profile), declared))

    def select_columns(self, names: Sequence[str]) -> "Scan":
        """Returns the scan of these columns alone, in this order."""
        fields = {name: self.profile.fields[name] for name in names}
        return dataclasses.replace(self, profile=dataclasses.replace(self.profile, fields=fields))

    @property
    def _declared_fields(self) -> dict[str, Feature]:
        return fields_named(self.declared, {*self.profile.fields, *self.left_out_columns})

    def _of_present_columns(self, features: dict[str, Feature]) -> dict[str, Feature]:
        return {name: features[name] for name in self.profile.fields if name in features}


def scan(
    pieces: Mapping[str, Sequence[Piece]],
    declared: dict[str, Feature],
    workspace: Workspace,
    *,
    skip_bad_rows: bool,
    columns: Sequence[str] | None = None,
    split_counters: Mapping[str, SplitCounter] | None = None,
    joins_small_pieces: bool = False,
    textless_columns: Sequence[str] | None = None,
) -> Scan:
    """Reads every piece once. Skipped rows and warnings go to the workspace's findings.

    Args:
        pieces: The pieces of each of the source's splits.
        declared: The features that the user declared, by column.
        workspace: What runs the tasks.
        skip_bad_rows: Whether a bad row is left out, or stops the build.
        columns: The columns to keep. By default, all are kept.
        split_counters: A counter for each of the source's splits that is to be divided.
        joins_small_pieces: Whether a piece of the result may hold the rows of several files.
        textless_columns: The columns in which a cell of text is a bad row. By default, they are
            those that have only a few such cells.

    Raises:
        DataError: If there are bad rows that may not be skipped, or no good rows.
    """
    checked = [
        (split, CheckedPiece(piece, declared, columns, textless_columns or ()))
        for split in pieces
        for piece in pieces[split]
    ]
    scanner = _Scanner(split_counters or {}, joins_small_pieces)
    totals = _scan_all(checked, scanner, skip_bad_rows, workspace)
    # Only the whole column shows that a few words among numbers are strays.
    strays = [name for name, field in totals.profile.fields.items() if field.has_strays]
    if strays and textless_columns is None and not totals.stopped_early:
        checked = [
            (split, dataclasses.replace(piece, textless_columns=strays)) for split, piece in checked
        ]
        totals = _scan_all(checked, scanner, skip_bad_rows, workspace)

    if totals.problems and not skip_bad_rows:
        opening = "At least " if totals.stopped_early else ""
        raise DataError.listing(totals.problems, opening=opening)
    if totals.problems and not totals.profile.present:
        raise DataError.listing(totals.problems, "No row is left to build from.")
    workspace.findings.add_problems(totals.problems, totals.problem_count - len(totals.problems))
    for warning in totals.warnings.values():
        workspace.findings.warn(str(warning))
    declared = with_resolved_keys(declared, [*totals.profile.paths(), *totals.left_out_columns])
    return Scan(
        totals.pieces, declared, totals.profile, totals.columns_of_file, totals.left_out_columns
    )


class _Reading(NamedTuple):
    split: str
    piece: CheckedPiece
    batch: Batch
    size: int


class _PieceResult(NamedTuple):
    split: str
    scanned: ScannedPiece
    profile: Profile
    columns_by_file: list[tuple[str, tuple[str, ...]]]
    problems: list[Problem]
    left_out_columns: set[str]
    warnings: list[Problem]


@dataclasses.dataclass
class _Totals:
    """The sum of the results of the pieces so far."""

    pieces: dict[str, list[ScannedPiece]] = dataclasses.field(default_factory=dict)
    profile: Profile = dataclasses.field(default_factory=Profile)
    columns_of_file: dict[str, set[str]] = dataclasses.field(default_factory=dict)
    left_out_columns: set[str] = dataclasses.field(default_factory=set)
    problems: list[Problem] = dataclasses.field(default_factory=list)
    problem_count: int = 0
    warnings: dict[tuple[str | None, str], Problem] = dataclasses.field(default_factory=dict)
    stopped_early: bool = False

    def add(self, result: _PieceResult) -> None:
        self.pieces.setdefault(result.split, []).append(result.scanned)
        self.profile.add(result.profile)
        for file, columns in result.columns_by_file:
            self.columns_of_file.setdefault(file, set()).update(columns)
        self.left_out_columns.update(result.left_out_columns)
        self.problems += result.problems[: MAX_PROBLEMS_LISTED - len(self.problems)]
        self.problem_count += len(result.problems)
        for warning in result.warnings:
            self.warnings.setdefault((warning.column, warning.reason), warning)


@dataclasses.dataclass(frozen=True)
class _Scanner:
    """Scans the pieces of one task: a large one, or many small ones."""

    split_counters: Mapping[str, SplitCounter]
    joins_small_pieces: bool

    def __call__(self, pieces: list[tuple[str, CheckedPiece]], scratch: Path) -> list[_PieceResult]:
        results: list[_PieceResult] = []
        for readings in self._read_together(pieces):
            for batch, items in join_batches([reading.batch for reading in readings]):
                path = scratch.parent / f"{scratch.name}-{len(results)}"
                results.append(self._scan_batch(batch, readings[items], path))
        return results

    def _read_together(self, pieces: list[tuple[str, CheckedPiece]]) -> Iterator[list[_Reading]]:
        """Reads pieces, and yields those that may be joined, until they fill a piece in memory."""
        readings: list[_Reading] = []
        size = 0
        for split, piece in pieces:
            batch = piece.read(finds_losses=True)
            decoded_size = sum(column.values.nbytes for column in batch.columns.values())
            reading = _Reading(split, piece, batch, max(piece.size, decoded_size))
            size += reading.size
            if readings and (size > tuning.piece_bytes or not self._may_join(readings[0], reading)):
                yield readings
                readings, size = [], reading.size
            readings.append(reading)
        yield readings

    def _may_join(self, first: _Reading, later: _Reading) -> bool:
        if not self.joins_small_pieces or first.split != later.split:
            return False
        # Rows that lack the key column are not divided as rows with an empty key are.
        is_divided = first.split in self.split_counters
        return not is_divided or first.batch.columns.keys() == later.batch.columns.keys()

    def _scan_batch(self, batch: Batch, readings: list[_Reading], path: Path) -> _PieceResult:
        """Scans the batch that some readings make together."""
        split, piece = readings[0].split, readings[0].piece
        batches = [reading.batch for reading in readings]
        count_splits = self.split_counters.get(split)
        is_stored = piece.is_costly_to_read or len(readings) > 1
        scanned = ScannedPiece(
            piece=StoredPiece.store(batch, path) if is_stored else piece,
            file=batch.origin.file,
            rows=batch.length,
            size=sum(reading.size for reading in readings),
            split_counts=count_splits(batch) if count_splits and batch.length else None,
        )
        left_out = {name for each in batches for name in each.left_out}
        declared = with_resolved_keys(piece.declared, {*batch.columns, *left_out})
        declared = {name: declared[name] for name in declared.keys() - left_out}
        return _PieceResult(
            split,
            scanned,
            profile_columns(dict(batch.columns), batch.length, declared),
            columns_by_file=[(each.origin.file, tuple(each.columns)) for each in batches],
            problems=[problem for each in batches for problem in sorted(each.problems, key=_place)],
            left_out_columns=left_out,
            warnings=[warning for each in batches for warning in each.warnings],
        )


def _place(problem: Problem) -> tuple[str, int]:
    return problem.file, problem.line or problem.row or 0


def _scan_all(
    pieces: list[tuple[str, CheckedPiece]],
    scanner: _Scanner,
    skip_bad_rows: bool,
    workspace: Workspace,
) -> _Totals:
    tasks = [
        Task(partial(scanner, pieces[items], workspace.new_path("rows")), size)
        for items, size in group_small([piece.size for _, piece in pieces])
    ]
    totals = _Totals()
    with contextlib.closing(workspace.run("Checking", tasks)) as results:
        for result in itertools.chain.from_iterable(results):
            totals.add(result)
            if not skip_bad_rows and totals.problem_count >= _PROBLEMS_BEFORE_STOPPING:
                totals.stopped_early = True
                break
    return totals


def _keeping_float64(profile: Profile) -> Profile:
    return dataclasses.replace(
        profile,
        needs_float64=profile.needs_float64 or np.dtype(np.float64) in profile.dtypes,
        items=None if profile.items is None else _keeping_float64(profile.items),
        fields={name: _keeping_float64(field) for name, field in profile.fields.items()},
    )
