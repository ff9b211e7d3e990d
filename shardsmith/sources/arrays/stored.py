"""Describes an array within a file, and reads those whose values lie there uncompressed."""

import abc
import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.storage.bulk_reads import read_ranges

# The attributes that say what values mean. No others are read.
ATTRIBUTES = frozenset(
    {"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"}
    | {"units", "calendar", "bounds"}
)


class DamagedFile(UnreadableFile):
    """A file is cut short or damaged, so that no option would make it readable."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class StoredArray(abc.ABC):
    """One variable of a file, before its values are decoded.

    Attributes:
        location: The file that holds the values.
        name: The variable's name, with its groups.
        axes: The name of each axis, or else its number as text.
        shape: The length of each axis.
        dtype: The type of the stored values.
        attributes: Its attributes that are listed in `ATTRIBUTES`.
        unlimited_axes: The axes along which the file can grow.
        fault: Why no feature can hold it, if that is so.
    """

    location: str
    name: str
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attributes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    unlimited_axes: tuple[str, ...] = ()
    fault: str | None = None

    @property
    def has_named_axes(self) -> bool:
        return self.axes != numbered_axes(len(self.shape))

    @property
    def is_coordinate(self) -> bool:
        """Whether it labels the steps of an axis."""
        return self.axes[:1] == (self.name.rpartition("/")[2],)

    @property
    def is_compressed(self) -> bool:
        return False

    def chunk_steps(self, axis: int) -> int:
        """Returns how many steps of an axis the file stores together."""
        return 1

    def prepared(self, axis: int | None, steps: int, scratch: Path) -> "StoredArray":
        """Returns the array in a form that is cheap to read so many steps at a time."""
        return self

    @abc.abstractmethod
    def read(self, axis: int | None, start: int, stop: int) -> np.ndarray:
        """Returns some steps of an axis, which keeps its place. With no axis, it returns all.

        Raises:
            UnreadableFile: If the values are damaged.
        """


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlatArray(StoredArray):
    """An array whose values lie in the file as they would in memory.

    Attributes:
        offset: Where the first value lies.
        record_bytes: The distance between steps of the first axis, if others' values lie between.
        is_fortran: Whether the first axis varies fastest.
    """

    offset: int = 0
    record_bytes: int | None = None
    is_fortran: bool = False

    @property
    def end(self) -> int:
        """Where its last value ends."""
        if self.record_bytes is None or not self.shape[0]:
            return self.offset + math.prod(self.shape) * self.dtype.itemsize
        last_record = self.offset + (self.shape[0] - 1) * self.record_bytes
        return last_record + math.prod(self.shape[1:]) * self.dtype.itemsize

    def read(self, axis: int | None, start: int, stop: int) -> np.ndarray:
        shape = list(self.shape)
        if self.is_fortran:
            flipped = dataclasses.replace(self, shape=self.shape[::-1], is_fortran=False)
            return flipped.read(None if axis is None else len(shape) - 1 - axis, start, stop).T
        strides = [math.prod(shape[n + 1 :]) * self.dtype.itemsize for n in range(len(shape))]
        outer_axes = axis or 0  # Each place on these has one unbroken run of values.
        if self.record_bytes is not None and self.record_bytes != strides[0]:
            strides[0], outer_axes = self.record_bytes, max(outer_axes, 1)
        starts = np.array([self.offset])
        if axis is not None:
            starts += start * strides[axis]
            shape[axis] = stop - start
        for size, stride in zip(shape[:outer_axes], strides, strict=False):
            starts = np.add.outer(starts, np.arange(size) * stride).ravel()
        run_bytes = math.prod(shape[outer_axes:]) * self.dtype.itemsize
        content = read_ranges([self.location] * len(starts), starts, starts + run_bytes)
        return content.view(self.dtype).reshape(shape)


def numbered_axes(rank: int) -> tuple[str, ...]:
    """Returns the names of axes that the file does not name."""
    return tuple(map(str, range(rank)))


def fault_of_type(dtype: np.dtype) -> str | None:
    """Returns why no feature holds values of a NumPy type, or None if one does."""
    if dtype.kind in "SUM" or (dtype.kind in "biuf" and dtype.itemsize <= 8):
        return None
    if dtype.kind == "c":
        return "holds complex numbers. Save its real and imaginary parts apart"
    if dtype.names:
        return "holds records. Save each of their fields as an array"
    return f"holds values of the type {dtype}. Save it as numbers or text"


def plain_attribute(value: Any) -> Any:
    """Returns an attribute as NetCDF's own library gives it: text, one number, or several."""
    if isinstance(value, np.ndarray):
        value = value.astype(value.dtype.newbyteorder("="))
        value = value.ravel()[0] if value.size == 1 else value
    return value.decode(errors="replace").rstrip("\0") if isinstance(value, bytes) else value
