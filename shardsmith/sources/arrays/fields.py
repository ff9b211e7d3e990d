"""Makes one feature's values from one variable, or from several as channels."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.sources.arrays.decoding import TEXT, VariableDecoder
from shardsmith.sources.arrays.selection import axis_of, describe_arrays
from shardsmith.sources.arrays.stored import StoredArray

_MAP_AXES = frozenset(
    {"x", "y", "lat", "lon", "latitude", "longitude", "rlat", "rlon", "south_north", "west_east"}
)
_TEXT_BYTES = 64  # A guess, for cutting work.


@dataclasses.dataclass(frozen=True)
class Variable:
    """An array, read as steps.

    Attributes:
        array: Its stored values.
        axis: The place of the axis of steps. Without one, every step has the whole array.
        order: The places of a step's axes, in the order that the feature has them.
        decoder: What gives the values their meaning.
    """

    array: StoredArray
    axis: int | None
    order: tuple[int, ...]
    decoder: VariableDecoder

    @classmethod
    def of(cls, array: StoredArray, along: str) -> Self:
        """Returns an array as steps. Levels or bands before the axes of a map become channels."""
        axis = axis_of(array, along)
        order = [place for place in range(len(array.shape)) if place != axis]
        if _spells_text(array, axis):
            order.pop()
        is_on_map = [array.axes[place].lower() in _MAP_AXES for place in order]
        if is_on_map == [False, True, True]:
            order = [*order[1:], order[0]]
        return cls(array, axis, tuple(order), VariableDecoder.of(array))

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.array.axes[place] for place in self.order)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[place] for place in self.order)

    @property
    def dtype(self) -> np.dtype:
        if self.decoder.clock or self.array.dtype.kind not in "biuf":
            return TEXT
        return self.decoder.decode(np.zeros(1, self.array.dtype)).dtype

    def in_order_of(self, other: "Variable") -> Self:
        """Returns it with its axes in the order of another's, if the two have the same names."""
        if self.axes == other.axes or sorted(self.axes) != sorted(set(other.axes)):
            return self
        return dataclasses.replace(self, order=tuple(map(self.array.axes.index, other.axes)))

    def read(self, start: int, stop: int) -> np.ndarray:
        """Returns the decoded values of some steps, which are the first axis."""
        values = self.array.read(self.axis, start, stop)
        if _spells_text(self.array, self.axis):
            values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
        values = self.decoder.decode(values)
        if self.axis is None:
            return np.broadcast_to(values.transpose(self.order), (stop - start, *self.shape))
        return values.transpose(self.axis, *self.order)


def _spells_text(array: StoredArray, axis: int | None) -> bool:
    """Tells whether an array's last axis counts characters, as in classic NetCDF."""
    return array.dtype == "S1" and array.has_named_axes and axis != len(array.shape) - 1


@dataclasses.dataclass(frozen=True)
class ArrayField:
    """The source of one feature.

    Attributes:
        variables: Where its values come from.
        dtype: Their type once decoded, which for text and times is `object`.
        shape: The shape of one step.
        is_stacked: Whether the variables are its channels.
    """

    variables: tuple[Variable, ...]
    dtype: np.dtype
    shape: tuple[int, ...]
    is_stacked: bool

    @classmethod
    def of(cls, arrays: Sequence[StoredArray], along: str, is_stacked: bool) -> Self:
        """Returns the field of one array, or of some that are stacked as channels."""
        first, *others = (Variable.of(array, along) for array in arrays)
        if empty := [array for array in arrays if not all(array.shape)]:
            raise UnreadableFile(
                f"{describe_arrays(empty)} has no values. Fill it, or set variables to the others."
            )
        if not is_stacked:
            return cls((first,), first.dtype, first.shape, is_stacked)
        variables = (first, *(variable.in_order_of(first) for variable in others))
        dtype = functools.reduce(np.promote_types, (variable.dtype for variable in variables))
        grids = {_shape_without_bands(variable, variables) for variable in variables}
        if dtype == TEXT or len(grids) > 1:
            raise UnreadableFile(
                f"{describe_arrays(arrays)} cannot be channels of one feature, which takes numbers "
                "of one shape. In variables, put commas between them."
            )
        grid = grids.pop()
        channels = sum(math.prod(variable.shape[len(grid) :]) for variable in variables)
        return cls(variables, dtype, (*grid, channels), is_stacked)

    @property
    def step_bytes(self) -> int:
        """About how much memory one step takes."""
        return math.prod(self.shape) * (_TEXT_BYTES if self.dtype == TEXT else self.dtype.itemsize)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Returns some steps, which are the first axis."""
        parts = [variable.read(start, stop) for variable in self.variables]
        if not self.is_stacked:
            return parts[0]
        channels = [part.reshape(stop - start, *self.shape[:-1], -1) for part in parts]
        return np.concatenate(channels, axis=-1, dtype=self.dtype)


def _shape_without_bands(variable: Variable, stacked: Sequence[Variable]) -> tuple[int, ...]:
    """Leaves out the last axis of a map that has levels or bands. Each of those is a channel."""
    is_map = all(axis.lower() in _MAP_AXES for axis in variable.axes[:2])
    has_flat_partner = any(len(other.shape) == 2 for other in stacked)
    has_bands = len(variable.shape) == 3 and (is_map or has_flat_partner)
    return variable.shape[:2] if has_bands else variable.shape
