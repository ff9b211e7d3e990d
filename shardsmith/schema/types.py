"""The types that users declare, as TFDS features, and the Arrow types that hold their values."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith.core.arrays import BYTES, TEXT
from shardsmith.errors import DataError, short_repr, suggestion
from shardsmith.options import Options
from shardsmith.storage import paths
from shardsmith.upstream import is_mask, is_optional, sequence_length, tensor_encoding

Feature: TypeAlias = Any  # A tfds.features.FeatureConnector.
Shape: TypeAlias = tuple[int | None, ...]  # None stands for a size that varies.
features = tfds.features

_NUMBERS = [
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
]
_ALIASES = {"int": "int64", "float": "float32", "str": "text", "string": "text"}


def number_feature(dtype: Any, shape: tuple[int | None, ...] = ()) -> Feature:
    """TFDS rounds float64 to float32, and loses a second unknown size, unless they go as bytes."""
    as_bytes = np.dtype(dtype) == np.float64 or shape.count(None) > 1
    encoding = "bytes" if as_bytes else "none"
    return features.Tensor(shape=shape, dtype=np.dtype(dtype).type, encoding=encoding)


def bytes_feature() -> Feature:
    return features.Tensor(shape=(), dtype=np.object_)


def declared_features(options: Options) -> dict[str, Feature]:
    """What `features` and `class_names` say. A label without classes gets them from the data."""
    declared = {}
    for column in {**(options.features or {}), **(options.class_names or {})}:
        try:
            names = (options.class_names or {}).get(column)
            spec = (options.features or {}).get(column, "label")
            declared[column] = _feature(spec, None if names is None else _class_names(names))
            _check_loadable(declared[column])
        except (ValueError, TypeError, NotImplementedError) as error:
            raise DataError(f"The type of column {column!r}: {error}") from None
    return declared


def is_storable_name(name: str) -> bool:
    """TFDS keeps class names one to a line, and strips them when it loads."""
    return name == name.strip() and bool(name) and not re.search(r"[\r\n]", name)


def is_label(feature: Feature) -> bool:
    return type(feature) is features.ClassLabel


def is_sequence(feature: Feature) -> bool:
    return type(feature) is features.Sequence


def is_record(feature: Feature) -> bool:
    return type(feature) is features.FeaturesDict


def is_tensor(feature: Feature) -> bool:
    """Whether it is a scalar, text or a tensor, with no behaviour of a subclass's own."""
    if type(feature) is features.Text:
        return feature.encoder is None
    plain = (features.Tensor, features.Scalar, features.BBoxFeature)
    return type(feature) in plain and not is_optional(feature)


def is_number(feature: Feature) -> bool:
    return is_tensor(feature) and not feature.shape and np.dtype(feature.np_dtype).kind in "iuf"


def element_type(tensor: Feature) -> pa.DataType:
    if np.dtype(tensor.np_dtype).kind in "OSU":
        return TEXT if type(tensor) is features.Text else BYTES
    return pa.from_numpy_dtype(tensor.np_dtype)


def describe(feature: Feature) -> str:
    """A feature in the spelling of the `features` option."""
    if is_label(feature):
        count = feature.num_classes
        return "label" if count is None else f"label ({count:,} class{'' if count == 1 else 'es'})"
    if is_sequence(feature):
        return f"list[{describe(feature.feature)}]"
    if is_record(feature):
        return f"{{{', '.join(f'{name}: {describe(field)}' for name, field in feature.items())}}}"
    if type(feature) is features.Image:
        return f"{'mask' if is_mask(feature) else 'image'}[{_sizes(feature)}]"
    if not is_tensor(feature):
        return type(feature).__name__
    name = {TEXT: "text", BYTES: "bytes"}.get(
        element_type(feature), np.dtype(feature.np_dtype).name
    )
    return f"{name}[{_sizes(feature)}]" if feature.shape else name


def _sizes(feature: Feature) -> str:
    return ",".join("?" if size is None else str(size) for size in feature.shape)


def _feature(spec: Any, names: list[str] | None) -> Feature:
    if is_sequence(spec):
        return features.Sequence(_feature(spec.feature, names), sequence_length(spec), doc=spec.doc)
    if is_record(spec) or isinstance(spec, Mapping):
        return features.FeaturesDict({name: _feature(part, names) for name, part in spec.items()})
    if isinstance(spec, list) and len(spec) == 1:
        return features.Sequence(_feature(spec[0], names))
    if is_label(spec) and spec.num_classes is None:
        return features.ClassLabel(names=names, doc=spec.doc)
    if is_label(spec):
        _class_names(spec.names)
    elif is_tensor(spec) and spec.np_dtype == np.float64 and tensor_encoding(spec) == "none":
        return number_feature(np.float64, spec.shape)
    if isinstance(spec, features.FeatureConnector):
        return spec
    if not isinstance(spec, str):  # Python's, NumPy's or TensorFlow's name for a type.
        spec = getattr(spec, "name", None) or getattr(spec, "__name__", repr(spec)).rstrip("_")
    return _parse(spec.strip().lower(), names)


def _parse(spec: str, names: list[str] | None) -> Feature:
    if inner := re.fullmatch(r"list\[(.+)\]", spec):
        return features.Sequence(_parse(inner[1].strip(), names))
    tensor = re.fullmatch(r"(\w+)\[((?: *(?:\d+|\?) *,)* *(?:\d+|\?) *)\]", spec)
    name = tensor[1] if tensor else spec
    name = _ALIASES.get(name, name)
    if name in _NUMBERS:
        sizes = tensor[2].split(",") if tensor else []
        return number_feature(name, tuple(None if "?" in size else int(size) for size in sizes))
    simple = {
        "text": features.Text(),
        "bytes": bytes_feature(),
        "label": features.ClassLabel(names=names),
    }
    if name in simple and not tensor:
        return simple[name]
    raise ValueError(
        f"{spec!r} is not a type. {suggestion(spec, [*simple, *_NUMBERS, 'list[text]'])}"
    )


def _class_names(given: Sequence[object] | str | Path) -> list[str]:
    if isinstance(given, str | Path):
        path = paths.as_path(given)
        if not paths.exists(path) or paths.is_folder(path):
            raise ValueError(f"class_names takes a list or a file, and {given} is not a file.")
        text = paths.read_bytes(path).decode("utf-8-sig")
        is_json = path.name.lower().endswith(".json")
        given = json.loads(text) if is_json else [*filter(None, map(str.strip, text.split("\n")))]
    if isinstance(given, Mapping) or not len(given):
        raise ValueError("class_names must list the classes, in the order of their ids.")
    names = [str(name) for name in given]
    for name in names:
        if not is_storable_name(name):
            raise ValueError(
                f"TFDS cannot store the class name {short_repr(name)}: it is empty, "
                "or has outer spaces or a line break."
            )
    return names


def _check_loadable(feature: Feature, in_sequence: bool = False) -> None:
    if is_sequence(feature):
        _check_loadable(feature.feature, True)
    elif is_record(feature):
        for field in feature.values():
            _check_loadable(field, in_sequence)
    elif in_sequence and is_tensor(feature) and None in feature.shape:
        raise ValueError("a tensor in a list needs a fixed shape. Use list[list[...]] instead.")
