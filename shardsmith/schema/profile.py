"""Sums up a column's values: enough to choose its type, and mergeable across batches."""

import collections
import dataclasses
import enum
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column, Notation
from shardsmith.core.field_paths import column_of, fields_named, paths_in_type
from shardsmith.core.names import with_resolved_keys
from shardsmith.schema import cells, decimal_cells, types
from shardsmith.schema.cells import Cell, among
from shardsmith.schema.labels.from_columns import ClassCandidates, class_candidates
from shardsmith.schema.precision import LARGEST_EXACT_FLOAT32, fits_float32
from shardsmith.schema.types import Feature

# A stray is a cell of text among numbers or truth values. More than a few make the column text.
_MAX_STRAYS = 20
_VALUES_PER_STRAY = 50
_CELLS_IN_FIRST_LOOK = 64

_TYPE_OF_NUMBER_CELL = {
    Cell.INTEGER: pa.int64(),
    Cell.UNSIGNED: pa.uint64(),
    Cell.DECIMAL: pa.float64(),
}


class Kind(enum.Enum):
    """The kinds of value, of which a column must have one."""

    BOOL = enum.auto()
    NUMBER = enum.auto()
    TEXT = enum.auto()
    BYTES = enum.auto()
    LIST = enum.auto()
    RECORD = enum.auto()


@dataclasses.dataclass
class Profile:
    """What is known of a column, of the items of its lists, or of one field of its records.

    Attributes:
        present: How many values are not null.
        kinds: How many values there are of each kind.
        has_cells: Whether some values are cells, which is text that may spell anything.
        gaps: How many cells are missing values, unless the column is text.
        gap_words: How many of those are not blank, but words such as n/a.
        has_codes: Whether some cells are digits that a number would not give back, such as 007.
        dtypes: The types of the numbers.
        lowest: The lowest integer, or 0 if none is lower.
        highest: The highest integer, or 0 if none is higher.
        needs_float64: Whether float32 would change some number.
        rounded_cell: A cell that even float64 would change.
        code_cell: A cell among decimals whose spelling seems to matter, such as an id 3.10.
        classes: The distinct values, if the column may be a label.
        item_count: How many items the lists have in all.
        lengths: The lengths that the lists' types fix, and None for a type that fixes none.
        items: The profile of those items.
        fields: The profile of each field of the records.
    """

    present: int = 0
    kinds: collections.Counter[Kind] = dataclasses.field(default_factory=collections.Counter)
    has_cells: bool = False
    gaps: int = 0
    gap_words: int = 0
    has_codes: bool = False
    dtypes: set[np.dtype] = dataclasses.field(default_factory=set)
    lowest: int = 0
    highest: int = 0
    needs_float64: bool = False
    rounded_cell: str | None = None
    code_cell: str | None = None
    classes: ClassCandidates = dataclasses.field(default_factory=ClassCandidates)
    item_count: int = 0
    lengths: set[int | None] = dataclasses.field(default_factory=set)
    items: "Profile | None" = None
    fields: dict[str, "Profile"] = dataclasses.field(default_factory=dict)

    def add(self, other: "Profile") -> None:
        """Adds the profile of another batch of the same column."""
        self.present += other.present
        self.kinds.update(other.kinds)
        self.has_cells |= other.has_cells
        self.gaps += other.gaps
        self.gap_words += other.gap_words
        self.has_codes |= other.has_codes
        self.dtypes |= other.dtypes
        self.lowest = min(self.lowest, other.lowest)
        self.highest = max(self.highest, other.highest)
        self.needs_float64 |= other.needs_float64
        self.rounded_cell = self.rounded_cell or other.rounded_cell
        self.code_cell = self.code_cell or other.code_cell
        self.classes.add(other.classes)
        self.item_count += other.item_count
        self.lengths |= other.lengths
        if other.items is not None:
            if self.items is None:
                self.items = Profile()
            self.items.add(other.items)
        for name, field in other.fields.items():
            self.fields.setdefault(name, Profile()).add(field)

    def paths(self) -> Iterator[str]:
        """Yields the name of each field, and the paths of those within it."""
        if self.items is not None:
            yield from self.items.paths()
        for name, field in self.fields.items():
            yield name
            yield from (f"{name}/{path}" for path in field.paths())

    @property
    def has_strays(self) -> bool:
        """Whether so few cells are text, among numbers or truth values, that they are slips."""
        if not self.has_cells or self.has_codes:
            return False
        text_count = self.kinds[Kind.TEXT]
        value_count = max(self.kinds[Kind.NUMBER], self.kinds[Kind.BOOL])
        if text_count == 1:
            return value_count > 1
        return 0 < text_count <= min(_MAX_STRAYS, value_count // _VALUES_PER_STRAY)


def profile_columns(columns: dict[str, Column], rows: int, declared: dict[str, Feature]) -> Profile:
    """Returns the profile of a batch, which is that of a record with the columns as its fields."""
    by_path = with_resolved_keys(fields_named(declared, columns), _paths_in(columns, declared))
    fields = {
        name: _profile(column.values, column.notation, (name,), declared.get(name), by_path)
        for name, column in columns.items()
    }
    return Profile(present=rows, fields=fields)


def _paths_in(columns: dict[str, Column], declared: dict[str, Feature]) -> list[str]:
    holders = {column_of(path, columns) for path in fields_named(declared, columns)}
    return [path for name in holders for path in paths_in_type(name, columns[name].values.type)]


def _profile(
    values: pa.Array,
    notation: Notation,
    path: tuple[str, ...],
    declared: Feature | None,
    by_path: dict[str, Feature],
) -> Profile:
    """Returns the profile of some values. What is declared is not looked into."""
    name = path[-1]
    profile = Profile(present=len(values) - values.null_count)
    if arrays.is_list(values.type) and (declared is None or types.is_sequence(declared)):
        items = values.flatten()
        declared_items = None if declared is None else declared.feature
        profile.kinds[Kind.LIST] = profile.present
        profile.item_count = len(items)
        profile.lengths = {getattr(values.type, "list_size", None)}
        profile.items = _profile(items, notation, path, declared_items, by_path)
    elif pa.types.is_struct(values.type) and (declared is None or types.is_record(declared)):
        profile.kinds[Kind.RECORD] = profile.present
        for field_name, field in arrays.fields_of(values).items():
            inner = (*path, field_name)
            feature = by_path.get("/".join(inner)) if declared is None else declared[field_name]
            profile.fields[field_name] = _profile(field, notation, inner, feature, by_path)
    else:
        if declared is None:
            _add_scalars(profile, values, notation, name)
        profile.classes = class_candidates(name, values, declared)
    return profile


def _add_scalars(profile: Profile, values: pa.Array, notation: Notation, name: str) -> None:
    if notation is Notation.CELL:
        _add_cells(profile, values, name)
    elif pa.types.is_boolean(values.type):
        profile.kinds[Kind.BOOL] = profile.present
    elif arrays.is_text(values.type):
        profile.kinds[Kind.TEXT] = profile.present
    elif arrays.is_bytes(values.type):
        profile.kinds[Kind.BYTES] = profile.present
    elif not pa.types.is_null(values.type):
        _add_numbers(profile, values, is_decimal=notation is Notation.DECIMAL)


def _add_cells(profile: Profile, texts: pa.Array, name: str) -> None:
    """Counts what some cells spell. Their numbers are parsed only if no cell is text."""
    profile.has_cells = True
    # More text than slips could explain settles the matter, and usually comes early.
    first_kinds = cells.classify(texts[:_CELLS_IN_FIRST_LOOK])
    if (first_kinds >= Cell.CODE).sum() > _MAX_STRAYS:
        profile.kinds[Kind.TEXT] = profile.present
        return

    kinds = cells.classify(texts)
    counts = np.bincount(kinds, minlength=len(Cell)).tolist()
    profile.gaps = counts[Cell.BLANK] + counts[Cell.GAP] - texts.null_count
    profile.gap_words = counts[Cell.GAP]
    profile.has_codes = counts[Cell.CODE] > 0
    if counts[Cell.BOOL]:
        profile.kinds[Kind.BOOL] = counts[Cell.BOOL]
    text_count = counts[Cell.CODE] + counts[Cell.TEXT]
    if text_count:
        profile.kinds[Kind.TEXT] = text_count
        profile.kinds[Kind.NUMBER] = sum(counts[kind] for kind in _TYPE_OF_NUMBER_CELL)
        return
    for kind, number_type in _TYPE_OF_NUMBER_CELL.items():
        if counts[kind]:
            numbers = cells.parse(texts, among(kinds, kind), number_type)
            _add_numbers(profile, numbers, is_decimal=True)
            if kind is Cell.DECIMAL:
                row = decimal_cells.first_rounded(texts, arrays.to_numpy(numbers))
                profile.rounded_cell = None if row is None else texts[row].as_py().strip()
                profile.code_cell = decimal_cells.find_code(name, texts)


def _add_numbers(profile: Profile, numbers: pa.Array, is_decimal: bool) -> None:
    """Notes the type and range of numbers. Integers too may end up as floats, beside decimals."""
    values = arrays.to_numpy(numbers.drop_null())
    profile.kinds[Kind.NUMBER] += len(values)
    profile.dtypes.add(values.dtype)
    if values.dtype.kind != "f":
        profile.lowest = min(profile.lowest, int(values.min(initial=0)))
        profile.highest = max(profile.highest, int(values.max(initial=0)))
        if max(-profile.lowest, profile.highest) <= LARGEST_EXACT_FLOAT32:
            return
    if not profile.needs_float64:
        profile.needs_float64 = not fits_float32(values, is_decimal=is_decimal)
