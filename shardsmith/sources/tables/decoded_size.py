"""Measures the memory that the rows of a typed table take once they are decoded.

Arrow's own `nbytes` counts a dictionary once, however often its values occur, and counts all of it
for any slice. It does likewise with the buffers behind views.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays

_OFFSET_BYTES = 8
_INTEGERS_PER_VIEW = 4  # The first is the length of its string.


def decoded_size(table: pa.Table) -> int:
    """Returns about how many bytes a table's values take, without decoding them."""
    return sum(_size(chunk) for column in table.columns for chunk in column.chunks)


def _size(values: pa.Array) -> int:
    type_ = values.type
    if pa.types.is_primitive(type_) or not len(values):
        return values.nbytes
    if isinstance(type_, pa.BaseExtensionType):
        return _size(values.storage)
    if pa.types.is_struct(type_):
        return sum(map(_size, values.flatten()))
    if pa.types.is_map(type_):
        values = values.cast(pa.list_(pa.struct([type_.key_field, type_.item_field])))
    if hasattr(values, "value_lengths"):  # Any kind of list.
        return _OFFSET_BYTES * len(values) + _size(values.flatten())
    if pa.types.is_run_end_encoded(type_):
        return len(values) * _size(values.values) // len(values.values)
    if pa.types.is_dictionary(type_):
        lengths = _lengths(values.dictionary).take(values.indices)
    else:
        lengths = _lengths(values)
    return _OFFSET_BYTES * len(values) + (pc.sum(lengths).as_py() or 0)


def _lengths(values: pa.Array) -> pa.Array:
    """Returns the size of each scalar."""
    if arrays.is_text(values.type) or arrays.is_bytes(values.type):
        return pc.binary_length(values)
    if pa.types.is_string_view(values.type) or pa.types.is_binary_view(values.type):
        views = np.frombuffer(values.buffers()[1] or b"", np.int32)
        return pa.array(views[::_INTEGERS_PER_VIEW][values.offset :][: len(values)])
    return pa.repeat(values.nbytes // max(1, len(values)), len(values))
