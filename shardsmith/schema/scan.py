"""Makes the first pass over tables: checks every row, counts the rows, and infers the schema."""

import contextlib
import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from shardsmith.core.batch import Batch, Piece
from shardsmith.core.findings import Findings
from shardsmith.core.names import with_resolved_keys
from shardsmith.core.tasks import Task, Workspace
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
        file: The file that they come from.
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
        table = Inference(findings.note).table(self.profile, self._of_present_columns(known))
        warn_of_doubts(table, self.profile, known, findings)
        return Schema(table, loaders)

    def infer_exact_schema(self) -> Schema:
        """Infers types that keep values as they are written: no labels, and no float32."""
        inference = Inference(Findings().note, finds_labels=False)
        declared = self._of_present_columns(self.declared)
        return Schema(inference.table(_keeping_float64(self.profile), declared))

    def select_columns(self, names: Sequence[str]) -> "Scan":
        """Returns the scan of these columns alone, in this order."""
        fields = {name: self.profile.fields[name] for name in names}
        return dataclasses.replace(self, profile=dataclasses.replace(self.profile, fields=fields))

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
) -> Scan:
    """Reads every piece once. Skipped rows and warnings go to the workspace's findings.

    Args:
        pieces: The pieces of each of the source's splits.
        declared: The features that the user declared, by column.
        workspace: What runs the tasks.
        skip_bad_rows: Whether a bad row is left out, or stops the build.
        columns: The columns to keep. By default, all are kept.
        split_counters: A counter for each of the source's splits that is to be divided.

    Raises:
        DataError: If there are bad rows that may not be skipped, or no good rows.
    """
    checked = [
        (split, CheckedPiece(piece, declared, columns))
        for split in pieces
        for piece in pieces[split]
    ]
    totals = _scan_all(checked, split_counters or {}, skip_bad_rows, workspace)
    # Only the whole column shows that a few words among numbers are strays.
    strays = [name for name, field in totals.profile.fields.items() if field.has_strays]
    if strays and not totals.stopped_early:
        checked = [
            (split, dataclasses.replace(piece, textless_columns=strays)) for split, piece in checked
        ]
        totals = _scan_all(checked, split_counters or {}, skip_bad_rows, workspace)

    if totals.problems and not skip_bad_rows:
        opening = "At least " if totals.stopped_early else ""
        raise DataError.listing(totals.problems, opening=opening)
    if totals.problems and not totals.profile.present:
        raise DataError.listing(totals.problems, "No row is left to build from.")
    workspace.findings.add_problems(totals.problems, totals.problem_count - len(totals.problems))
    for warning in totals.warnings.values():
        workspace.findings.warn(str(warning))
    declared = with_resolved_keys(declared, [*totals.profile.fields, *totals.left_out_columns])
    return Scan(
        totals.pieces, declared, totals.profile, totals.columns_of_file, totals.left_out_columns
    )


class _PieceResult(NamedTuple):
    scanned: ScannedPiece
    profile: Profile
    problems: list[Problem]
    left_out_columns: tuple[str, ...]
    warnings: tuple[Problem, ...]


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

    def add(self, split: str, result: _PieceResult) -> None:
        self.pieces.setdefault(split, []).append(result.scanned)
        self.profile.add(result.profile)
        self.columns_of_file.setdefault(result.scanned.file, set()).update(result.profile.fields)
        self.left_out_columns.update(result.left_out_columns)
        self.problems += result.problems[: MAX_PROBLEMS_LISTED - len(self.problems)]
        self.problem_count += len(result.problems)
        for warning in result.warnings:
            self.warnings.setdefault((warning.column, warning.reason), warning)


def _scan_all(
    pieces: list[tuple[str, CheckedPiece]],
    split_counters: Mapping[str, SplitCounter],
    skip_bad_rows: bool,
    workspace: Workspace,
) -> _Totals:
    tasks = [
        Task(
            partial(_scan_piece, piece, split_counters.get(split), workspace.new_path("rows")),
            piece.size,
        )
        for split, piece in pieces
    ]
    totals = _Totals()
    with contextlib.closing(workspace.run("Checking", tasks)) as results:
        for (split, _), result in zip(pieces, results, strict=True):
            totals.add(split, result)
            if not skip_bad_rows and totals.problem_count >= _PROBLEMS_BEFORE_STOPPING:
                totals.stopped_early = True
                break
    return totals


def _scan_piece(
    piece: CheckedPiece, count_splits: SplitCounter | None, scratch_file: Path
) -> _PieceResult:
    batch = piece.read(finds_losses=True)
    split_counts = count_splits(batch) if count_splits and batch.length else None
    scanned = ScannedPiece(
        piece=StoredPiece.store(batch, scratch_file) if piece.is_costly_to_read else piece,
        file=batch.origin.file,
        rows=batch.length,
        size=max(piece.size, sum(column.values.nbytes for column in batch.columns.values())),
        split_counts=split_counts,
    )
    declared = with_resolved_keys(piece.declared, batch.columns)
    profile = profile_columns(dict(batch.columns), batch.length, declared)
    problems = sorted(batch.problems, key=lambda problem: problem.line or problem.row or 0)
    return _PieceResult(scanned, profile, problems, batch.left_out, batch.warnings)


def _keeping_float64(profile: Profile) -> Profile:
    return dataclasses.replace(
        profile,
        needs_float64=profile.needs_float64 or np.dtype(np.float64) in profile.dtypes,
        items=None if profile.items is None else _keeping_float64(profile.items),
        fields={name: _keeping_float64(field) for name, field in profile.fields.items()},
    )
