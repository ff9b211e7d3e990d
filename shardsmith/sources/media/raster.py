"""Holds what images, masks and grids share: a type, a shape, and tiles."""

import abc
import dataclasses
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem, UnreadableFile, counted
from shardsmith.schema.types import Feature, Shape
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import size_limit
from shardsmith.sources.media.medium import Media
from shardsmith.storage import paths

Reference = dict[str, Any]  # One of the structs that `Media.load` takes.

_FLOAT32 = np.dtype(np.float32)


@dataclasses.dataclass(frozen=True)
class RasterMedia(Media):
    """A medium whose files are arrays, with a height and a width.

    Attributes:
        integer_padding: What fills an absent file or a tile's overhang, unless the type has NaN.
        dtype: The type of the stored values.
        shape: The feature's shape. It is empty until it is declared or settled.
        tile: The height and width of a tile, if the files are cut up.
    """

    integer_padding: ClassVar[int] = 0

    dtype: np.dtype = _FLOAT32
    shape: Shape = ()
    tile: tuple[int, int] | None = None

    def with_tiles(self, height: int, width: int) -> Self:
        size_limit.check_option("tile", height, width)
        return dataclasses.replace(self, tile=(height, width))

    @abc.abstractmethod
    def read_array(self, reference: Reference) -> np.ndarray:
        """Returns a whole file's values, in the feature's type."""

    def common_shape(self, shapes: Iterable[tuple[int, ...]]) -> Shape:
        """Returns the feature's shape, given the shapes of the files as they are stored."""
        sizes_by_axis = [set(sizes) for sizes in zip(*set(shapes), strict=True)]
        shape = tuple(min(sizes) if len(sizes) == 1 else None for sizes in sizes_by_axis)
        if self.tile:
            return (*self.tile, *shape[2:])
        return self.shape or shape

    def widened_to(self, feature: Feature) -> Self:
        if len(feature.shape) != len(self.shape):
            return self
        sizes = zip(feature.shape, self.shape, strict=True)
        shape = tuple(None if frozen is None else own for frozen, own in sizes)
        return dataclasses.replace(self, shape=shape)

    def count_cells(self, shape: tuple[int, ...]) -> int:
        """Returns how many numbers a file of this shape gives, or else each of its tiles."""
        return math.prod((*self.tile, *shape[2:]) if self.tile else shape)

    def load(self, references: pa.Array) -> pa.Array:
        values = list(self.read_arrays(references.to_pylist()))
        return arrays.nested_lists(values, fixes_sizes=True)

    def read_arrays(self, references: Iterable[Reference]) -> Iterator[np.ndarray]:
        """Yields the file or the tile that each reference names."""
        for tiles_file, group in itertools.groupby(references, lambda each: each.get("tiles_file")):
            if tiles_file is None:
                yield from self._decode(group)
            else:
                with paths.reading(tiles_file) as stream:
                    tiles = np.load(stream)
                yield from (tiles[reference["tile_index"]] for reference in group)

    def cut_ahead(self, references: pa.Array) -> None:
        """Decodes a file once, and saves each of its tiles in the scratch file that it names."""
        listed = references.to_pylist()
        tiles = self._decode(listed)
        for tiles_file, group in itertools.groupby(listed, operator.itemgetter("tiles_file")):
            with paths.writing(tiles_file) as stream:
                np.save(stream, np.stack([next(tiles) for _ in group]))

    def find_empty(self, references: pa.Array) -> np.ndarray:
        """Tells of each tile whether it is all NaN, or in integers all 0, padding or `nodata`."""
        blanks = [0, self.integer_padding, self.options.nodata or 0]
        return np.array(
            [
                (np.isnan(tile) if tile.dtype.kind == "f" else np.isin(tile, blanks)).all()
                for tile in self._decode(references.to_pylist())
            ]
        )

    def read_uncut(self, references: Iterable[Reference]) -> Iterator[np.ndarray]:
        """Yields the whole array that each reference names, or that its tile is a part of."""
        location, whole = None, np.empty(0)
        for reference in references:
            if reference["location"] != location:  # The tiles of a file come together.
                location, whole = reference["location"], self._read_inspected(reference)
            yield whole

    def _decode(self, references: Iterable[Reference]) -> Iterator[np.ndarray]:
        listed = list(references)
        for reference, whole in zip(listed, self.read_uncut(listed), strict=True):
            yield self._cut_tile(whole, self.tile, reference) if self.tile else whole

    def _read_inspected(self, reference: Reference) -> np.ndarray:
        if shape := reference.get("blank_shape"):
            size = self.stored_size(tuple(shape))
            return self._blank(
                (*size, *(each or 1 for each in self.shape[len(size) :])), self.dtype
            )
        try:
            return self.read_array(reference)
        except UnreadableFile:
            reason = "the file changed while it was being read."
            raise DataError(Problem(reference["location"], reason)) from None

    def _cut_tile(
        self, whole: np.ndarray, size: tuple[int, int], reference: Reference
    ) -> np.ndarray:
        height, width = size
        top, left = reference["tile_row"] * height, reference["tile_column"] * width
        if self.options.stride and self.options.tile:  # Both count cells of the coarsest file.
            (down, across), (rows, columns) = self.options.stride.cells(), self.options.tile
            top, left = top * down // rows, left * across // columns
        part = whole[top : top + height, left : left + width]
        tile = self._blank((height, width, *whole.shape[2:]), whole.dtype)
        tile[: part.shape[0], : part.shape[1]] = part
        return tile

    def _blank(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        return np.full(
            shape, np.array(np.nan if dtype.kind == "f" else self.integer_padding).astype(dtype)
        )


def warnings_about(
    name: str, files: Sequence[SourceFile], cautions: Iterable[tuple[str, ...]]
) -> list[str]:
    """Returns a warning for each caution, which names the first file that has it.

    Args:
        name: The feature's name, which takes the place of `{name}` in a caution.
        files: The files.
        cautions: The cautions of each file.
    """
    names_by_caution: dict[str, list[str]] = {}
    for file, cautions_of_file in zip(files, cautions, strict=True):
        for caution in cautions_of_file:
            names_by_caution.setdefault(caution, []).append(file.name)
    warnings = []
    for caution, (first, *others) in names_by_caution.items():
        place = f"{first} and {counted(len(others), 'other')}" if others else first
        warnings.append(f"{place}: {caution.format(name=name)}")
    return warnings
