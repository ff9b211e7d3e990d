"""Shows scalar features as a pandas frame, which refuses comparisons that can never match."""

import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith.core.filling import is_text_type
from shardsmith.errors import DataError, short_repr, suggestion


@dataclasses.dataclass(frozen=True)
class Field:
    """Knows what a column of the frame can be compared with."""

    name: str
    feature: tfds.features.FeatureConnector

    def operand(self, value: Any, must_occur: bool) -> Any:
        """Returns a value in the terms of the column, so that a class's name becomes its id.

        Args:
            value: What the user compares the column with.
            must_occur: Whether it is tested for equality, and is not just a bound.
        """
        if isinstance(value, _CheckedSeries):
            self._check_comparable(value.field)
        if not pd.api.types.is_scalar(value):
            return value
        if pd.isna(value):
            test = f"frame[{self.name!r}]" + (" == -1" if self._is_label else ".isna()")
            raise self._refusal(value, f"To find missing values, write {test}.")
        if self._is_label:
            return self._class_id(value, must_occur)
        if self._is_text:
            if not isinstance(value, str):
                raise self._refusal(value, "It is text, so compare it with a str.")
            return value
        if not isinstance(value, numbers.Real | np.bool_):
            raise self._refusal(value, f"It is {self._dtype}, so compare it with such a value.")
        if must_occur and self._dtype.kind in "biu" and value % 1 != 0:
            raise self._refusal(value, f"It is {self._dtype}, and has only whole numbers.")
        return value

    def operands(self, values: Iterable[Any]) -> Any:
        """Returns the values of `isin` in the terms of the column. There may be millions."""
        if self._is_label:
            return [self.operand(value, must_occur=True) for value in values]
        samples: Iterable[Any]
        if not isinstance(values, np.ndarray | pd.Series | pd.Index) or values.dtype == object:
            values = list(values)
            samples = dict(zip(map(type, values), values, strict=True)).values()
        else:
            samples = itertools.islice(values, 1)  # They all have one type.
        for sample in samples:
            if not pd.isna(sample):
                self.operand(sample, must_occur=False)
        # As a float64, 0.1 would equal no float32.
        return np.asarray(values, self._dtype) if self._dtype.kind == "f" else values

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(self.feature.np_dtype)

    @property
    def _is_text(self) -> bool:
        return is_text_type(self._dtype)

    @property
    def _is_label(self) -> bool:
        return isinstance(self.feature, tfds.features.ClassLabel)

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        names = self.feature.names if self.feature.num_classes else []
        return {name: number for number, name in enumerate(names)}

    def _check_comparable(self, other: "Field") -> None:
        if self._is_text != other._is_text:
            reason = "Only one of them is text."
        elif self._is_label and other._is_label and self._ids != other._ids:
            reason = "Their ids stand for different classes. Build them with the same class_names."
        else:
            return
        raise DataError(f"where compares {self.name!r} with {other.name!r}. {reason}")

    def _class_id(self, value: Any, must_occur: bool) -> Any:
        if isinstance(value, str):
            if value not in self._ids:
                raise self._refusal(value, f"It has no such class. {suggestion(value, self._ids)}")
            return self._ids[value]
        if not isinstance(value, numbers.Real):
            raise self._refusal(value, "Give a class's name as a str, or its id.")
        for name in (str(value), f"{float(value):g}", str(float(value))):
            if self._ids.get(name, value) != value:
                raise self._refusal(
                    value,
                    f"That could be an id, or the class {name!r}, whose id is {self._ids[name]}. "
                    f"Give the name of the class that you mean, as in {name!r}.",
                )
        if (
            must_occur
            and self._ids
            and not (-1 <= float(value) < len(self._ids) and value % 1 == 0)
        ):
            raise self._refusal(value, f"Its ids go from 0 to {len(self._ids) - 1}.")
        return value

    def _refusal(self, value: Any, reason: str) -> DataError:
        return DataError(f"where compares {self.name!r} with {short_repr(value)}. {reason}")


def _checked(comparison: Callable[..., Any], must_occur: bool) -> Callable[..., Any]:
    def compare(series: "_CheckedSeries", other: Any) -> Any:
        return comparison(series, series.field.operand(other, must_occur))

    return compare


class _CheckedSeries(pd.Series):
    """Has its field look at whatever it is compared with. What is computed from it is plain."""

    _metadata = [*pd.Series._metadata, "field"]
    field: Field

    __eq__ = _checked(pd.Series.__eq__, must_occur=True)
    __ne__ = _checked(pd.Series.__ne__, must_occur=True)
    __lt__ = _checked(pd.Series.__lt__, must_occur=False)
    __le__ = _checked(pd.Series.__le__, must_occur=False)
    __gt__ = _checked(pd.Series.__gt__, must_occur=False)
    __ge__ = _checked(pd.Series.__ge__, must_occur=False)

    def isin(self, values: Any) -> pd.Series:
        if pd.api.types.is_list_like(values):
            values = self.field.operands(values)
        return super().isin(values)


class CheckedFrame(pd.DataFrame):
    """A frame whose columns check what they are compared with."""

    _metadata = ["_checked_fields"]

    @classmethod
    def of(cls, frame: pd.DataFrame, fields: Mapping[str, Field]) -> "CheckedFrame":
        """Returns a copy of a frame, which a function may change with no harm."""
        checked = cls(frame.copy())
        checked._checked_fields = dict(fields)
        return checked

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.columns:
            raise UnknownColumn(key)
        selected = super().__getitem__(key)
        if isinstance(key, str) and key in self._checked_fields:
            selected = _CheckedSeries(selected)
            selected.field = self._checked_fields[key]
        return selected

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, str):
            self._checked_fields.pop(key, None)  # The column is the user's own from now on.
        super().__setitem__(key, value)

    def eval(self, expr: str, *, level: int = 0, **keywords: Any) -> Any:
        columns = {name: self[name] for name in self.columns}
        keywords["resolvers"] = [*keywords.get("resolvers", ()), columns]
        return super().eval(expr, level=level + 1, **keywords)


class UnknownColumn(KeyError):
    """The user's function asked for a column that the frame does not have."""


def to_frame(columns: Mapping[str, np.ndarray], rows: slice) -> pd.DataFrame:
    """Returns a frame whose index has the examples' numbers. Masked values become NA."""
    index = pd.RangeIndex(rows.start, rows.stop)
    series = {name: _to_series(values).set_axis(index) for name, values in columns.items()}
    return pd.DataFrame(series, index, copy=False)


def _to_series(values: np.ndarray) -> pd.Series:
    data = np.ma.getdata(values)
    if data.dtype == object:
        series = _to_text(data)
    elif data.dtype.kind not in "biu" and data.dtype.itemsize < 4:  # pandas lacks 16-bit floats.
        return _to_series(values.astype(np.float32))
    else:
        series = pd.Series(pd.array(data) if np.ma.isMaskedArray(values) else data)
    return series.mask(np.ma.getmaskarray(values)) if np.ma.isMaskedArray(values) else series


def _to_text(values: np.ndarray) -> pd.Series:
    try:
        text = pa.array(values, pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:  # Some bytes are not UTF-8, and Arrow cannot hold them as text.
        decoded = [value.decode(errors="surrogateescape") for value in values]
        return pd.Series(decoded, dtype=pd.StringDtype("python"))
    return pd.Series(pd.arrays.ArrowStringArray(text))
