"""Tells the kinds of TFDS feature apart, and reads and writes the `features` option's types."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith.core.arrays import BYTES, TEXT
from shardsmith.errors import DataError, suggestion
from shardsmith.options import Options
from shardsmith.schema.labels.classes import is_storable_name as is_storable_name
from shardsmith.schema.labels.classes import listed_classes
from shardsmith.upstream import is_mask, is_optional, sequence_length, tensor_encoding

Feature: TypeAlias = Any  # A tfds.features.FeatureConnector.
Shape: TypeAlias = tuple[int | None, ...]  # None stands for a size that varies.
features = tfds.features

_NUMBER_TYPES = [
    "bool",
    *["int8", "int16", "int32", "int64"],
    *["uint8", "uint16", "uint32", "uint64"],
    *["float16", "float32", "float64"],
]
_ALIASES = {"int": "int64", "float": "float32", "str": "text", "string": "text"}
_SIZE = r" *(?:\d+|\?) *"
_TENSOR_TYPE = re.compile(rf"(?P<element>\w+)\[(?P<sizes>(?:{_SIZE},)*{_SIZE})\]")  # int8[?,3]
_LIST_TYPE = re.compile(r"list\[(?P<items>.+)\]")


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


def is_number(feature: Feature) -> bool:
    """Tells whether a feature is a single integer or float."""
    return is_tensor(feature) and not feature.shape and np.dtype(feature.np_dtype).kind in "iuf"


def element_type(tensor: Feature) -> pa.DataType:
    """Returns the Arrow type that holds the elements of a tensor."""
    if np.dtype(tensor.np_dtype).kind in "OSU":
        return TEXT if type(tensor) is features.Text else BYTES
    return pa.from_numpy_dtype(tensor.np_dtype)


def describe(feature: Feature) -> str:
    """Returns a feature's type as the `features` option spells it, for people to read."""
    if is_label(feature):
        return _describe_label(feature.num_classes)
    if is_sequence(feature):
        return f"list[{describe(feature.feature)}]"
    if is_record(feature):
        fields = [f"{name}: {describe(field)}" for name, field in feature.items()]
        return "{" + ", ".join(fields) + "}"
    if type(feature) is features.Image:
        name = "mask" if is_mask(feature) else "image"
        return name + _describe_shape(feature.shape)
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


def declared_features(options: Options) -> dict[str, Feature]:
    """Returns the features that the options `features` and `class_names` declare, by column.

    A column that only `class_names` names is a label. A label with no classes gets them later,
    from the data.
    """
    specs = options.features or {}
    class_lists = options.class_names or {}
    declared = {}
    for column in dict.fromkeys([*specs, *class_lists]):
        class_list = class_lists.get(column)
        try:
            classes = None if class_list is None else listed_classes(class_list)
            declared[column] = _to_feature(specs.get(column, "label"), classes)
            _check_loadable(declared[column])
        except (ValueError, TypeError, NotImplementedError) as error:
            raise DataError(f"The type of column {column!r}: {error}") from None
    return declared


def _to_feature(spec: object, classes: list[str] | None) -> Feature:
    """Returns the feature for a type in any form that users may give. Its labels get `classes`."""
    if isinstance(spec, features.FeatureConnector):
        return _complete_feature(spec, classes)
    if isinstance(spec, Mapping):
        return _to_record(spec, classes)
    if isinstance(spec, list) and len(spec) == 1:
        return features.Sequence(_to_feature(spec[0], classes))
    return _parse_type(_type_name(spec).strip().lower(), classes)


def _to_record(specs: Mapping[str, object], classes: list[str] | None) -> Feature:
    return features.FeaturesDict({name: _to_feature(spec, classes) for name, spec in specs.items()})


def _complete_feature(feature: Feature, classes: list[str] | None) -> Feature:
    """Returns a TFDS feature with classes for its labels, and with its float64 kept exact."""
    if is_sequence(feature):
        items = _complete_feature(feature.feature, classes)
        return features.Sequence(items, sequence_length(feature), doc=feature.doc)
    if is_record(feature):
        return _to_record(feature, classes)
    if is_label(feature):
        if feature.num_classes is None:
            return features.ClassLabel(names=classes, doc=feature.doc)
        listed_classes(feature.names)  # This refuses names that TFDS would lose.
        return feature
    if is_tensor(feature) and feature.np_dtype == np.float64 and tensor_encoding(feature) == "none":
        return number_feature(np.float64, feature.shape)
    return feature


def _type_name(spec: object) -> str:
    """Returns the name of a type of Python, NumPy, pandas or TensorFlow. They share no base."""
    if isinstance(spec, str):
        return spec
    dtype_name = getattr(spec, "name", None)
    if dtype_name:
        return dtype_name
    return getattr(spec, "__name__", repr(spec)).rstrip("_")  # As in `np.str_`.


def _parse_type(spec: str, classes: list[str] | None) -> Feature:
    """Returns the feature for a type such as `text`, `float32[?,3]` or `list[label]`."""
    if list_match := _LIST_TYPE.fullmatch(spec):
        return features.Sequence(_parse_type(list_match["items"].strip(), classes))
    name = spec
    shape: Shape = ()
    if tensor_match := _TENSOR_TYPE.fullmatch(spec):
        name = tensor_match["element"]
        sizes = tensor_match["sizes"].split(",")
        shape = tuple(None if "?" in size else int(size) for size in sizes)
    name = _ALIASES.get(name, name)
    if name in _NUMBER_TYPES:
        return number_feature(name, shape)
    other_types = {
        "text": features.Text(),
        "bytes": bytes_feature(),
        "label": features.ClassLabel(names=classes),
    }
    if name in other_types and not shape:
        return other_types[name]
    hint = suggestion(spec, [*other_types, *_NUMBER_TYPES, "list[text]"])
    raise ValueError(f"{spec!r} is not a type. {hint}")


def _check_loadable(feature: Feature, is_in_sequence: bool = False) -> None:
    """Raises `ValueError` for a feature that TFDS would write, but could not read back."""
    if is_sequence(feature):
        _check_loadable(feature.feature, is_in_sequence=True)
    elif is_record(feature):
        for field in feature.values():
            _check_loadable(field, is_in_sequence)
    elif is_in_sequence and is_tensor(feature) and None in feature.shape:
        raise ValueError("a tensor in a list needs a fixed shape. Use list[list[...]] instead.")
