"""Makes a feature of photos and other pictures."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from PIL import Image

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, UnreadableFile, counted
from shardsmith.schema.types import Feature, features
from shardsmith.sources.media.image_files.facts import ImageFacts, StoredNumbers, inspect_image
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.media.image_files.ordinary import ordinary_pictures
from shardsmith.sources.media.image_files.pixels import encode_pixels, image_pixels, resize_pixels
from shardsmith.sources.media.medium import Likeness, Preview
from shardsmith.sources.media.near_copies import search, signatures
from shardsmith.sources.media.picture import PictureMedia, widest_type
from shardsmith.sources.media.raster import Reference
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files

_RGB, _RGBA = 3, 4  # StoredNumbers of channels.
_DEFAULT_JPEG_QUALITY = 95
_LONGEST_JPEG_SIDE = 65_500
_PUT_ON_WHITE = (
    "transparent pixels were put on white in {name!r}. "
    "Set channels to 4 to keep alpha, or to 3 to accept the white."
)
_BANDS_LEFT_OUT = (
    "bands beyond the colours were left out of {name!r}, since other files lack them. "
    "Set channels to 3 to accept that."
)
_NODATA_IGNORED = (
    "nodata does not apply to {name!r}, which is a picture. "
    "To have NaN in those cells, set features to {name}=float32."
)


@dataclasses.dataclass(frozen=True)
class ImageMedia(PictureMedia):
    """Pictures, stored upright and with the same channels."""

    kind = "image"
    suffixes = IMAGE_SUFFIXES

    def inspect_file(self, location: str) -> ImageFacts:
        return inspect_image(paths.read_bytes(location))

    def inspect(
        self, locations: list[str], sizes: list[int], scratch_file: Path | None
    ) -> list[ImageFacts | UnreadableFile]:
        """Reads the files in bulk, and leaves to Pillow only those that are unusual."""
        results: list[ImageFacts | UnreadableFile] = []
        for group, _ in group_by_size(sizes, tuning.file_read_bytes, len(sizes)):
            contents = read_files(locations[group], sizes[group])
            for index, facts in enumerate(ordinary_pictures(contents)):
                try:
                    results.append(facts or inspect_image(contents[index].as_py()))
                except UnreadableFile as fault:
                    results.append(fault.without_traceback())
        return results

    def is_data(self, numbers: StoredNumbers) -> bool:
        """Takes a picture for data too, if it has more to keep and `channels` allows that."""
        has_more = numbers.has_spare_bands or (numbers.has_gaps and numbers.dtype == np.uint16)
        keeps_all = self.options.channels in (None, numbers.bands) and not self.options.image_format
        return not numbers.is_picture or (has_more and keeps_all)

    def describe(self, numbers: StoredNumbers) -> str:
        return f"{counted(numbers.bands, 'band')} of {numbers.dtype}"

    def losses(self, facts: ImageFacts) -> tuple[str, ...]:
        channels, nodata, numbers = self.options.channels, self.options.nodata, facts.numbers
        losses = []
        if facts.is_transparent and channels is None:
            losses.append(_PUT_ON_WHITE)
        if numbers and numbers.has_spare_bands and channels in (None, numbers.bands):
            losses.append(_BANDS_LEFT_OUT)
        # A value that the picture cannot hold is meant for a grid beside it.
        if numbers and nodata is not None and 0 <= nodata <= np.iinfo(numbers.dtype).max:
            losses.append(_NODATA_IGNORED)
        return tuple(losses)

    def settle_pictures(self, facts: Sequence[ImageFacts], findings: Findings) -> Self:
        if self.options.channels == 2:
            raise DataError("channels can be 2 only for audio. For images, set it to 1, 3 or 4.")
        channels = self.options.channels or max(file.channels for file in facts)
        wide_count = sum(file.is_wide for file in facts)
        if 0 < wide_count < len(facts):
            findings.note(
                f"{self.name!r} is uint16 for {counted(wide_count, 'file')}; "
                "the rest are scaled to it."
            )
        if any(file.is_wide and file.numbers and file.numbers.dtype != np.uint16 for file in facts):
            findings.note(
                f"{self.name!r} is uint16, which holds all its numbers. For the type that the "
                "files have, name it in features."
            )
        transparent_count = sum(file.is_transparent for file in facts)
        if transparent_count and self.options.channels and channels < _RGBA:  # Or else a warning.
            findings.note(
                f"Put {counted(transparent_count, 'transparent image')} on white. "
                "Set channels to 4 for alpha."
            )
        image_format = self.options.image_format
        if (image_format and wide_count) or (image_format == "jpeg" and channels == _RGBA):
            raise DataError(f"{self.name!r} has 16 bits or alpha. Leave image_format out.")
        if image_format == "jpeg":
            self._refuse_sides_too_long_for_jpeg(facts)
        shape = (*self.common_size(facts), channels)
        return dataclasses.replace(self, shape=shape, dtype=widest_type(facts))

    @property
    def feature(self) -> Feature:
        return self.picture_feature(is_mask=False)

    def widened_to(self, feature: Feature) -> Self:
        """Also makes grey files colour, and scales 8 bits to 16."""
        if len(feature.shape) != len(self.shape) or feature.np_dtype not in (np.uint8, np.uint16):
            return self
        channels = max(self.shape[-1] or 1, feature.shape[-1])
        shape = (*super().widened_to(feature).shape[:2], channels)
        dtype = np.promote_types(self.dtype, feature.np_dtype)
        return dataclasses.replace(self, shape=shape, dtype=dtype)

    def keeps_format(self, source_format: str) -> bool:
        return self.options.image_format in (None, source_format)

    def read_array(self, reference: Reference) -> np.ndarray:
        content = paths.read_bytes(reference["location"])
        pixels = image_pixels(content, self.shape[-1] or _RGB, self.dtype == np.uint16)
        size = self.stored_size(pixels.shape[:2])
        return pixels if size == pixels.shape[:2] else resize_pixels(pixels, size, is_mask=False)

    def encode(self, pixels: np.ndarray, source_format: str) -> bytes:
        """Uses PNG, which loses nothing, unless the options ask to change a JPEG."""
        options = self.options
        is_changed = options.resize or options.max_side or options.jpeg_quality
        stays_jpeg = source_format == "jpeg" and is_changed and pixels.shape[-1] < _RGBA
        image_format = options.image_format or ("jpeg" if stays_jpeg else "png")
        return encode_pixels(pixels, image_format, options.jpeg_quality or _DEFAULT_JPEG_QUALITY)

    @property
    def likeness(self) -> Likeness:
        return Likeness(self._signatures, search.group_copies, search.find_originals)

    @classmethod
    def preview(
        cls, feature: Feature, value: Any, value_range: tuple[float, float]
    ) -> Preview | None:
        if not isinstance(feature, features.Image) or np.ndim(value) != 3:
            return None
        if value.dtype != np.uint8:
            value = (value / max(value.max(), 1) * 255).astype(np.uint8)
        colours = value[..., 0] if value.shape[-1] < _RGB else value[..., :_RGB]
        return Preview(Image.fromarray(colours).convert("RGB"))

    def _signatures(self, references: pa.Array) -> np.ndarray:
        listed = references.to_pylist()
        if self.tile:
            rows = map(signatures.pixel_signature, self.read_arrays(listed))
        else:
            rows = map(self._file_signature, listed)
        return np.fromiter(rows, (np.uint8, signatures.SIGNATURE_BYTES), len(listed))

    def _file_signature(self, reference: Reference) -> np.ndarray:
        if not reference.get("blank_shape"):
            with contextlib.suppress(UnreadableFile):  # `read_arrays` says that it has changed.
                return signatures.file_signature(paths.read_bytes(reference["location"]))
        return signatures.pixel_signature(next(self.read_arrays([reference])))

    def _refuse_sides_too_long_for_jpeg(self, facts: Sequence[ImageFacts]) -> None:
        longest = max(max(self.stored_size(size)) for size in {file.shape for file in facts})
        if longest > _LONGEST_JPEG_SIDE:
            raise DataError(
                f"{self.name!r} has a side of {longest:,} pixels, and a JPEG's can be at most "
                f"{_LONGEST_JPEG_SIDE:,}. Set image_format to png."
            )
