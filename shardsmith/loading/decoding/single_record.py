"""Decodes one small record with protobuf, where `Decoder` would spend longer on setting up."""

from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from google.protobuf.message import DecodeError
from tensorflow_datasets.proto import tf_example_pb2

from shardsmith.core.structure import Place, leaves
from shardsmith.schema.example_layout import LeafLayout, ListKind, layout_of

_FIELDS = {ListKind.BYTES: "bytes_list", ListKind.FLOAT: "float_list", ListKind.INT64: "int64_list"}


class SingleDecoder:
    """Decodes features that are each one flat list, and leaves all that is unusual to `Decoder`."""

    def __init__(self, features: tfds.features.FeaturesDict) -> None:
        layouts = leaves(layout_of(features))
        self._lists = []
        if all(map(_is_flat_list, layouts.values())):
            for place, layout in layouts.items():
                kind = layout.values.kind
                dtype = np.dtype(object) if kind is ListKind.BYTES else layout.dtype
                shape = [-1 if size is None else size for size in layout.full_shape]
                self._lists.append((place, layout.path, _FIELDS[kind], dtype, shape))

    def decode(self, record: np.ndarray) -> dict[Place, Any] | None:
        """Returns a record's values by their places, or None if `Decoder` has to read it."""
        if not self._lists:
            return None
        values = {}
        try:
            stored = tf_example_pb2.Example.FromString(record.tobytes()).features.feature
            for place, key, field, dtype, shape in self._lists:
                feature = stored[key]
                if not feature.HasField(field):
                    return None
                array = np.array(getattr(feature, field).value[:], dtype).reshape(shape)
                values[place] = array if shape else array.item()
        except (DecodeError, OverflowError, ValueError):
            return None
        return values


def _is_flat_list(layout: LeafLayout | None) -> bool:
    if layout is None or layout.is_raw or layout.is_image:
        return False
    return not layout.values.is_ragged and layout.full_shape.count(None) <= 1
