"""Decides, from a scan, the features and which rows become which examples of which split."""

import collections
import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core.batch import Batch, Origin, Piece
from shardsmith.core.findings import Findings
from shardsmith.core.names import lookalikes, resolve_name, with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, list_some, suggestion
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.splits.from_names import SPLIT_COLUMNS, in_usual_order
from shardsmith.layouts.splits.from_rows import Divider, Fractions, SplitColumn
from shardsmith.options import Options
from shardsmith.schema.inference import Inference, InferredFeature
from shardsmith.schema.scan import CheckedPiece, Scan, Scanned, scan
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import describe, is_label
from shardsmith.storage.lookup_file import Lookups


@dataclasses.dataclass(frozen=True)
class Part:
    """A piece, and the positions that its rows take in each split."""

    piece: Piece
    rows: int
    size: int
    positions: dict[str, range]
    divider: Divider | None
    first_row: int  # Among the rows that it divides.

    def examples(self, schema: Schema) -> Iterator[tuple[str, pa.StructArray, Origin]]:
        batch = self.piece.read()
        if batch.length != self.rows:
            raise DataError(Problem(batch.origin.file, "the file changed while it was being read."))
        for split, rows in self._rows(batch).items():
            if self.positions.get(split):
                chosen = batch.take(rows[: len(self.positions[split])])
                yield split, schema.to_examples(chosen), chosen.origin

    def _rows(self, batch: Batch) -> dict[str, np.ndarray]:
        if self.divider is None:
            return dict.fromkeys(self.positions, np.arange(batch.length))
        return self.divider.by_key(batch) or self.divider.by_position(self.first_row, batch.length)


@dataclasses.dataclass(frozen=True)
class Plan:
    schema: Schema
    parts: list[Part]
    counts: dict[str, int]  # Examples in each split.
    supervised_keys: tuple[str, ...]
    lookups: Lookups
    loads_whole_local_files: bool


def make_plan(contents: OpenedSource, options: Options, workspace: Workspace) -> Plan:
    key = options.split_by or contents.key or options.id_column
    dividers = _dividers(contents, options, key)
    declared, columns = contents.declared, contents.columns
    wanted = columns and [*columns, *([key] if key and dividers else [])]
    pieces = {
        split: [CheckedPiece(piece, declared, wanted) for piece in contents.pieces[split]]
        for split in contents.pieces
    }
    found = scan(pieces, dividers, options.bad_rows == "skip", workspace)
    declared = with_resolved_keys(declared, [*found.profile.fields, *found.left_out])
    columns = columns and [resolve_name(name, found.profile.fields) for name in columns]
    _check_columns(found, [*declared, *(columns or ())], contents.notes)
    if columns:
        found.profile.fields = {name: found.profile.fields[name] for name in columns}
    known = declared | {name: loader.feature for name, loader in contents.loaders.items()}
    kept = {name: known[name] for name in found.profile.fields if name in known}
    schema = Schema(Inference(contents.notes.append).table(found.profile, kept), contents.loaders)
    contents.notes += _lookalike_classes(schema.table, "")
    keys = tuple(resolve_name(name, [*schema.features()]) for name in options.supervised_keys or ())
    for name in keys:
        if name not in schema.features():
            hint = suggestion(name, schema.features())
            raise DataError(f"supervised_keys: there is no feature {name!r}. {hint}")
    parts, counts = _place(found.pieces, dividers, options.max_examples_per_split)
    contents.notes += _surprises(schema, found, counts)
    contents.skipped += found.problems
    contents.skipped_count += found.problem_count
    if most := options.max_examples_per_split:
        contents.notes.append(trial_note(most))
    workspace.findings.merge(
        Findings(contents.notes, contents.skipped, contents.skipped_count, contents.chosen)
    )
    return Plan(schema, parts, counts, keys, contents.lookups, contents.can_defer_images)


def trial_note(limit: int) -> str:
    """Returns the sentence that marks a dataset as a trial."""
    return f"A trial: at most {limit:,} examples of each split."


def _dividers(contents: OpenedSource, options: Options, key: str | None) -> dict[str, Divider]:
    """Fractions divide the only split there is, or else `train`. A column divides them all."""
    if options.splits is None:
        return dict.fromkeys(contents.pieces, SplitColumn(key)) if key and options.split_by else {}
    named = list(contents.pieces)
    divided = named[0] if len(named) == 1 else "train"
    if divided not in named or options.splits.keys() & (set(named) - {divided}):
        raise DataError(
            f"The files already have the splits {list_some(named)}. "
            "splits can only divide train, into train and splits with new names."
        )
    return {divided: Fractions(options.splits, key)}


def _check_columns(found: Scan, named: list[str], notes: list[str]) -> None:
    known = [*found.profile.fields, *sorted(found.left_out)]
    for name in named:
        if name not in known:
            reason = f"the options name this column, but no file has it. {suggestion(name, known)}"
            raise DataError(Problem(next(iter(found.columns_of_file)), reason, line=1, column=name))
    for twins in lookalikes(found.profile.fields):
        if not any(each.issuperset(twins) for each in found.columns_of_file.values()):
            homes = {name: file for file, names in found.columns_of_file.items() for name in names}
            reason = f"{homes[twins[0]]} spells this column {twins[0]!r}. Give both one spelling."
            raise DataError(Problem(homes[twins[1]], reason, line=1, column=twins[1]))
    (first, ours), *others = found.columns_of_file.items()
    for file, theirs in others:
        if ours and theirs and ours.isdisjoint(theirs):
            reason = f"it shares no column with {first}. Give it that header, or leave it out."
            raise DataError(Problem(file, reason, line=1))
    lacking = collections.defaultdict(list)
    for file, names in found.columns_of_file.items():
        if absent := tuple(name for name in found.profile.fields if name not in names):
            lacking[absent].append(file)
    for absent, files in lacking.items():
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        notes.append(f"No {list_some(absent)} in {files[0]}{more}: the values there are missing.")


def _surprises(schema: Schema, found: Scan, counts: dict[str, int]) -> Iterator[str]:
    for name, field in schema.table.fields.items():
        if name.lower() in SPLIT_COLUMNS and len(counts) == 1 and describe(field.feature) == "text":
            yield f"All rows are in one split. If {name!r} names theirs, set split_by to it."
    file = next(iter(found.columns_of_file))
    if found.profile.present == 1 and file.lower().endswith(".json"):
        yield f"{file} is one object, so one example. For rows, save an array of objects."


def _lookalike_classes(node: InferredFeature, path: str) -> Iterator[str]:
    if node.items is not None:
        yield from _lookalike_classes(node.items, path)
    for name, field in node.fields.items():
        yield from _lookalike_classes(field, f"{path}/{name}" if path else name)
    if is_label(node.feature) and (groups := lookalikes(node.feature.names)):
        yield (
            f"{path!r} has classes that differ only by case, spaces or Unicode form: "
            f"{list_some(groups, 5)}. Mend them if they are one class."
        )


def _place(
    pieces: dict[str, list[Scanned]], dividers: dict[str, Divider], limit: int | None
) -> tuple[list[Part], dict[str, int]]:
    parts = []
    counts: collections.Counter[str] = collections.Counter()
    for source_split, scanned in pieces.items():
        divider, first_row = dividers.get(source_split), 0
        for found in scanned:
            positions = {}
            for split, rows in _rows_by_split(found, source_split, divider, first_row).items():
                stop = min(counts[split] + rows, limit or counts[split] + rows)
                positions[split], counts[split] = range(counts[split], stop), stop
            if any(positions.values()):
                parts.append(
                    Part(found.piece, found.rows, found.size, positions, divider, first_row)
                )
            first_row += found.rows
    for split, count in counts.items():
        if not count:
            mend = (
                "Give it a larger fraction, or set split_by to a column with more distinct values."
                if any(split in getattr(each, "shares", ()) for each in dividers.values())
                else "Fill its files, or leave them out."
            )
            raise DataError(f"Split {split!r} would have no examples. {mend}")
    return parts, {split: counts[split] for split in in_usual_order(counts)}


def _rows_by_split(
    found: Scanned, split: str, divider: Divider | None, first_row: int
) -> dict[str, int]:
    if divider is None:
        return {split: found.rows}
    if found.keyed_counts is not None:
        return found.keyed_counts
    rows = divider.by_position(first_row, found.rows)
    return {split: len(rows[split]) for split in rows}
