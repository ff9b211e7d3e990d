"""Divides rows among splits by fractions or by a column, in ways that adding rows never upsets."""

import abc
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Self, TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import DataError, Problem, list_some, short_repr, suggestion
from shardsmith.layouts.splits import draws
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, SPLIT_WORDS
from shardsmith.layouts.splits.key_spellings import (
    Aliases,
    find_aliases,
    style_of,
    warn_of_other_spellings,
)
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.options import Options
from shardsmith.schema.scan import KeyStyle, Scan, ScannedPiece, SplitCounts
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import describe, is_number

SPLIT_COLUMNS = ("split", "subset", "set", "partition")  # Usual names for a column of splits.

RowsBySplit: TypeAlias = dict[str, np.ndarray]

_FLOAT_BITS = 53


class Divider(abc.ABC):
    """A rule that puts each row in a split: by the row's key, or else by its position."""

    @abc.abstractmethod
    def by_key(self, batch: Batch) -> RowsBySplit | None:
        """Returns the rows of each split, or None if the rows have no keys."""

    @abc.abstractmethod
    def by_position(self, first: int, count: int) -> RowsBySplit:
        """Returns the rows of each split, for `count` rows that begin at position `first`."""

    def divide(self, batch: Batch, first: int) -> RowsBySplit:
        """Returns the rows of each split, for a batch that begins at position `first`."""
        return self.by_key(batch) or self.by_position(first, batch.length)

    def count_by_key(self, batch: Batch) -> SplitCounts | None:
        """Returns how many rows each split gets, or None if the rows have no keys."""
        rows = self.by_key(batch)
        if rows is None:
            return None
        return SplitCounts({split: len(rows[split]) for split in rows}, self.key_style(batch))

    def key_style(self, batch: Batch) -> KeyStyle:
        """Tells how a batch that has keys spells the numbers among them."""
        return KeyStyle.PLAIN

    def for_piece(self, first: int) -> Self:
        """Returns as much of the divider as the piece that begins at position `first` needs."""
        return self


@dataclasses.dataclass(frozen=True)
class Fractions(Divider):
    """Gives each row a point on a line, and each split a stretch of that line.

    Attributes:
        shares: The fraction of the rows that each split gets.
        key: The column whose hash is a row's point. If None, it is `id` where there is one.
        aliases: The keys that are hashed in another spelling.
        seed: What picks the draw.
        folds: The splits that share the stretch of `train`.
    """

    shares: Mapping[str, float]
    key: str | None
    aliases: Aliases | None = None
    seed: int = 0
    folds: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Options, key: str | None) -> Self:
        """Returns the fractions that the options ask for."""
        return cls(shares_of(options), key, seed=options.split_seed, folds=options.fold_names())

    def key_among(self, columns: Collection[str]) -> str | None:
        """Returns the name of the key column, if there is one."""
        if self.key:
            return resolve_name(self.key, columns)
        return next((name for name in columns if name.lower() == "id"), None)

    def keys(self, batch: Batch) -> pa.Array | None:
        """Returns the keys of a batch as they are spelled, if it has any."""
        name = self.key_among(batch.columns)
        return None if name is None else _keys(batch, name)

    def key_style(self, batch: Batch) -> KeyStyle:
        return style_of(self.keys(batch))

    def key_points(self, batch: Batch) -> np.ndarray | None:
        """Returns the point of each row, which its group shares, or None if it has no keys."""
        keys = self.keys(batch)
        if keys is None:
            return None
        if self.aliases is not None:
            keys = self.aliases.resolve(keys)
        return draws.points_of_keys(keys, self.seed)

    def by_key(self, batch: Batch) -> RowsBySplit | None:
        points = self.key_points(batch)
        return None if points is None else self._divide_points(points)

    def by_hash(self, keys: pa.Array) -> RowsBySplit:
        """Returns the rows of each split, for keys that are text or bytes."""
        return self._divide_points(draws.points_of_keys(keys, self.seed))

    def by_position(self, first: int, count: int) -> RowsBySplit:
        return self._divide_points(draws.points_of_positions(first, count, self.seed))

    def _divide_points(self, points: np.ndarray) -> RowsBySplit:
        # Sorting by name makes the order of the fractions irrelevant. Folds sort as train does,
        # so they leave the other splits alone.
        stands_for = dict.fromkeys(self.folds, DEFAULT_SPLIT)
        names = sorted(self.shares, key=lambda name: stands_for.get(name, name), reverse=True)
        ends = np.cumsum([self.shares[name] for name in names])[:-1]
        fractions = (points >> np.uint64(64 - _FLOAT_BITS)) / 2**_FLOAT_BITS
        stretches = np.searchsorted(ends, fractions, side="right")
        return {name: np.flatnonzero(stretches == names.index(name)) for name in self.shares}


@dataclasses.dataclass(frozen=True)
class SplitColumn(Divider):
    """Puts each row in the split that its `key` column names."""

    key: str

    def by_key(self, batch: Batch) -> RowsBySplit:
        words = _keys(batch, self.key).cast(arrays.TEXT).dictionary_encode()
        splits = [SPLIT_WORDS.get(word.strip().lower()) for word in words.dictionary.to_pylist()]
        codes = arrays.to_numpy(words.indices)
        if None in splits:
            row = int(np.argmax(codes == splits.index(None)))
            reason = (
                f"{short_repr(words[row].as_py())} is not train, validation or test. To divide "
                "this column's groups by fractions, set splits, as in train=0.9,test=0.1."
            )
            if not words[row].as_py().strip():
                reason = "the cell is blank. Write train, validation or test, or remove the row."
            raise batch.origin.error(row, reason, self.key)
        split_of_row = np.array(splits)[codes]
        return {split: np.flatnonzero(split_of_row == split) for split in splits if split}

    def by_position(self, first: int, count: int) -> RowsBySplit:
        return {}  # Only a piece with no rows has no keys.


def choose_dividers(
    source_splits: Sequence[str], options: Options, key: str | None
) -> dict[str, Divider]:
    """Returns a divider for each of the source's splits that the options divide.

    A column divides them all. Fractions divide the only split there is, or else `train`.
    """
    fractions = Fractions.of(options, key)
    if not fractions.shares:
        if options.split_by:
            return dict.fromkeys(source_splits, SplitColumn(options.split_by))
        return {}
    divided = source_splits[0] if len(source_splits) == 1 else DEFAULT_SPLIT
    others = set(source_splits) - {divided}
    if divided not in source_splits or fractions.shares.keys() & others:
        raise DataError(
            f"The files already have the splits {list_some(source_splits)}. "
            f"{'splits' if options.splits else 'folds'} can only divide train, into train and "
            "splits with new names. To divide all the examples afresh, set resplit."
        )
    return {divided: fractions}


def unite_spellings(
    scanned: Scan, dividers: dict[str, Divider], workspace: Workspace
) -> tuple[Scan, dict[str, Divider]]:
    """Returns the scan and the dividers, changed so that the spellings of a key share a split."""
    for split, divider in dividers.items():
        if not isinstance(divider, Fractions):
            continue
        pieces = scanned.pieces[split]
        styles = {piece.split_counts.key_style for piece in pieces if piece.split_counts}
        name = divider.key_among(scanned.profile.fields)
        if name is not None:
            warn_of_other_spellings(name, styles, workspace)
        if name is None or (len(styles) < 2 and KeyStyle.MIXED not in styles):
            continue
        feature = scanned.select_columns([name]).infer_exact_schema().table.fields[name].feature
        aliases = find_aliases(pieces, divider.keys, not is_number(feature), workspace)
        if aliases is None:
            continue
        workspace.findings.note(
            f"To choose splits, took {aliases.spellings[0].as_py()!r} in {name!r} for "
            f"{aliases.plain[0].as_py()!r}, and likewise any other key that has two spellings."
        )
        divider = dataclasses.replace(divider, aliases=aliases)
        tasks = [Task(partial(_count_again, piece, divider), piece.size) for piece in pieces]
        counted = {split: list(workspace.run("Dividing", tasks))}
        scanned = dataclasses.replace(scanned, pieces=scanned.pieces | counted)
        dividers = dividers | {split: divider}
    return scanned, dividers


def _count_again(piece: ScannedPiece, divider: Divider) -> ScannedPiece:
    if piece.split_counts is None:
        return piece
    return dataclasses.replace(piece, split_counts=divider.count_by_key(piece.piece.read()))


def refuse_empty_splits(counts: Mapping[str, int], options: Options) -> None:
    """Raises an error for a split with no examples, which TFDS cannot store."""
    for split, count in counts.items():
        if count:
            continue
        if split in options.fold_names():
            mend = "Ask for fewer folds, or set stratify, which makes them even."
        elif split in (options.splits or {}):
            mend = (
                "Give it a larger fraction, or set split_by to a column with more distinct values."
            )
        else:
            mend = "Fill its files, or leave them out."
        raise DataError(f"Split {split!r} would have no examples. {mend}")


def note_unused_split_column(schema: Schema, counts: Mapping[str, int], findings: Findings) -> None:
    """Points out a column that seems to name splits, if all the rows went to one."""
    for name, field in schema.table.fields.items():
        if len(counts) == 1 and name.lower() in SPLIT_COLUMNS and describe(field.feature) == "text":
            findings.note(
                f"All rows are in one split. If {name!r} names theirs, set split_by to it."
            )


def warn_of_overruled_split_column(schema: Schema, options: Options, findings: Findings) -> None:
    """Warns if fractions divide rows that a column of their own may hold out of training."""
    if not shares_of(options) or options.split_by:
        return
    for name, field in schema.table.fields.items():
        if name.lower() == "split" and describe(field.feature) == "text":
            findings.warn(
                f"splits divided the rows without regard to column {name!r}. To follow it, set "
                "split_by to it and leave splits out. To ignore it, leave it out of columns."
            )


def _keys(batch: Batch, name: str) -> pa.Array:
    """Returns a column's values as text or bytes, with "" for those that are missing."""
    name = resolve_name(name, batch.columns)
    if name not in batch.columns:
        reason = f"there is no such column to split by. {suggestion(name, batch.columns)}"
        raise DataError(Problem(batch.origin.file, reason, column=name))
    keys = batch.columns[name].values
    if pa.types.is_nested(keys.type):
        reason = "lists and records cannot key a split. Set split_by to a plain column."
        raise DataError(Problem(batch.origin.file, reason, column=name))
    if not arrays.is_bytes(keys.type):
        keys = keys.cast(arrays.TEXT)
    return keys.fill_null("")
