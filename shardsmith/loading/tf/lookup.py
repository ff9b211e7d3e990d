"""Mappings that run inside a TensorFlow graph, and joins by them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from shardsmith.errors import DataError, list_some, short_repr, suggestion
from shardsmith.loading.padding_rules import fitted
from shardsmith.loading.structure import leaves, places_named
from shardsmith.loading.tf.mapping import mapped
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder
from shardsmith.storage.lookup_file import read_lookups


class Lookup:
    """Maps text or integer keys to values. Keys may be a scalar, a batch, or ragged.

    Args:
        mapping: From keys to values, or to dicts of values.
        default: What an unknown key gives: a value, or one for each column. Without it, an unknown
            key raises an error that names it.
    """

    def __init__(self, mapping: Mapping[Any, Any], default: Any = None) -> None:
        keys, values = [*mapping.keys()], [value for _, value in mapping.items()]
        has_columns = bool(values) and isinstance(values[0], Mapping)
        frame = pd.DataFrame(values if has_columns else {"value": pd.Series(values)})
        self._fill(pd.Series(keys, name="key"), frame, default, has_columns)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        key: str,
        values: str | Sequence[str] | None = None,
        *,
        default: Any = None,
    ) -> Self:
        """`values` is a column, or a list of them for a dict. By default, all but the key."""
        frame = _with_column(frame, key)
        others = [name for name in frame if name != key]
        if values is None:
            values = others[0] if len(others) == 1 else others
        names = [values] if isinstance(values, str) else [*values]
        for name in (key, *names):
            if name not in frame:
                raise DataError(f"The table has no column {name!r}. {suggestion(name, frame)}")
        lookup = cls.__new__(cls)
        lookup._fill(frame[key], frame[names], default, has_columns=not isinstance(values, str))
        return lookup

    @classmethod
    def from_dataset(
        cls,
        name: Any,
        key: str | None = None,
        values: str | Sequence[str] | None = None,
        *,
        data_dir: paths.Location | None = None,
        default: Any = None,
    ) -> Self:
        """The mapping that a build stored for the feature `key`. Labels come as class ids."""
        builder = open_builder(name, data_dir)
        stored = read_lookups(paths.as_path(builder.data_dir))
        if not stored:
            raise DataError(
                f"{builder.name} has no stored lookup. Build it with a table of labels."
            )
        key = next(iter(stored)) if key is None and len(stored) == 1 else key
        if key not in stored:
            raise DataError(f"{builder.name} has lookups for {list_some(stored)}. Set key to one.")
        return cls.from_frame(pd.DataFrame(stored[key]), key, values, default=default)

    def __call__(self, keys: Any) -> Any:
        if not isinstance(keys, tf.Tensor | tf.RaggedTensor):
            keys = tf.ragged.constant(keys) if isinstance(keys, list) else tf.constant(keys)
        columns = self._columns_at(keys, self._key)
        return columns if self._has_columns else next(iter(columns.values()))

    def _fill(self, keys: pd.Series, frame: pd.DataFrame, default: Any, has_columns: bool) -> None:
        self._key = str(keys.name)
        self._has_columns, self._has_default = has_columns, default is not None
        if not frame.size:
            raise DataError("A lookup needs at least one key and one value.")
        known = _as_array(keys)
        if known.dtype.kind not in "iuO" or known.ndim > 1:
            raise DataError(
                f"The keys in {self._key!r} are {known.dtype}. Make them text or integers."
            )
        if len(twins := keys[keys.duplicated()].unique()):
            raise DataError(
                f"{self._key!r} has keys twice: {list_some(twins.tolist())}. Keep one of each."
            )
        if isinstance(default, Mapping) and default.keys() != set(frame):
            raise DataError(
                f"default needs a value for each of {list_some(frame)}, and for no other."
            )
        with tf.init_scope():
            known = known if known.dtype == object else known.astype(np.int64)
            rows = tf.lookup.KeyValueTensorInitializer(known, np.arange(len(known)))
            self._rows = tf.lookup.StaticHashTable(rows, len(known), experimental_is_anonymous=True)
            self._columns = {}
            for name, series in frame.items():
                column = _as_array(series)
                given = default[name] if isinstance(default, Mapping) else default
                last = fitted(given, column.dtype, f"The default of {name!r}")
                self._columns[name] = tf.constant(
                    np.concatenate([column, np.full_like(column[:1], last)])
                )

    def _columns_at(self, keys: Any, feature: str) -> dict[str, Any]:
        if isinstance(keys, tf.RaggedTensor):
            found = self._columns_at(keys.flat_values, feature)
            return {name: keys.with_flat_values(values) for name, values in found.items()}
        wanted = "text" if self._rows.key_dtype == tf.string else "integers"
        if not (keys.dtype == tf.string if wanted == "text" else keys.dtype.is_integer):
            raise DataError(
                f"{feature!r} is {keys.dtype.name}, and the keys are {wanted}. Convert one."
            )
        rows = self._rows.lookup(tf.cast(keys, self._rows.key_dtype))
        checks = []
        if not self._has_default:
            is_unknown = tf.reshape(rows == self._rows.default_value, [-1])
            message = f"The lookup has no such {feature}. Add it, or give a default:"
            unknown = tf.boolean_mask(tf.reshape(keys, [-1]), is_unknown)
            checks.append(tf.Assert(tf.size(unknown) == 0, [message, unknown], summarize=8))
        with tf.control_dependencies(checks):
            return {name: tf.gather(column, rows) for name, column in self._columns.items()}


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
        dataset: Dicts of features.
        frame: The table.
        on: The feature that holds the keys.
        key: The column that holds them. By default, the one named `on`.
        id_pattern: If `on` holds file names: a regex whose first group is the key in a name.
        default: As for `Lookup`.
    """
    if not isinstance(dataset.element_spec, Mapping):
        raise DataError("join needs dicts of features. Join first, and make tuples afterwards.")
    place = places_named(on, leaves(dataset.element_spec), "on")[0]
    key = key or on
    frame = _with_column(frame, key)
    is_numbered = id_pattern is not None and key in frame and frame[key].dtype.kind in "iu"
    frame = frame.astype({key: str}) if is_numbered else frame
    lookup = Lookup.from_frame(frame, key, default=default)

    def joined(example: dict[str, Any]) -> dict[str, Any]:
        keys = leaves(example)[place]
        if id_pattern is not None:
            keys = _ids(keys, on, id_pattern)
            keys = tf.strings.regex_replace(keys, r"^0+(\d)", r"\1") if is_numbered else keys
        return example | lookup._columns_at(keys, on)

    return mapped(dataset, joined)


def _with_column(frame: pd.DataFrame, key: str) -> pd.DataFrame:
    """The key may be the index."""
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"The table must be a pandas DataFrame, not {short_repr(frame)}.")
    return frame.reset_index() if key not in frame and key in frame.index.names else frame


def _ids(names: tf.Tensor, feature: str, pattern: str) -> tf.Tensor:
    if names.dtype != tf.string:
        raise DataError(
            f"{feature!r} is {names.dtype.name}, so id_pattern cannot apply. Leave it out."
        )
    whole = f"^.*?(?:{pattern}).*$"
    try:
        with tf.init_scope():
            tf.strings.regex_replace("", whole, "")
        if not re.compile(pattern).groups:
            raise re.error("it has no group around the id")
    except (re.error, tf.errors.InvalidArgumentError) as error:
        raise DataError(f"id_pattern {pattern!r} cannot be used: {error}") from None
    names = names if "/" in pattern else tf.strings.regex_replace(names, "^.*/", "")
    return tf.strings.regex_replace(names, whole, r"\1")


def _as_array(series: pd.Series) -> np.ndarray:
    """Decimals are float32 where that keeps every digit, as in a build."""
    values = series.tolist()
    if all(isinstance(value, str | bytes) for value in values):
        return np.array(values, object)
    is_typed = isinstance(series.dtype, np.dtype) and series.dtype != object
    try:
        array = np.array(values, series.dtype if is_typed else None)
    except ValueError:
        array = np.array([None])
    if array.dtype.kind not in "biuf":
        raise DataError(
            f"{series.name!r} has missing values, or mixes types or lengths. "
            "Give it only text or only numbers, or leave it out."
        )
    if array.dtype != np.float64:
        return array
    with np.errstate(over="ignore"):
        narrow = array.astype(np.float32)
    survives = np.array_equal(narrow.astype(str).astype(float), array, equal_nan=True)
    return narrow if survives else array
