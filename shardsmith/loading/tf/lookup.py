"""Defines `Lookup`, a mapping that runs inside a TensorFlow graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.core.filling import to_fill_value
from shardsmith.errors import DataError, list_some, short_repr, suggestion
from shardsmith.loading.tf.key_index import KeyIndex
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder
from shardsmith.storage.lookup_file import read_lookups

_UNKNOWN_KEYS_SHOWN = 8


class Lookup:
    """Maps text or integer keys to values, eagerly or inside a graph.

    Args:
        mapping: Maps each key to a value, or to a dict with a value for each column.
        default: What an unknown key gives: a value, or one for each column. Without it, an unknown
            key raises an error that names it.

    Raises:
        DataError: If the keys or values mix types, or the default does not fit them.
    """

    def __init__(self, mapping: Mapping[Any, Any], default: Any = None) -> None:
        keys = pd.Series(list(mapping.keys()), name="key")
        values = [value for _, value in mapping.items()]  # A pandas Series has no values().
        gives_dicts = bool(values) and isinstance(values[0], Mapping)
        frame = pd.DataFrame(values if gives_dicts else {"value": pd.Series(values)})
        self._initialise(keys, frame, default, gives_dicts)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        key: str,
        values: str | Sequence[str] | None = None,
        *,
        default: Any = None,
    ) -> Self:
        """Makes a lookup from the columns of a table.

        Args:
            frame: The table.
            key: The column, or the index, that holds the keys.
            values: The column that holds the values, or a list of columns for a lookup that gives
                dicts. By default, all columns but the key.
            default: What an unknown key gives, as for `Lookup`.

        Raises:
            DataError: If a column is missing or mixes types, or a key is there twice.
        """
        frame = with_key_column(frame, key)
        if values is None:
            other_columns = [name for name in frame if name != key]
            values = other_columns[0] if len(other_columns) == 1 else other_columns
        value_columns = [values] if isinstance(values, str) else list(values)
        for name in (key, *value_columns):
            if name not in frame:
                raise DataError(f"The table has no column {name!r}. {suggestion(name, frame)}")
        lookup = cls.__new__(cls)
        gives_dicts = not isinstance(values, str)
        lookup._initialise(frame[key], frame[value_columns], default, gives_dicts)
        return lookup

    @classmethod
    def from_dataset(
        cls,
        name: str | tfds.core.DatasetBuilder,
        key: str | None = None,
        values: str | Sequence[str] | None = None,
        *,
        data_dir: paths.Location | None = None,
        default: Any = None,
    ) -> Self:
        """Reads the mapping that a build stored beside its shards. Labels come as class ids.

        Args:
            name: The dataset's name, as for `tfds.load`, or its builder.
            key: The feature that holds the keys. It may be left out if only one has a mapping.
            values: The column or columns to give, as for `from_frame`.
            data_dir: The folder where TFDS keeps datasets.
            default: What an unknown key gives, as for `Lookup`.

        Raises:
            DataError: If the dataset is not there, or has no mapping for `key`.
        """
        builder = open_builder(name, data_dir)
        tables = read_lookups(paths.as_path(builder.data_dir))
        if not tables:
            raise DataError(
                f"{builder.name} has no stored lookup. Build it with a table of labels."
            )
        if key is None and len(tables) == 1:
            (key,) = tables
        if key not in tables:
            raise DataError(f"{builder.name} has lookups for {list_some(tables)}. Set key to one.")
        return cls.from_frame(pd.DataFrame(tables[key]), key, values, default=default)

    def __call__(self, keys: Any) -> Any:
        """Looks up keys.

        Args:
            keys: One key, a batch of keys, or ragged keys, as a tensor or as Python values.

        Returns:
            A tensor in the shape of `keys`, or a dict with one for each column.
        """
        if isinstance(keys, list):
            keys = tf.ragged.constant(keys)
        elif not isinstance(keys, tf.Tensor | tf.RaggedTensor):
            keys = tf.constant(keys)
        columns = self.gather_columns(keys, self._key_name)
        if self._gives_dicts:
            return columns
        return next(iter(columns.values()))

    def gather_columns(self, keys: tf.Tensor | tf.RaggedTensor, feature: str) -> dict[str, Any]:
        """Looks up keys, and returns a dict even if there is only one column.

        Args:
            keys: A tensor of any shape.
            feature: What errors call the keys.
        """
        if isinstance(keys, tf.RaggedTensor):
            flat_columns = self.gather_columns(keys.flat_values, feature)
            return {name: keys.with_flat_values(values) for name, values in flat_columns.items()}
        self._check_key_type(keys.dtype, feature)
        rows = self._index.rows_of(keys)
        checks = [] if self._has_default else [self._assert_known(keys, rows, feature)]
        with tf.control_dependencies(checks):
            return {name: tf.gather(column, rows) for name, column in self._columns.items()}

    def _initialise(
        self, keys: pd.Series, frame: pd.DataFrame, default: Any, gives_dicts: bool
    ) -> None:
        """Makes an index from keys to rows. Unknown keys lead to a last row of defaults."""
        if frame.size == 0:
            raise DataError("A lookup needs at least one key and one value.")
        key_array = _to_key_array(keys)
        if not isinstance(default, Mapping):
            defaults = dict.fromkeys(frame, default)
        elif default.keys() == set(frame):
            defaults = dict(default)
        else:
            raise DataError(
                f"default needs a value for each of {list_some(frame)}, and for no other."
            )

        self._key_name = str(keys.name)
        self._gives_dicts = gives_dicts
        self._has_default = default is not None
        with tf.init_scope():  # The tensors must outlive any graph that is being traced.
            self._index = KeyIndex(key_array)
            self._columns = {
                name: _column_with_default(series, defaults[name]) for name, series in frame.items()
            }

    def _check_key_type(self, dtype: tf.DType, feature: str) -> None:
        has_text_keys = self._index.dtype == tf.string
        fits = dtype == tf.string if has_text_keys else dtype.is_integer
        if not fits:
            key_kind = "text" if has_text_keys else "integers"
            raise DataError(
                f"{feature!r} is {dtype.name}, and the keys are {key_kind}. Convert one."
            )

    def _assert_known(self, keys: tf.Tensor, rows: tf.Tensor, feature: str) -> tf.Operation:
        """Returns an op that fails if any keys are unknown, and names them."""
        is_unknown = tf.reshape(rows == self._index.unknown_row, [-1])
        unknown_keys = tf.boolean_mask(tf.reshape(keys, [-1]), is_unknown)
        message = f"The lookup has no such {feature}. Add it, or give a default:"
        return tf.Assert(
            tf.size(unknown_keys) == 0, [message, unknown_keys], summarize=_UNKNOWN_KEYS_SHOWN
        )


def with_key_column(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """Returns a table in which the key is a column, even if it was the index."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"The table must be a pandas DataFrame, not {short_repr(frame)}.")
    if key not in frame and key in frame.index.names:
        return frame.reset_index()
    return frame


def _to_key_array(keys: pd.Series) -> np.ndarray:
    """Returns keys as text or as int64, and refuses other types and duplicates."""
    array = _to_array(keys)
    name = str(keys.name)
    if array.dtype.kind not in "iuO" or array.ndim > 1:
        raise DataError(f"The keys in {name!r} are {array.dtype}. Make them text or integers.")
    duplicates = keys[keys.duplicated()].unique().tolist()
    if duplicates:
        raise DataError(f"{name!r} has keys twice: {list_some(duplicates)}. Keep one of each.")
    return array if array.dtype == object else array.astype(np.int64)


def _column_with_default(series: pd.Series, default: Any) -> tf.Tensor:
    """Returns a column's values, followed by one more row that holds the default."""
    column = _to_array(series)
    default = to_fill_value(default, column.dtype, f"The default of {series.name!r}")
    return tf.constant(np.concatenate([column, np.full_like(column[:1], default)]))


def _to_array(series: pd.Series) -> np.ndarray:
    """Returns a column as an array of only text, or of only numbers."""
    values = series.tolist()
    if all(isinstance(value, str | bytes) for value in values):
        return np.array(values, object)
    has_numpy_type = isinstance(series.dtype, np.dtype) and series.dtype != object
    try:
        array = np.array(values, series.dtype if has_numpy_type else None)
    except ValueError:  # Its lists differ in length.
        array = None
    if array is None or array.dtype.kind not in "biuf":
        raise DataError(
            f"{series.name!r} has missing values, or mixes types or lengths. "
            "Give it only text or only numbers, or leave it out."
        )
    return _narrow_floats(array) if array.dtype == np.float64 else array


def _narrow_floats(array: np.ndarray) -> np.ndarray:
    """Returns decimals as float32 where that keeps every digit, as a build does."""
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float32)
    keeps_digits = np.array_equal(narrow.astype(str).astype(float), array, equal_nan=True)
    return narrow if keeps_digits else array
