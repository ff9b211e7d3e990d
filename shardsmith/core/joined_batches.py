"""Joins the batches of small files, so that later stages pay for one batch and not for each."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from shardsmith.core.arrays import count_fields, single_array
from shardsmith.core.batch import Batch, Column, Origin

# Joining fills each file's missing keys with nulls, which must not outgrow the values.
MAX_WIDENING = 4


def join_batches(batches: Sequence[Batch]) -> Iterator[tuple[Batch, slice]]:
    """Yields the rows of each stretch of batches whose columns agree, and where it lies."""
    if len(batches) == 1:
        yield batches[0], slice(1)
        return
    tables = [_as_table(batch) for batch in batches]
    start = 0
    while start < len(batches):
        stretch = slice(start, _end_of_stretch(batches, tables, start))
        yield _join(batches[stretch], tables[stretch]), stretch
        start = stretch.stop


def _as_table(batch: Batch) -> pa.Table:
    values = [column.values for column in batch.columns.values()]
    return pa.Table.from_arrays(values, list(batch.columns))


def _end_of_stretch(batches: Sequence[Batch], tables: Sequence[pa.Table], start: int) -> int:
    """Returns the position of the first batch that cannot join those from `start` on."""
    schema = tables[start].schema
    fewest_fields = count_fields(pa.struct(schema))
    notations = {name: column.notation for name, column in batches[start].columns.items()}
    for position in range(start + 1, len(batches)):
        batch, other = batches[position], tables[position].schema
        if batch.origin.later_files or batches[start].origin.later_files:
            return position  # One of them joins several files already.
        if batch.origin.unit != batches[start].origin.unit or any(
            notations.setdefault(name, column.notation) is not column.notation
            for name, column in batch.columns.items()
        ):
            return position
        if other != schema:
            try:
                schema = pa.unify_schemas([schema, other])  # Only nulls change their type.
            except pa.ArrowException:
                return position
            fewest_fields = min(fewest_fields, count_fields(pa.struct(other)))
            if count_fields(pa.struct(schema)) > MAX_WIDENING * fewest_fields:
                return position
    return len(batches)


def _join(batches: Sequence[Batch], tables: Sequence[pa.Table]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    table = pa.concat_tables(tables, promote_options="default")
    notations = {name: each.notation for batch in batches for name, each in batch.columns.items()}
    return Batch(
        columns={name: Column(single_array(table[name]), notations[name]) for name in notations},
        length=sum(batch.length for batch in batches),
        origin=Origin.joining([batch.origin for batch in batches]),
    )
