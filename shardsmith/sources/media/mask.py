"""Decides which image files are segmentation masks, and stores their class ids."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from PIL import ImageColor

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted, list_some
from shardsmith.schema.types import Feature, features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import colour_maps
from shardsmith.sources.media.bands import MaskBandsMedia
from shardsmith.sources.media.image_files import mask_facts
from shardsmith.sources.media.image_files.decoding import read_stored
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES
from shardsmith.sources.media.image_files.pixels import encode_pixels, resize_pixels
from shardsmith.sources.media.image_files.stored_image import StoredImage
from shardsmith.sources.media.medium import Preview
from shardsmith.sources.media.picture import PictureMedia, widest_type
from shardsmith.sources.media.raster import Reference
from shardsmith.storage import paths
from shardsmith.upstream import is_mask

Colour: TypeAlias = tuple[int, ...]  # Red, green and blue.

_MASK_NAMES = re.compile(r"mask|seg|annotation|trimap", re.IGNORECASE)
_LABEL_NAMES = re.compile(r"label|^gt$", re.IGNORECASE)
_MAX_CLASSES = 256
_CHANNEL_WEIGHTS = np.array([1 << 16, 1 << 8, 1])  # They make one number of a colour.
_BANDS_LEFT_OUT = (
    "bands beyond the colours were left out of {name!r}. "
    "To have all their numbers, set features to {name}=float32."
)


@dataclasses.dataclass(frozen=True)
class MaskMedia(PictureMedia):
    """Pictures in which each pixel is a class id.

    Attributes:
        colours: The colour of each class id, if the files hold colours and not ids.
    """

    kind = "mask"
    suffixes = IMAGE_SUFFIXES
    stands_alone = False
    integer_padding = 255
    data_medium = MaskBandsMedia

    colours: tuple[Colour, ...] = ()

    @classmethod
    def claims(cls, name: str, file: SourceFile) -> bool:
        """Takes image files that are named like masks, and lossless ones named like labels."""
        if file.suffix not in cls.suffixes:
            return False
        if _MASK_NAMES.search(name):
            return True
        is_jpeg = file.suffix.startswith(".j")
        return _LABEL_NAMES.search(name) is not None and not is_jpeg

    def inspect_file(self, location: str) -> ImageFacts:
        return mask_facts.inspect_mask(paths.read_bytes(location))

    def losses(self, facts: ImageFacts) -> tuple[str, ...]:
        return (_BANDS_LEFT_OUT,) if facts.numbers and facts.numbers.has_spare_bands else ()

    def settle_pictures(self, facts: Sequence[ImageFacts], findings: Findings) -> Self:
        colours = self._class_colours(facts, findings)
        if colours:
            findings.mask_colours[self.name] = [_hex(colour) for colour in colours]
        shallow_count = sum(file.is_shallow for file in facts)
        if 0 < shallow_count < len(facts):
            findings.warn(
                f"{self.name!r} has {counted(shallow_count, 'file')} of fewer than 8 bits, in "
                "which white is a small id such as 1. If white is 255 in the others, save them "
                "all alike."
            )
        shape = (*self.common_size(facts), 1)
        return dataclasses.replace(self, shape=shape, dtype=widest_type(facts), colours=colours)

    @property
    def feature(self) -> Feature:
        return self.picture_feature(is_mask=True)

    def keeps_format(self, source_format: str) -> bool:
        return True

    def read_array(self, reference: Reference) -> np.ndarray:
        ids = self._class_ids(read_stored(paths.read_bytes(reference["location"])))
        size = self.stored_size(ids.shape[:2])
        return ids if size == ids.shape[:2] else resize_pixels(ids, size, is_mask=True)

    def encode(self, pixels: np.ndarray, source_format: str) -> bytes:
        return encode_pixels(pixels, "png", quality=100)

    @classmethod
    def holds(cls, feature: Feature, value: Any) -> bool:
        """Tells whether a loaded value is one mask."""
        return isinstance(feature, features.Image) and is_mask(feature) and np.ndim(value) == 3

    @classmethod
    def preview(
        cls, feature: Feature, value: Any, value_range: tuple[float, float]
    ) -> Preview | None:
        return Preview(colour_maps.class_map(value)) if cls.holds(feature, value) else None

    def _class_colours(self, facts: Sequence[ImageFacts], findings: Findings) -> tuple[Colour, ...]:
        """Returns the colour of each class id, or nothing if the files hold the ids."""
        seen = sorted(frozenset().union(*(file.colours for file in facts)))
        if self.options.mask_colors:
            given = _parse_colours(self.options.mask_colors)
            if others := [_hex(colour) for colour in seen if colour not in given]:
                raise DataError(
                    f"{self.name!r} has colours not in mask_colors: {list_some(others)}."
                )
            return given
        if all(red == green == blue for red, green, blue in seen):
            return ()
        if len(seen) > _MAX_CLASSES or not all(file.colours for file in facts):
            raise DataError(
                f"The files of {self.name!r} hold over {_MAX_CLASSES} colours, or mix colours with "
                "class ids. Set mask_colors to the colour of each class, or make it an image in "
                "features."
            )
        legend = ", ".join(f"{class_id} is {_hex(colour)}" for class_id, colour in enumerate(seen))
        findings.note(f"In {self.name!r}, class {legend}. Set mask_colors to fix these ids.")
        return tuple(seen)

    def _class_ids(self, image: StoredImage) -> np.ndarray:
        if not self.colours or not mask_facts.has_colours(image):
            return mask_facts.mask_ids(image).astype(self.dtype)
        codes = np.array(self.colours) @ _CHANNEL_WEIGHTS
        order = np.argsort(codes)
        pixels = mask_facts.mask_colours(image)
        ids = np.empty((*pixels.shape[:2], 1), self.dtype)
        for rows in arrays.stripes(pixels):
            pixel_codes = pixels[rows] @ _CHANNEL_WEIGHTS
            ids[rows, :, 0] = order[np.searchsorted(codes, pixel_codes, sorter=order)]
        return ids


def _parse_colours(names: Sequence[str]) -> tuple[Colour, ...]:
    try:
        return tuple(ImageColor.getrgb(name)[:3] for name in names)
    except ValueError as error:
        raise DataError(f"mask_colors: {error}. Write colours as #ff0000.") from None


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
