"""Moves between Arrow arrays and the flat NumPy buffers that compiled kernels work on."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
BYTES = pa.large_binary()


def new_bytes(size: int) -> np.ndarray:
    """Uninitialised bytes from Arrow's pool, which reuses pages where malloc faults in new ones."""
    return np.frombuffer(pa.allocate_buffer(int(size)), np.uint8)


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba would compile a kernel again for each mix of writable inputs."""
    view = array.view()
    view.flags.writeable = False
    return view


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def single_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def string_buffers(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and bytes of a text or binary array."""
    array = array.cast(BYTES)
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets or bytes(8), np.int64, len(array) + 1, array.offset * 8)
    return read_only(offsets), read_only(np.frombuffer(data or b"", np.uint8))


def memoryviews_of(array: pa.Array) -> list[memoryview]:
    """The values of a binary array, uncopied."""
    offsets, data = string_buffers(array)
    view = data.data
    return [view[start:stop] for start, stop in itertools.pairwise(offsets.tolist())]


def binary_array(offsets: np.ndarray, data: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, buffers)


def is_text(type_: pa.DataType) -> bool:
    return pa.types.is_string(type_) or pa.types.is_large_string(type_)


def is_bytes(type_: pa.DataType) -> bool:
    return pa.types.is_binary(type_) or pa.types.is_large_binary(type_)


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def unnest(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The offsets, from zero, and the items of a list array. A null list has no items."""
    return offsets_of(to_numpy(pc.list_value_length(lists).fill_null(0))), lists.flatten()


def nest(offsets: np.ndarray, items: pa.Array, nulls: pa.Array | None = None) -> pa.Array:
    return pa.LargeListArray.from_arrays(pa.array(offsets), items, mask=nulls)


def fields_of(records: pa.Array) -> dict[str, pa.Array]:
    """The children of a struct array, null wherever their record is."""
    return dict(zip(records.type.names, records.flatten(), strict=True))


def struct_array(fields: dict[str, pa.Array], nulls: pa.Array | None = None) -> pa.Array:
    return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=nulls)


def null_mask(array: pa.Array) -> pa.Array | None:
    return array.is_null() if array.null_count else None


def nested_lists(values: list[np.ndarray]) -> pa.Array:
    """Arrays of one rank as nested lists."""
    shapes = np.array([each.shape for each in values])
    nested = pa.array(np.concatenate([each.ravel() for each in values]))
    for axis in reversed(range(shapes.shape[1])):
        lengths = np.repeat(shapes[:, axis], shapes[:, :axis].prod(axis=1))
        nested = nest(offsets_of(lengths), nested)
    return nested
