"""Opens the cells of columns that are declared as lists, by `list_separator` or as literals."""

import dataclasses
import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, WrappedPiece
from shardsmith.core.names import with_resolved_keys
from shardsmith.schema import json_values, types
from shardsmith.schema.literals import NoLiteral, parse_literal
from shardsmith.schema.misfits import Converted, reject_misfits
from shardsmith.schema.missing import NaValues, blank_column, markers_by_column
from shardsmith.schema.scalars import to_scalars
from shardsmith.schema.types import Feature

_MAY_BE_LITERAL = r"(?s)^\s*(\[.*\]|\(.*\)|\{.*\})\s*$"
_BRACKETS_KEPT = (
    "this is cut like any other cell, so its brackets stay in its first and last items. "
    "Remove the brackets, or put the items in quotes."
)


@dataclasses.dataclass(frozen=True)
class ListCellsPiece(WrappedPiece):
    """A piece whose cells are opened into lists, in which `na_values` marks missing items."""

    declared: dict[str, Feature]
    separator: str | None
    na_values: NaValues

    def read(self) -> Batch:
        batch = self.piece.read()
        markers = markers_by_column(self.na_values, batch.columns)
        for name, feature in with_resolved_keys(self.declared, batch.columns).items():
            if name in batch.columns and types.is_nested(feature):
                batch = self._open_column(batch, name, feature, markers.get(name, ()))
        return batch

    def _open_column(
        self, batch: Batch, name: str, feature: Feature, markers: Sequence[str]
    ) -> Batch:
        column = batch.columns[name]
        if pa.types.is_nested(column.values.type):
            return batch
        if self.separator and types.is_flat_list(feature):
            lists, misfits = cut_cells(column, feature, self.separator)
            row = _first_with_brackets_kept(lists) if _holds_labels(feature) else None
            if row is not None:
                batch = batch.warn(row, _BRACKETS_KEPT, name)
        elif markers and arrays.is_text(column.values.type):
            lists, misfits = json_values.parse_as_declared(column.values, feature)
        else:
            return batch
        opened = blank_column(Column(lists), markers) if markers else Column(lists)
        batch = dataclasses.replace(batch, columns={**batch.columns, name: opened})
        return reject_misfits(batch, {name: misfits})


def cut_cells(column: Column, feature: Feature, separator: str) -> Converted:
    """Cuts each cell into a list of texts. One that is written as a list is read as that."""
    texts, misfits = _as_texts(column)
    lists = _cut(texts, separator)
    is_literal = _find_literals(texts)
    if not is_literal.any():
        return Converted(lists, misfits)
    parsed = json_values.parse_as_declared(pc.if_else(is_literal, texts, None), feature)
    return Converted(pc.if_else(is_literal, parsed.values, lists), misfits | parsed.misfits)


def _as_texts(column: Column) -> Converted:
    """Returns values as text. Where every cell has one item, a source may hold numbers."""
    values = column.values
    if column.notation is Notation.JSON:
        values = pa.array(map(_as_cell, values.to_pylist()), arrays.TEXT)
    elif pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    return to_scalars(values, arrays.TEXT, loose=True)


def _as_cell(json_text: str) -> str | None:
    """Returns the content of a JSON string, and any other value as it was written."""
    value = json.loads(json_text)
    return value if value is None or isinstance(value, str) else json_text


def _cut(texts: pa.Array, separator: str) -> pa.Array:
    """Cuts texts into items with no outer spaces. A blank text has no items."""
    trimmed = pc.ascii_trim_whitespace(texts)
    filled = pc.if_else(pc.equal(trimmed, ""), None, trimmed)
    if separator == " ":
        lists = pc.ascii_split_whitespace(filled)
    else:
        lists = pc.split_pattern(pc.if_else(filled.is_null(), None, texts), separator)
    offsets, items = arrays.unnest(lists)
    return arrays.nest(offsets, pc.ascii_trim_whitespace(items), arrays.null_mask(texts))


def _find_literals(texts: pa.Array) -> np.ndarray:
    """Returns a mask of the texts that are written as lists or records."""
    is_enclosed = pc.match_substring_regex(texts, _MAY_BE_LITERAL).fill_null(False)
    is_literal = np.array(is_enclosed)
    is_literal[is_literal.copy()] = list(map(_is_literal, texts.filter(is_enclosed).to_pylist()))
    return is_literal


def _is_literal(text: str) -> bool:
    try:
        parse_literal(text)
    except (ValueError, RecursionError) as error:
        return not isinstance(error, NoLiteral)  # Parsing it again will name the fault.
    return True


def _holds_labels(feature: Feature) -> bool:
    return types.is_sequence(feature) and types.is_label(feature.feature)


def _first_with_brackets_kept(lists: pa.Array) -> int | None:
    """Returns the first list with an item that opens a bracket and does not close it."""
    offsets, items = arrays.unnest(lists)
    item = pc.index(pc.match_substring_regex(items, r"^[\[{][^\]}]*$"), True).as_py()
    return None if item < 0 else int(np.searchsorted(offsets, item, side="right")) - 1
