"""Says where and how TFDS stores each feature in a tf.Example, for the encoder and the decoders.

A tf.Example maps keys to flat lists of bytes, floats or integers. TFDS lays features out so:

- A record has no key of its own. The keys of its fields are paths, such as `objects/bbox`.
- A tensor is its flat values. If its encoding is "bytes", it is one string of raw values instead.
- A raw tensor with several unknown sizes has two keys, `<key>/value` and `<key>/shape`.
- A sequence is the values of its items, end to end.
- Nested sequences keep their values in `<key>/ragged_flat_values`. The lengths of the inner
  sequences are in `<key>/ragged_row_lengths_0`, `_1` and so on, from the outside in.

This module does not import TensorFlow, so that a decoder can do without it.
"""

import dataclasses
import enum
from typing import TypeAlias

import numpy as np

from shardsmith import upstream
from shardsmith.schema import types
from shardsmith.schema.types import Feature, Shape, features


class ListKind(enum.IntEnum):
    """The three kinds of list, numbered as the fields of `tf.train.Feature` are."""

    BYTES = 1
    FLOAT = 2  # These are always float32.
    INT64 = 3


def list_kind(dtype: np.dtype) -> ListKind:
    """Returns the kind of list that holds values of a dtype."""
    if dtype.kind in "OSU":
        return ListKind.BYTES
    if dtype.kind in "biu":
        return ListKind.INT64
    return ListKind.FLOAT


@dataclasses.dataclass(frozen=True)
class StoredList:
    """A list of values, with the row lengths that nested sequences add to it.

    Attributes:
        path: What its keys begin with.
        kind: The kind of list that holds the values. Row lengths are always integers.
        depth: How many sequences lie around it.
    """

    path: str
    kind: ListKind
    depth: int

    @property
    def is_ragged(self) -> bool:
        """Whether it lies in nested sequences, and so has row lengths."""
        return self.depth > 1

    @property
    def key(self) -> str:
        """The key of the values."""
        return f"{self.path}/ragged_flat_values" if self.is_ragged else self.path

    @property
    def row_length_keys(self) -> list[str]:
        """The key of the lengths of each sequence but the outermost, from the outside in."""
        return [f"{self.path}/ragged_row_lengths_{level}" for level in range(self.depth - 1)]


@dataclasses.dataclass(frozen=True)
class LeafLayout:
    """How one tensor, label, text or image is stored.

    Attributes:
        path: The names that lead to the feature, with slashes between them.
        sequence_lengths: The length of each sequence around it, or None where that varies.
        shape: The shape of one value.
        dtype: The type of its elements.
        is_raw: Whether each value is one string, of its elements' little-endian bytes.
        is_image: Whether each value is an image file, which a decoder has yet to decode.
    """

    path: str
    sequence_lengths: Shape
    shape: Shape
    dtype: np.dtype
    is_raw: bool = False
    is_image: bool = False

    @property
    def values(self) -> StoredList:
        """The list of its values."""
        path = f"{self.path}/value" if self.shapes else self.path
        kind = ListKind.BYTES if self.is_raw else list_kind(self.dtype)
        return StoredList(path, kind, len(self.sequence_lengths))

    @property
    def shapes(self) -> StoredList | None:
        """The list of each value's shape, if the number of its bytes does not tell that."""
        if self.is_raw and self.shape.count(None) > 1:
            return StoredList(f"{self.path}/shape", ListKind.INT64, len(self.sequence_lengths))
        return None

    @property
    def full_shape(self) -> Shape:
        """The shape of the feature in one example, with the sequences around it."""
        return (*self.sequence_lengths, *self.shape)

    @property
    def stored_shape(self) -> Shape:
        """The shape that the items of `values` form in one example."""
        return self.sequence_lengths if self.is_raw else self.full_shape


# Records are dicts. None stands for a feature that only TFDS knows how to store.
Layout: TypeAlias = "LeafLayout | dict[str, Layout] | None"


def layout_of(feature: Feature, path: str = "", sequence_lengths: Shape = ()) -> Layout:
    """Returns the layout of each leaf of a feature, nested in dicts as its records are.

    Args:
        feature: A dataset's features, or a part of them.
        path: The path of that part.
        sequence_lengths: The lengths of the sequences around that part.
    """
    if types.is_record(feature):
        prefix = f"{path}/" if path else ""
        return {
            name: layout_of(field, prefix + name, sequence_lengths)
            for name, field in feature.items()
        }
    if types.is_sequence(feature):
        length = upstream.sequence_length(feature)
        return layout_of(feature.feature, path, (*sequence_lengths, length))
    if type(feature) is features.Image:
        return LeafLayout(path, sequence_lengths, (), np.dtype(object), is_image=True)
    if not _is_stored_plainly(feature):
        return None
    is_raw = upstream.tensor_encoding(feature) == "bytes"
    dtype = np.dtype(feature.np_dtype)
    return LeafLayout(path, sequence_lengths, tuple(feature.shape), dtype, is_raw)


def _is_stored_plainly(feature: Feature) -> bool:
    """Tells whether a feature's elements are stored as they are. A subclass may change them."""
    if types.is_raw_audio(feature):
        return True
    plain_classes = (
        features.Tensor,
        features.Scalar,
        features.ClassLabel,
        features.BBoxFeature,
        features.Text,
    )
    if type(feature) not in plain_classes or upstream.is_optional(feature):
        return False
    return upstream.tensor_encoding(feature) != "zlib"
