"""Restores what pandas keeps in the metadata of a table: its index, and its categoricals."""

import dataclasses
import json
from typing import Self

import numpy as np
import pyarrow as pa

_UNNAMED_INDEX_PREFIX = "__index_level_"


@dataclasses.dataclass(frozen=True)
class PandasMetadata:
    """What a Parquet file or an Arrow table says of the DataFrame that it was made from.

    Attributes:
        ranges: An index of evenly spaced integers, by its name. pandas stores no column for it.
        categoricals: The columns whose dictionaries are their categories, in order.
        warnings: Sentences about what could not be restored.
    """

    ranges: dict[str, range]
    categoricals: frozenset[str]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, schema: pa.Schema, row_count: int, file: str) -> Self:
        """Reads the metadata of a whole table, which messages call `file`."""
        try:
            metadata = json.loads((schema.metadata or {})[b"pandas"])
            ranges = {
                str(index["name"]): range(index["start"], index["stop"], index["step"])
                for index in metadata["index_columns"]
                if isinstance(index, dict) and index["name"] not in (None, *schema.names)
            }
            categoricals = frozenset(
                column.get("field_name", column["name"])
                for column in metadata["columns"]
                if column["pandas_type"] == "categorical"
            )
        except (KeyError, TypeError, ValueError):
            return cls({}, frozenset(), ())
        # Whatever filtered or partitioned the table left the range as it was.
        fitting = {name: ids for name, ids in ranges.items() if len(ids) == row_count}
        warnings = tuple(
            f"{file}: the index {name!r} is lost, since it was saved for another number of rows. "
            "Call reset_index() on the DataFrame before you save or convert it."
            for name in ranges.keys() - fitting.keys()
        )
        return cls(fitting, categoricals, warnings)

    def restore(self, rows: pa.Table, first: int = 0) -> pa.Table:
        """Returns the rows from position `first` on, with the columns that the frame had."""
        rows = rows.select([i for i, field in enumerate(rows.schema) if not _numbers_rows(field)])
        for position, name in enumerate(rows.column_names):
            if name in self.categoricals:
                rows = rows.set_column(position, name, with_ordered_categories(rows[position]))
        for name, ids in self.ranges.items():
            values = pa.array(ids.start + ids.step * np.arange(first, first + rows.num_rows))
            rows = rows.add_column(0, name, values)
        return rows


def with_ordered_categories(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Marks the order of a categorical's dictionary as meant. That of any other is an accident."""
    if not pa.types.is_dictionary(values.type) or values.type.ordered:
        return values
    return values.cast(pa.dictionary(values.type.index_type, values.type.value_type, ordered=True))


def _numbers_rows(field: pa.Field) -> bool:
    """Tells whether a column is an index of pandas that only numbers the rows."""
    return field.name.startswith(_UNNAMED_INDEX_PREFIX) and pa.types.is_integer(field.type)
