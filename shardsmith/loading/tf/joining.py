"""Defines `shardsmith.join`, which adds the columns of a table to a dataset as it is read."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
import tensorflow as tf

from shardsmith.core.structure import leaves, places_named
from shardsmith.core.tf_mapping import mapped
from shardsmith.errors import DataError
from shardsmith.loading.tf.lookup import Lookup, with_key_column


def join(
    dataset: tf.data.Dataset,
    frame: pd.DataFrame,
    on: str,
    *,
    key: str | None = None,
    id_pattern: str | None = None,
    default: Any = None,
) -> tf.data.Dataset:
    """Gives examples, or batches, the columns of a table, in place of features of those names.

    Args:
        dataset: The examples or batches, as dicts of features.
        frame: The table.
        on: The feature that holds the keys.
        key: The column that holds them. By default, it is the one named `on`.
        id_pattern: A regular expression whose first group is the key in a file name, for when
            `on` holds file names.
        default: What an unknown key gives, as for `Lookup`.

    Returns:
        The dataset, with a feature for each column but the key.

    Raises:
        DataError: If the table or the options do not fit the dataset.
    """
    if not isinstance(dataset.element_spec, Mapping):
        raise DataError("join needs dicts of features. Join first, and make tuples afterwards.")
    place = places_named(on, leaves(dataset.element_spec), "on")[0]
    key = key or on
    frame = with_key_column(frame, key)
    # An id cut from a file name is text, so integer keys are compared as digits: 007 matches 7.
    compares_digits = id_pattern is not None and key in frame and frame[key].dtype.kind in "iu"
    if compares_digits:
        frame = frame.astype({key: str})
    lookup = Lookup.from_frame(frame, key, default=default)

    def add_columns(example: dict[str, Any]) -> dict[str, Any]:
        keys = leaves(example)[place]
        if id_pattern is not None:
            keys = _extract_ids(keys, on, id_pattern)
        if compares_digits:
            keys = tf.strings.regex_replace(keys, r"^0+(\d)", r"\1")
        return example | lookup.gather_columns(keys, on)

    return mapped(dataset, add_columns)


def _extract_ids(file_names: tf.Tensor, feature: str, pattern: str) -> tf.Tensor:
    """Returns the pattern's first group in each name. Only a pattern with a / sees folders."""
    if file_names.dtype != tf.string:
        raise DataError(
            f"{feature!r} is {file_names.dtype.name}, so id_pattern cannot apply. Leave it out."
        )
    whole_name_pattern = f"^.*?(?:{pattern}).*$"
    try:
        with tf.init_scope():  # Tries it at once, since TensorFlow's syntax is not Python's.
            tf.strings.regex_replace("", whole_name_pattern, "")
        if not re.compile(pattern).groups:
            raise re.error("it has no group around the id")
    except (re.error, tf.errors.InvalidArgumentError) as error:
        raise DataError(f"id_pattern {pattern!r} cannot be used: {error}") from None
    if "/" not in pattern:
        file_names = tf.strings.regex_replace(file_names, "^.*/", "")
    return tf.strings.regex_replace(file_names, whole_name_pattern, r"\1")
