"""What is known of a column's values: enough to choose its type, and mergeable across batches."""

import collections
import dataclasses
import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Column, Notation
from shardsmith.schema import cells, types
from shardsmith.schema.cells import Cell, among
from shardsmith.schema.precision import fits_float32
from shardsmith.schema.types import Feature

MAX_INFERRED_CLASSES = 10_000
MAX_DECLARED_CLASSES = 5_000_000
_MOST_STRAYS = 20
_LABEL_COLUMNS = ("label", "labels", "class", "category")


class Kind(enum.Enum):
    BOOL = enum.auto()
    NUMBER = enum.auto()
    TEXT = enum.auto()
    BYTES = enum.auto()
    LIST = enum.auto()
    RECORD = enum.auto()


@dataclasses.dataclass
class Profile:
    """Of a column, of the items of its lists, or of one field of its records."""

    present: int = 0  # Values that are not null.
    kinds: collections.Counter[Kind] = dataclasses.field(default_factory=collections.Counter)
    has_cells: bool = False
    gaps: int = 0  # Cells that are missing if the column is not text.
    gap_words: int = 0  # Those of them that are not blank, such as n/a.
    has_codes: bool = False  # Such as 007.
    dtypes: set[np.dtype] = dataclasses.field(default_factory=set)
    low: int = 0  # The range of the integers.
    high: int = 0
    needs_float64: bool = False
    distinct: set[str] | None = dataclasses.field(default_factory=set)  # None if too many.
    most_distinct: int = 0
    item_count: int = 0
    items: "Profile | None" = None
    fields: dict[str, "Profile"] = dataclasses.field(default_factory=dict)

    def add(self, other: "Profile") -> None:
        self.present += other.present
        self.kinds.update(other.kinds)
        self.has_cells |= other.has_cells
        self.gaps += other.gaps
        self.gap_words += other.gap_words
        self.has_codes |= other.has_codes
        self.dtypes |= other.dtypes
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.needs_float64 |= other.needs_float64
        self.most_distinct = max(self.most_distinct, other.most_distinct)
        self._add_distinct(other.distinct)
        self.item_count += other.item_count
        if other.items is not None:
            self.items = self.items or Profile()
            self.items.add(other.items)
        for name, field in other.fields.items():
            self.fields.setdefault(name, Profile()).add(field)

    @property
    def has_strays(self) -> bool:
        """Whether so few cells are text, among numbers or truth values, that they are slips."""
        strays, values = self.kinds[Kind.TEXT], max(self.kinds[Kind.NUMBER], self.kinds[Kind.BOOL])
        is_few = strays == 1 < values or 0 < strays <= min(_MOST_STRAYS, values // 50)
        return self.has_cells and is_few and not self.has_codes

    def _add_distinct(self, more: set[str] | None) -> None:
        if self.distinct is not None and more is not None:
            self.distinct |= more
        if more is None or len(self.distinct or ()) > self.most_distinct:
            self.distinct = None


def profile_columns(columns: dict[str, Column], rows: int, declared: dict[str, Feature]) -> Profile:
    """The profile of a table, which is that of a record."""
    fields = {
        name: _profile(column.values, column.notation, name, declared.get(name))
        for name, column in columns.items()
    }
    return Profile(present=rows, fields=fields)


def _profile(values: pa.Array, notation: Notation, name: str, declared: Feature) -> Profile:
    found = Profile(present=len(values) - values.null_count)
    if arrays.is_list(values.type) and (declared is None or types.is_sequence(declared)):
        items = values.flatten()
        found.kinds[Kind.LIST] = found.present
        found.item_count = len(items)
        found.items = _profile(items, notation, name, getattr(declared, "feature", None))
    elif pa.types.is_struct(values.type) and (declared is None or types.is_record(declared)):
        found.kinds[Kind.RECORD] = found.present
        found.fields = {
            key: _profile(field, notation, key, None if declared is None else declared[key])
            for key, field in arrays.fields_of(values).items()
        }
    elif declared is None:
        _add_scalars(found, values, notation)
        if name.lower() in _LABEL_COLUMNS and not arrays.is_bytes(values.type):
            _add_distinct(found, values, MAX_INFERRED_CLASSES)
    elif types.is_label(declared) and declared.num_classes is None:
        _add_distinct(found, values, MAX_DECLARED_CLASSES)
    return found


def _add_distinct(found: Profile, values: pa.Array, most: int) -> None:
    distinct = pc.unique(values).drop_null()
    found.most_distinct = most
    found.distinct = set(distinct.cast(arrays.TEXT).to_pylist()) if len(distinct) <= most else None


def _add_scalars(found: Profile, values: pa.Array, notation: Notation) -> None:
    if notation is Notation.CELL:
        _add_cells(found, values)
    elif pa.types.is_boolean(values.type):
        found.kinds[Kind.BOOL] = found.present
    elif arrays.is_text(values.type):
        found.kinds[Kind.TEXT] = found.present
    elif arrays.is_bytes(values.type):
        found.kinds[Kind.BYTES] = found.present
    elif not pa.types.is_null(values.type):
        _add_numbers(found, values, written=notation is Notation.DECIMAL)


def _add_cells(found: Profile, texts: pa.Array) -> None:
    found.has_cells = True
    # More text than a slip could explain settles the matter, and usually comes early.
    if (cells.classify(texts[:64]) >= Cell.CODE).sum() > _MOST_STRAYS:
        found.kinds[Kind.TEXT] = found.present
        return
    kinds = cells.classify(texts)
    counts = np.bincount(kinds, minlength=len(Cell)).tolist()
    found.gaps = counts[Cell.BLANK] + counts[Cell.GAP] - texts.null_count
    found.kinds += collections.Counter(
        {Kind.BOOL: counts[Cell.BOOL], Kind.TEXT: counts[Cell.CODE] + counts[Cell.TEXT]}
    )
    found.gap_words, found.has_codes = counts[Cell.GAP], counts[Cell.CODE] > 0
    if found.kinds[Kind.TEXT]:
        found.kinds[Kind.NUMBER] += sum(counts[Cell.INTEGER : Cell.DECIMAL + 1])
        return
    for kind, type_ in [
        (Cell.INTEGER, pa.int64()),
        (Cell.UNSIGNED, pa.uint64()),
        (Cell.DECIMAL, pa.float64()),
    ]:
        if counts[kind]:
            _add_numbers(found, cells.parse(texts, among(kinds, kind), type_), written=True)


def _add_numbers(found: Profile, array: pa.Array, written: bool) -> None:
    values = arrays.to_numpy(array.drop_null())
    found.kinds[Kind.NUMBER] += len(values)
    found.dtypes.add(values.dtype)
    if values.dtype.kind != "f":
        found.low = min(found.low, int(values.min(initial=0)))
        found.high = max(found.high, int(values.max(initial=0)))
        if max(-found.low, found.high) <= 2**24:
            return
    found.needs_float64 = found.needs_float64 or not fits_float32(values, is_decimal=written)
