"""Moves between Arrow arrays and the flat NumPy buffers that compiled kernels work on."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.tuning import tuning

# The types with 64-bit offsets, so that an array may pass 2 GB.
TEXT = pa.large_string()
BYTES = pa.large_binary()

_OFFSET_BYTES = 8


def new_bytes(size: int) -> np.ndarray:
    """Returns uninitialised bytes.

    They come from Arrow's pool, which reuses pages where malloc faults in new ones.
    """
    return np.frombuffer(pa.allocate_buffer(int(size)), np.uint8)


def read_only(array: np.ndarray) -> np.ndarray:
    """Returns a read-only view. Numba would compile a kernel again for each mix of writability."""
    view = array.view()
    view.flags.writeable = False
    return view


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Returns where items of these lengths start when laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def positions_in_runs(lengths: np.ndarray) -> np.ndarray:
    """Returns each item's position within its run, for runs of these lengths laid end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)


def stripes(values: np.ndarray) -> Iterator[slice]:
    """Cuts an array's rows into stripes, so that work on a large one needs no large copies."""
    height = max(1, len(values) * tuning.stripe_bytes // max(1, values.nbytes))
    return (slice(top, top + height) for top in range(0, len(values), height))


def single_array(column: pa.ChunkedArray) -> pa.Array:
    """Returns a column as one array, which is a copy only if there are several chunks."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(array: pa.Array) -> np.ndarray:
    """Returns an array's values, copied only if NumPy cannot view them."""
    return array.to_numpy(zero_copy_only=False)


def string_buffers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Returns the offsets and the bytes of a text or binary array, both read-only."""
    if array.type != TEXT:  # A cast costs more than all the rest, which a wide table would feel.
        array = array.cast(BYTES)
    _, offsets_buffer, data_buffer = array.buffers()
    # An array with nothing in it may lack either buffer.
    offsets = np.frombuffer(
        offsets_buffer or bytes(_OFFSET_BYTES),
        np.int64,
        count=len(array) + 1,
        offset=array.offset * _OFFSET_BYTES,
    )
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return read_only(offsets), read_only(data)


def memoryviews_of(array: pa.Array) -> list[memoryview]:
    """Returns the values of a binary array, without copying them."""
    offsets, data = string_buffers(array)
    view = data.data
    return [view[start:stop] for start, stop in itertools.pairwise(offsets.tolist())]


def binary_array(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    """Wraps offsets and bytes as a binary array with no nulls, without copying them."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, buffers)


def is_text(type_: pa.DataType) -> bool:
    return pa.types.is_string(type_) or pa.types.is_large_string(type_)


def is_bytes(type_: pa.DataType) -> bool:
    return pa.types.is_binary(type_) or pa.types.is_large_binary(type_)


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def count_fields(type_: pa.DataType) -> int:
    """Counts the fields of a type at every depth. The items of a list count as one."""
    return sum(1 + count_fields(type_.field(index).type) for index in range(type_.num_fields))


def unnest(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Returns the offsets, from zero, and the items of a list array. A null list has no items."""
    lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
    return offsets_of(lengths), lists.flatten()


def nest(offsets: np.ndarray, items: pa.Array, nulls: pa.Array | None = None) -> pa.Array:
    """Cuts items into lists at the offsets. `nulls` is true for each list that is null."""
    return pa.LargeListArray.from_arrays(pa.array(offsets), items, mask=nulls)


def rows_as_lists(values: np.ndarray) -> pa.Array:
    """Turns each row of an array into a list, or into nested lists if it has further axes."""
    nested = pa.array(values.ravel())
    for size in reversed(values.shape[1:]):
        nested = nest(np.arange(0, len(nested) + 1, size), nested)
    return nested


def fields_of(records: pa.Array) -> dict[str, pa.Array]:
    """Returns the children of a struct array, which are null wherever their record is."""
    return dict(zip(records.type.names, records.flatten(), strict=True))


def struct_array(fields: dict[str, pa.Array], nulls: pa.Array | None = None) -> pa.Array:
    """Joins named arrays into records. `nulls` is true for each record that is null."""
    return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=nulls)


def with_changed_field(
    lists: pa.Array, name: str, change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Returns lists of records, with one field of all the records passed through a function."""
    offsets, records = unnest(lists)
    fields = fields_of(records)
    records = struct_array(fields | {name: change(fields[name])}, null_mask(records))
    return nest(offsets, records, null_mask(lists))


def null_mask(array: pa.Array) -> pa.Array | None:
    """Returns where an array is null, as `nest` and `struct_array` take it: None for nowhere."""
    return array.is_null() if array.null_count else None


def nested_lists(values: list[np.ndarray], fixes_sizes: bool = False) -> pa.Array:
    """Turns NumPy arrays of one rank, and any shapes, into a row of nested lists each.

    With `fixes_sizes`, an axis of one size in all of them becomes lists of that fixed size. Those
    need no offsets, which for a last axis of channels are many times the size of the values.
    """
    shapes = np.array([value.shape for value in values])
    flat = [value.ravel() for value in values]
    nested = pa.array(np.concatenate(flat) if len(flat) > 1 else flat[0])
    for axis in reversed(range(shapes.shape[1])):
        sizes = shapes[:, axis]
        if fixes_sizes and sizes.min() == sizes.max() > 0:
            nested = pa.FixedSizeListArray.from_arrays(nested, int(sizes[0]))
        else:
            lists_in_each_value = shapes[:, :axis].prod(axis=1)
            nested = nest(offsets_of(np.repeat(sizes, lists_in_each_value)), nested)
    return nested
