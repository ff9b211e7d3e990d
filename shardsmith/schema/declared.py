"""Reads the types that the user declares in `features`, `class_names` and `label_columns`."""

import re
from collections.abc import Mapping

import numpy as np

from shardsmith.core.names import with_resolved_keys
from shardsmith.errors import DataError, suggestion
from shardsmith.options import Options
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.classes import listed_classes
from shardsmith.schema.types import (
    Feature,
    Shape,
    bytes_feature,
    features,
    is_flat_list,
    is_label,
    is_record,
    is_sequence,
    is_tensor,
    json_feature,
    number_feature,
)
from shardsmith.upstream import sequence_length, tensor_encoding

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


def declared_features(options: Options) -> dict[str, Feature]:
    """Returns the features that the options declare, by column.

    A column that only `class_names` names is a label. A label with no classes gets them later,
    from the data.
    """
    gathered = dict(options.label_columns or {})
    specs = dict.fromkeys(gathered, "multi_hot")
    specs |= with_resolved_keys(options.features or {}, gathered)
    class_lists = gathered | with_resolved_keys(options.class_names or {}, gathered)
    declared = {}
    for column in dict.fromkeys([*specs, *class_lists]):
        class_list = class_lists.get(column)
        try:
            classes = None if class_list is None else listed_classes(class_list)
            declared[column] = _to_feature(specs.get(column, "label"), classes)
            check_loadable(declared[column])
            if column in gathered:
                _check_holds_classes(declared[column])
        except (ValueError, TypeError, NotImplementedError) as error:
            raise DataError(f"The type of column {column!r}: {error}") from None
    if options.list_separator and not any(map(is_flat_list, declared.values())):
        raise DataError(
            "list_separator cuts the columns that are declared as lists, and none is. "
            "Declare one in features, as in labels=list[label]."
        )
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
        "json": json_feature(),
        "label": features.ClassLabel(names=classes),
        "multi_hot": multi_hot.marked_list(classes),
    }
    if name in other_types and not shape:
        return other_types[name]
    hint = suggestion(spec, [*other_types, *_NUMBER_TYPES, "list[text]"])
    raise ValueError(f"{spec!r} is not a type. {hint}")


def _check_holds_classes(feature: Feature) -> None:
    if not is_label(feature.feature if is_sequence(feature) else feature):
        raise ValueError("label_columns makes it, so it must be multi_hot, list[label] or label.")


def check_loadable(feature: Feature, is_in_sequence: bool = False) -> None:
    """Raises `ValueError` for a feature that TFDS would write, but could not read back."""
    if is_sequence(feature):
        check_loadable(feature.feature, is_in_sequence=True)
    elif is_record(feature):
        for field in feature.values():
            check_loadable(field, is_in_sequence)
    elif is_in_sequence and is_tensor(feature) and None in feature.shape:
        raise ValueError("a tensor in a list needs a fixed shape. Use list[list[...]] instead.")
