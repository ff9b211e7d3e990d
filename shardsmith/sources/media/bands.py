"""Makes a feature of images that are data and not pictures, with their own bands and type."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted
from shardsmith.schema.types import Feature, features
from shardsmith.sources.media import no_data
from shardsmith.sources.media.grid_files.images import read_image
from shardsmith.sources.media.image_files.facts import ImageFacts, StoredNumbers, inspect_image
from shardsmith.sources.media.image_files.pixels import resize_pixels
from shardsmith.sources.media.raster import Reference
from shardsmith.sources.media.resizing import ResizedMedia
from shardsmith.storage import paths


@dataclasses.dataclass(frozen=True)
class BandsMedia(ResizedMedia):
    """Stored numbers by height, width and band, with NaN where there is no data.

    No file is claimed for it. Images settle into it, once their files have been inspected.
    """

    kind = "bands"

    def inspect_file(self, location: str) -> ImageFacts:
        return inspect_image(paths.read_bytes(location))

    def settle(self, facts: Sequence[ImageFacts], findings: Findings) -> Self:
        numbers = [file.numbers for file in facts if file.numbers]
        shape = (*self.common_size(facts), self._channels(numbers[0].bands))
        dtype = self._common_type(numbers, findings)
        if dtype == np.uint32 and shape.count(None) > 1:  # That needs bytes: see `feature`.
            dtype = np.dtype(np.int64)
        findings.note(
            f"{self.name!r} is data and not a picture, so it keeps the numbers of its "
            f"{counted(numbers[0].bands, 'band')}, as {dtype}."
        )
        return dataclasses.replace(self, shape=shape, dtype=dtype)

    @property
    def feature(self) -> Feature:
        encoding = "none" if self.dtype == np.uint32 else "bytes"  # TensorFlow has no raw uint32.
        return features.Tensor(shape=self.shape, dtype=self.dtype.type, encoding=encoding)

    def read_array(self, reference: Reference) -> np.ndarray:
        grid = read_image(paths.read_bytes(reference["location"]))
        nodata = self.options.nodata
        named_gaps = None if nodata is None else no_data.cells_equal_to(grid.values, nodata)
        gaps = no_data.any_of(grid.gaps, named_gaps)
        values = grid.values.astype(self.dtype, copy=gaps is not None)
        if gaps is not None:
            values[gaps] = np.nan
        values = np.atleast_3d(values)
        size = self.stored_size(values.shape[:2])
        if size != values.shape[:2]:
            values = self._resize(values, size)
        return np.broadcast_to(values, (*size, self.shape[-1] or 1))

    def _channels(self, bands: int) -> int:
        """Returns the number of channels. A single band is repeated if three are asked for."""
        options = self.options
        if options.image_format:
            raise DataError(f"{self.name!r} is data and not a picture. Leave image_format out.")
        if options.channels not in (None, bands) and (bands, options.channels) != (1, 3):
            raise DataError(
                f"{self.name!r} is data of {counted(bands, 'band')}, and not a picture. "
                "Leave channels out."
            )
        return options.channels or bands

    def _common_type(self, numbers: Sequence[StoredNumbers], findings: Findings) -> np.dtype:
        """Returns the type that holds the values of all the files, and NaN if they need it."""
        dtype = np.result_type(*{file.dtype for file in numbers})
        if self.options.nodata is not None or any(file.has_gaps for file in numbers):
            if dtype.kind != "f":
                dtype = np.result_type(dtype, np.float32)
            findings.note(f"{self.name!r} has NaN in the cells that hold no data.")
        if dtype.kind == "f" and any(file.has_huge_integers for file in numbers):
            findings.warn(
                f"Integers of 16 digits or more were rounded to fit {self.name!r}, which is "
                f"{dtype}. To keep them, set features to {self.name}=int64, or to uint64."
            )
        return dtype

    def _resize(self, values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        resized = resize_pixels(values.astype(np.float32), size, is_mask=False)
        if self.dtype.kind != "f":
            limits = np.iinfo(self.dtype)
            resized = np.rint(resized, dtype=np.float64).clip(limits.min, limits.max)
        return resized.astype(self.dtype)


@dataclasses.dataclass(frozen=True)
class MaskBandsMedia(BandsMedia):
    """What masks settle into if they hold more than class ids. Their values are never blended."""

    integer_padding = 255

    def _channels(self, bands: int) -> int:
        return bands  # The options for pictures do not apply to masks.

    def _common_type(self, numbers: Sequence[StoredNumbers], findings: Findings) -> np.dtype:
        dtype = super()._common_type(numbers, findings)
        return np.dtype(np.int16) if dtype == np.int8 and self.tile else dtype  # For the padding.

    def _resize(self, values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        height, width = values.shape[:2]
        cells = np.arange(height * width, dtype=np.int32).reshape(height, width, 1)
        return values.reshape(height * width, -1)[resize_pixels(cells, size, is_mask=True)[..., 0]]
