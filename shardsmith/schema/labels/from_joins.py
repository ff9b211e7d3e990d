"""Decides which text columns of a joined table are labels: those of boxes, and of lookups."""

from collections.abc import Collection, Mapping

import pandas as pd

from shardsmith.schema import types
from shardsmith.schema.labels.classes import is_storable_name
from shardsmith.schema.types import Feature, features


def box_labels(
    columns: Mapping[str, Feature], texts: Mapping[str, pd.Series], declared: Collection[str]
) -> dict[str, Feature]:
    """Makes a label of the only text beside a box, since it says what is in the box.

    Args:
        columns: The features of the columns that go with each box.
        texts: The columns' values, as text.
        declared: The columns whose types the user set.

    Returns:
        The new feature by its column's name, or nothing.
    """
    text_columns = _text_columns(columns)
    if len(text_columns) != 1 or any(map(types.is_label, columns.values())):
        return {}
    (name,) = text_columns
    classes = _storable_classes(texts[name])
    if name in declared or not classes:
        return {}
    return {name: features.ClassLabel(names=classes)}


def lookup_labels(
    columns: Mapping[str, Feature],
    texts: Mapping[str, pd.Series],
    declared: Collection[str],
    key: str,
    were_asked_for: bool,
) -> dict[str, Feature]:
    """Chooses the labels among a lookup's columns.

    Text that was asked for by name is a label, and so is the first text where none is one.

    Args:
        columns: The features of the columns that the lookup adds.
        texts: The values of all its columns, as text.
        declared: The columns whose types the user set.
        key: The name of its key column.
        were_asked_for: Whether the user named the columns.

    Returns:
        The label features, by the names of their columns.
    """
    names = [name for name, feature in columns.items() if types.is_label(feature)]
    if were_asked_for:
        names += _text_columns(columns)
    elif not names:
        names = _text_columns(columns)[:1]

    labels = {}
    for name in names:
        classes = _storable_classes(texts[name])
        if name in declared or not classes:
            continue
        if _are_class_ids(texts[key], len(classes)):
            by_id = texts[name].iloc[texts[key].astype(int).argsort()]
            labels[name] = features.ClassLabel(names=by_id.tolist())
        elif types.is_label(columns[name]):
            labels[name] = columns[name]
        else:
            labels[name] = features.ClassLabel(names=classes)
    return labels


def _are_class_ids(keys: pd.Series, class_count: int) -> bool:
    """Tells whether keys number the classes from 0 already, so that the label can keep them."""
    if len(keys) != class_count:
        return False
    return set(keys.tolist()) == {str(class_id) for class_id in range(class_count)}


def _text_columns(columns: Mapping[str, Feature]) -> list[str]:
    return [name for name, feature in columns.items() if types.describe(feature) == "text"]


def _storable_classes(texts: pd.Series) -> list[str]:
    """Returns the distinct values in order, or none if TFDS cannot store them as classes."""
    classes = sorted(set(texts.dropna()) - {""})
    return classes if all(map(is_storable_name, classes)) else []
