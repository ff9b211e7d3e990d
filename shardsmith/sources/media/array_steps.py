"""Makes a feature of the steps of NetCDF, HDF5 or .npz files, to pair or to tile them."""

import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.errors import DataError
from shardsmith.sources.arrays.series import Series
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.raster import Reference


class StepFacts(NamedTuple):
    """The shape of an example's grid, and its position in its file."""

    shape: tuple[int, ...]
    step: int


@dataclasses.dataclass(frozen=True)
class StepMedia(GridMedia):
    """Grids of which one file holds many.

    Attributes:
        series: The opened files, by location. Each has a field of the feature's name.
    """

    series: Mapping[str, Series] = dataclasses.field(default_factory=dict)

    @property
    def has_fixed_size(self) -> bool:
        return False  # Else steps would be read in shuffled order, and a whole chunk for each.

    def reference_fields(self, facts: Sequence[Any]) -> dict[str, pa.Array]:
        return {"step": pa.array([each.step for each in facts], pa.int64())}

    def read_uncut(self, references: Iterable[Reference]) -> Iterator[np.ndarray]:
        for location, group in itertools.groupby(references, operator.itemgetter("location")):
            yield from self._read_steps(self.series[location], [each["step"] for each in group])

    def _read_steps(self, series: Series, steps: list[int]) -> Iterator[np.ndarray]:
        """Yields some steps, and reads those that are neighbours in the file at once."""
        wanted, held, block = set(steps), range(0), np.empty(0)
        for step in steps:
            if step not in held:
                ahead = range(step, step + series.piece_steps)
                held = range(step, next((at for at in ahead if at not in wanted), ahead.stop))
                block = self._convert(series.read(self.name, held.start, held.stop))
            yield block[step - held.start]

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.options.nodata is not None and self.dtype.kind == "f":
            values = np.where(values == self.options.nodata, np.nan, values)
        try:
            with np.errstate(over="raise"):
                return values.astype(self.dtype, copy=False)
        except FloatingPointError:
            raise DataError(
                f"{self.name!r} has numbers that are too large for {self.dtype}. "
                "Leave it out of features."
            ) from None
