"""Turns a variable's stored values into what they mean, as xarray does."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.extras import import_extra
from shardsmith.errors import UnreadableFile
from shardsmith.sources.arrays.stored import StoredArray
from shardsmith.sources.tables.arrow_types import iso_8601

TEXT = np.dtype(object)  # Times are text too.

_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")


@dataclasses.dataclass(frozen=True)
class VariableDecoder:
    """Applies a variable's scale, offset, fill values and unit of time.

    Attributes:
        name: The variable's name.
        packing: The attributes that change its numbers.
        clock: Its `units` and `calendar`, if the numbers are times.
    """

    name: str
    packing: Mapping[str, Any]
    clock: Mapping[str, Any]

    @classmethod
    def of(cls, array: StoredArray) -> Self:
        """Returns the decoder of a variable. Times that no calendar can place stay numbers."""
        known = array.attributes if array.dtype.kind in "iuf" else {}
        packing = {name: known[name] for name in _PACKING if name in known}
        if array.dtype.kind == "f" and _is_nan(packing.get("_FillValue")):
            del packing["_FillValue"]  # It changes nothing.
        clock = {name: known[name] for name in ("units", "calendar") if name in known}
        is_time = has_time_units(array) and _can_place(clock)
        return cls(array.name, packing, clock if is_time else {})

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Returns numbers, or else text with None where it is missing."""
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind in "SUO":
            return self._as_text(values)
        if values.dtype.kind == "M":
            return _times_as_text(values)
        if self.clock:
            return self._decode_times(values)
        return self._unpack(values)

    def _unpack(self, values: np.ndarray) -> np.ndarray:
        if not self.packing:
            return values
        _import("xarray")  # Its absence must not pass for a bad attribute.
        try:
            return _decode_with_xarray(values, self.packing)
        except (TypeError, ValueError):
            raise UnreadableFile(
                f"the scale, offset or fill value of {self.name!r} is not a number. Mend that "
                "attribute, or set variables to leave the variable out."
            ) from None

    def _decode_times(self, values: np.ndarray) -> np.ndarray:
        is_present = ~np.isnan(self._unpack(values))
        text = np.full(values.shape, None, TEXT)
        if not is_present.any():
            return text
        try:
            times = _decode_with_xarray(values[is_present], {**self.packing, **self.clock})
        except (ValueError, OverflowError):
            raise UnreadableFile(
                f"{self.name!r} has times that no calendar reaches, as where none was written. "
                "Mend them, or give the variable a _FillValue."
            ) from None
        text[is_present] = _times_as_text(times)
        return text

    def _as_text(self, values: np.ndarray) -> np.ndarray:
        try:
            text = pa.array(values.ravel().astype(TEXT)).cast(arrays.TEXT)
        except pa.ArrowInvalid:
            raise UnreadableFile(
                f"{self.name!r} holds text that is not UTF-8. Save it as that, or set variables "
                "to leave it out."
            ) from None
        return arrays.to_numpy(text).reshape(values.shape)


def has_time_units(array: StoredArray) -> bool:
    """Tells whether a variable's unit is like "days since 1950-01-01"."""
    return array.dtype.kind in "iuf" and " since " in str(array.attributes.get("units"))


def _is_nan(value: object) -> bool:
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def _can_place(clock: Mapping[str, Any]) -> bool:
    for module in ("xarray", "cftime"):  # Their absence must not pass for an unknown unit.
        _import(module)
    try:
        _decode_with_xarray(np.zeros(1), clock)
    except (ValueError, OverflowError):
        return False
    return True


def _import(module: str) -> Any:
    purpose = "Decoding times, scales and fill values"
    return import_extra(module, extra="netcdf", purpose=purpose)


def _decode_with_xarray(values: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    xarray = _import("xarray")
    stored = xarray.Dataset({"values": ("cell", values.ravel(), dict(attributes))})
    decoded = xarray.decode_cf(stored, decode_timedelta=False)
    return decoded["values"].to_numpy().reshape(values.shape)


def _times_as_text(times: np.ndarray) -> np.ndarray:
    if times.dtype == TEXT:  # The dates of a model's calendar, which may have a 30th of February.
        return np.frompyfunc(lambda time: time.isoformat(), 1, 1)(times)
    unit, _ = np.datetime_data(times.dtype)
    exact = times if unit in ("ms", "us", "ns") else times.astype("datetime64[s]")
    return arrays.to_numpy(iso_8601(pa.array(exact.ravel()))).reshape(times.shape)
