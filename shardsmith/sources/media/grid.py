"""Makes a feature of grids of numbers."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, UnreadableFile, bad_file
from shardsmith.schema import types
from shardsmith.schema.types import Feature, Shape
from shardsmith.sources.listing import SourceFile, suffix_of
from shardsmith.sources.media import colour_maps
from shardsmith.sources.media.grid_files.reading import (
    BINARY_GRID_SUFFIXES,
    GRID_SUFFIXES,
    TEXT_GRID_SUFFIXES,
    Grid,
    read_grid,
)
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.media.medium import Preview
from shardsmith.sources.media.raster import RasterMedia, Reference, warnings_about
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges

_NOT_RESIZED = (
    "{name!r} is read as a grid of numbers, so resize and max_side do not apply to it. "
    "To resize it, make it an image in features."
)


class GridFacts(NamedTuple):
    """What a grid file holds, and where its values are kept if they had to be parsed."""

    shape: tuple[int, ...]
    may_have_header: bool
    cautions: tuple[str, ...] = ()
    parsed_file: str | None = None
    parsed_start: int = 0


@dataclasses.dataclass(frozen=True)
class GridMedia(RasterMedia):
    """Arrays of numbers, stored as tensors.

    Attributes:
        is_declared: Whether the user chose the type.
    """

    kind = "grid"
    suffixes = GRID_SUFFIXES
    shared_suffixes = TEXT_GRID_SUFFIXES
    stands_alone = False

    is_declared: bool = False

    def inspect_file(self, location: str) -> GridFacts:
        grid = self._read(location)
        return GridFacts(grid.values.shape, grid.may_have_header, grid.cautions)

    def inspect(
        self, locations: list[str], sizes: list[int], scratch_file: Path | None
    ) -> Sequence[Any]:
        """Keeps the values of text grids in the scratch file, so that each is parsed once."""
        are_binary = all(suffix_of(name) in BINARY_GRID_SUFFIXES for name in locations)
        if scratch_file is None or are_binary:
            return super().inspect(locations, sizes, scratch_file)
        results: list[GridFacts | UnreadableFile] = []
        start = 0
        paths.make_folder(scratch_file.parent)
        with paths.writing(scratch_file) as stream:
            for location in locations:
                try:
                    values, may_have_header, _, cautions = self._read(location)
                except UnreadableFile as fault:
                    results.append(fault.without_traceback())
                    continue
                stream.write(values.ravel().view(np.uint8).data)
                results.append(
                    GridFacts(values.shape, may_have_header, cautions, str(scratch_file), start)
                )
                start += values.nbytes
        return results

    def wrong_shapes(
        self, files: Sequence[SourceFile], facts: Sequence[GridFacts]
    ) -> dict[int, str]:
        """Finds the grids that lack the declared shape, or else the commonest one."""
        if all(grid.may_have_header for grid in facts):
            reason = "the first row counts 0, 1, 2, ... Set grid_header to say if it is a header."
            raise bad_file(files[0].name, reason, line=1)
        expected = self.shape
        if not expected:
            ((commonest, _),) = collections.Counter(grid.shape for grid in facts).most_common(1)
            expected = (None, None, *commonest[2:]) if self.options.tile else commonest
        ranks = {len(grid.shape) for grid in facts}
        any_size = f"{self.name}={self.dtype}[{','.join('?' * min(ranks))}]"
        advice = f"For grids of any size, set features to {any_size}."
        if len(ranks) > 1:
            advice = "Give all the grids the same number of axes."
        return {
            index: f"it is {_spell(grid.shape)}, and {self.name!r} is {_spell(expected)}. {advice}"
            for index, grid in enumerate(facts)
            if not _fits(grid.shape, expected)
        }

    def warnings(self, files: Sequence[SourceFile], facts: Sequence[GridFacts]) -> list[str]:
        cautions = [grid.cautions for grid in facts]
        if (self.options.resize or self.options.max_side) and files[0].suffix in IMAGE_SUFFIXES:
            cautions = [(*others, _NOT_RESIZED) for others in cautions]
        return warnings_about(self.name, files, cautions)

    def settle(self, facts: Sequence[GridFacts], findings: Findings) -> Self:
        return dataclasses.replace(self, shape=self.common_shape(grid.shape for grid in facts))

    @property
    def feature(self) -> Feature:
        return types.number_feature(self.dtype, self.shape)

    @property
    def has_fixed_size(self) -> bool:
        # The bytes of an integer depend on its value.
        return self.dtype.kind == "f" and None not in self.shape and self.tile is None

    def reference_fields(self, facts: Sequence[GridFacts]) -> dict[str, pa.Array]:
        return {
            "shape": pa.array([grid.shape for grid in facts], pa.large_list(pa.int64())),
            "parsed_file": pa.array([grid.parsed_file for grid in facts], arrays.TEXT),
            "parsed_start": pa.array([grid.parsed_start for grid in facts], pa.int64()),
        }

    def loaded_sizes(self, sizes: np.ndarray, facts: Sequence[GridFacts]) -> np.ndarray:
        # The encoder widens integers to 8 bytes, and small floats to 4.
        cell_bytes = max(4, self.dtype.itemsize) if self.dtype.kind == "f" else 8
        return np.array([self.count_cells(grid.shape) for grid in facts]) * cell_bytes

    def read_array(self, reference: Reference) -> np.ndarray:
        if reference["parsed_file"] is None:
            return self._read(reference["location"]).values
        start = np.array([reference["parsed_start"]])
        size = math.prod(reference["shape"]) * self.dtype.itemsize
        content = read_ranges([reference["parsed_file"]], start, start + size)
        return content.view(self.dtype).reshape(reference["shape"])

    @classmethod
    def preview(
        cls, feature: Feature, value: Any, value_range: tuple[float, float]
    ) -> Preview | None:
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
        if not is_numbers or not value.size or not types.is_tensor(feature):
            return None
        if value.ndim not in (2, 3) or value.ndim != len(feature.shape):
            return None
        return Preview(colour_maps.heat_map(value, *value_range), is_heat_map=True)

    def _read(self, location: str) -> Grid:
        try:
            return read_grid(location, self.dtype, self.options, self.is_declared)
        except DataError as error:  # From the readers of text and of workbooks.
            (problem,) = error.problems
            line = f"line {problem.line}: " if problem.line else ""
            raise UnreadableFile(line + problem.reason) from None


def _fits(shape: tuple[int, ...], expected: Shape) -> bool:
    if len(shape) != len(expected):
        return False
    return all(size in (None, actual) for size, actual in zip(expected, shape, strict=True))


def _spell(shape: Shape) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)
