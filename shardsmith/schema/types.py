"""Makes TFDS features, tells their kinds apart, and describes them."""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith.core.arrays import BYTES, TEXT
from shardsmith.upstream import is_mask, is_optional, make_audio_without_tensorflow

Feature: TypeAlias = Any  # A tfds.features.FeatureConnector.
Shape: TypeAlias = tuple[int | None, ...]  # None stands for a size that varies.
features = tfds.features
make_audio_without_tensorflow()

MULTI_HOT = "0 or 1 for each class"  # As the `value_range` of a feature's doc, this marks it.
_RAW_SAMPLES = "samples at full scale"  # And this marks audio that is encoded from its raw bytes.
JSON_TEXT = "a JSON value"  # And this marks text that holds any value.


def number_feature(dtype: npt.DTypeLike, shape: Shape = ()) -> Feature:
    """Returns the feature that stores numbers, or tensors of them, with nothing lost."""
    dtype = np.dtype(dtype)
    # TFDS rounds float64 to float32, and loses a second unknown size, unless they go as bytes.
    needs_bytes = dtype == np.float64 or shape.count(None) > 1
    encoding = "bytes" if needs_bytes else "none"
    return features.Tensor(shape=shape, dtype=dtype.type, encoding=encoding)


def bytes_feature() -> Feature:
    """Returns the feature that stores a string of bytes."""
    return features.Tensor(shape=(), dtype=np.object_)


def audio_feature(dtype: np.dtype, shape: Shape, sample_rate: int) -> Feature:
    """Returns the feature that stores samples as raw bytes, which TFDS reads with no decoder."""
    doc = features.Documentation(value_range=_RAW_SAMPLES)
    return features.Audio(
        shape=shape, dtype=dtype.type, sample_rate=sample_rate, encoding="bytes", doc=doc
    )


def json_feature() -> Feature:
    """Returns the feature that stores any value as JSON text."""
    return features.Text(doc=features.Documentation(value_range=JSON_TEXT))


# These test for exact classes, since a subclass may encode its values in a way of its own.


def is_label(feature: Feature) -> bool:
    """Tells whether a feature is a class label."""
    return type(feature) is features.ClassLabel


def is_sequence(feature: Feature) -> bool:
    """Tells whether a feature is a list of items."""
    return type(feature) is features.Sequence


def is_record(feature: Feature) -> bool:
    """Tells whether a feature is a record of named fields."""
    return type(feature) is features.FeaturesDict


def is_tensor(feature: Feature) -> bool:
    """Tells whether a feature is a plain scalar, text or tensor."""
    if type(feature) is features.Text:
        return feature.encoder is None
    plain_classes = (features.Tensor, features.Scalar, features.BBoxFeature)
    return type(feature) in plain_classes and not is_optional(feature)


def is_raw_audio(feature: Feature) -> bool:
    """Tells whether `audio_feature` made a feature."""
    return type(feature) is features.Audio and feature.doc.value_range == _RAW_SAMPLES


def is_number(feature: Feature) -> bool:
    """Tells whether a feature is a single integer or float."""
    return is_tensor(feature) and not feature.shape and np.dtype(feature.np_dtype).kind in "iuf"


def is_nested(feature: Feature) -> bool:
    """Tells whether a feature is a list, a record, or a tensor that has axes."""
    if is_tensor(feature):
        return len(feature.shape) > 0
    return is_sequence(feature) or is_record(feature)


def is_flat_list(feature: Feature) -> bool:
    """Tells whether a feature is a list of single values, or a tensor with one axis."""
    if is_sequence(feature):
        return not is_nested(feature.feature)
    return is_tensor(feature) and len(feature.shape) == 1


def is_multi_hot(feature: Feature) -> bool:
    """Tells whether a feature is a list of labels that is to be stored as a vector."""
    return is_sequence(feature) and feature.doc.value_range == MULTI_HOT


def is_json(feature: Feature) -> bool:
    """Tells whether a feature is text that holds a JSON value."""
    return type(feature) is features.Text and feature.doc.value_range == JSON_TEXT


def element_type(tensor: Feature) -> pa.DataType:
    """Returns the Arrow type that holds the elements of a tensor."""
    if np.dtype(tensor.np_dtype).kind in "OSU":
        return TEXT if type(tensor) is features.Text else BYTES
    return pa.from_numpy_dtype(tensor.np_dtype)


def describe(feature: Feature) -> str:
    """Returns a feature's type as the `features` option spells it, for people to read."""
    if is_label(feature):
        return _describe_label(feature.num_classes)
    if is_multi_hot(feature):
        return "multi_hot"
    if is_json(feature):
        return "json"
    if is_sequence(feature):
        return f"list[{describe(feature.feature)}]"
    if is_record(feature):
        fields = [f"{name}: {describe(field)}" for name, field in feature.items()]
        return "{" + ", ".join(fields) + "}"
    if type(feature) is features.Image:
        name = "mask" if is_mask(feature) else "image"
        return name + _describe_shape(feature.shape)
    if is_raw_audio(feature):
        samples = np.dtype(feature.np_dtype).name + _describe_shape(feature.shape)
        return f"audio ({samples} at {feature.sample_rate:,} Hz)"
    if is_tensor(feature):
        name = describe_element(element_type(feature))
        return name + _describe_shape(feature.shape) if feature.shape else name
    return type(feature).__name__


def describe_element(arrow_type: pa.DataType) -> str:
    """Returns the type of a single value as the `features` option spells it."""
    if arrow_type == TEXT:
        return "text"
    if arrow_type == BYTES:
        return "bytes"
    return np.dtype(arrow_type.to_pandas_dtype()).name


def _describe_label(class_count: int | None) -> str:
    if class_count is None:
        return "label"
    noun = "class" if class_count == 1 else "classes"
    return f"label ({class_count:,} {noun})"


def _describe_shape(shape: Shape) -> str:
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"[{','.join(sizes)}]"
