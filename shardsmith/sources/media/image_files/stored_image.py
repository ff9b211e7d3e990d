"""Holds the numbers that an image file stores, and turns them into the pixels of a picture."""

import dataclasses
import enum

import numpy as np

BYTE_MAX, WIDE_MAX = 0xFF, 0xFFFF


class Colours(enum.Enum):
    """Lists the ways in which an image's first bands make a picture."""

    GREY = enum.auto()
    WHITE_IS_ZERO = enum.auto()
    PALETTE = enum.auto()
    RGB = enum.auto()
    CMYK = enum.auto()

    @property
    def bands(self) -> int:
        """How many bands that takes."""
        return {Colours.RGB: 3, Colours.CMYK: 4}.get(self, 1)


class Alpha(enum.Enum):
    """Lists the kinds of alpha that may follow the colours."""

    STRAIGHT = enum.auto()
    PREMULTIPLIED = enum.auto()
    KEYED = enum.auto()  # The file has no such band, but names the colours that are transparent.


@dataclasses.dataclass(frozen=True)
class StoredImage:
    """An image's numbers, with no scaling for display, and what the file says that they mean.

    Attributes:
        values: The numbers, upright and with any bands last. A single band has no axis.
        format: Pillow's name for the file's format.
        colours: How the first bands make a picture, or None if they make none.
        greatest: The value of a colour at its fullest, if that is not the greatest of the type.
        alpha: What kind of alpha follows the colours, if any.
        palette: The red, green and blue of each of 256 indices.
        gaps: Which cells the file marks as holding no data, if any do.
        has_frames: Whether `values` is several images, in the shape that the file gives them.
        is_lossy: Whether its compression may have changed the numbers.
        cautions: What the user must be warned of. `{name}` stands for the feature's name.
    """

    values: np.ndarray
    format: str
    colours: Colours | None = None
    greatest: int | None = None
    alpha: Alpha | None = None
    palette: np.ndarray | None = None
    gaps: np.ndarray | None = None
    has_frames: bool = False
    is_lossy: bool = False
    cautions: tuple[str, ...] = ()

    @property
    def bands(self) -> np.ndarray:
        """The numbers by height, width and band."""
        return np.atleast_3d(self.values)

    @property
    def is_grey(self) -> bool:
        """Whether its picture is of one channel."""
        return self.colours in (Colours.GREY, Colours.WHITE_IS_ZERO)

    @property
    def fits_16_bit_grey(self) -> bool:
        """Whether it is one band of integers from 0 to 65,535."""
        is_integers = self.bands.shape[-1] == 1 and self.values.dtype.kind in "iu"
        return is_integers and bool(self.values.min() >= 0 and self.values.max() <= WIDE_MAX)

    @property
    def has_spare_bands(self) -> bool:
        """Whether it has a picture, and bands that are no part of it, such as infrared."""
        if self.colours is None:
            return False
        return self.bands.shape[-1] > self.colours.bands + (self.alpha is not None)

    @property
    def opacity(self) -> np.ndarray | None:
        """The band of alpha, by height and width."""
        if self.colours is None or self.alpha is None:
            return None
        return self.bands[..., self.colours.bands]

    @property
    def has_alpha_apart(self) -> bool:
        """Whether it has alpha that is not a band of data, as it is in a TIFF or in RGBA."""
        if self.alpha is None or self.format == "TIFF":
            return False
        return self.alpha == Alpha.KEYED or self.colours != Colours.RGB

    @property
    def is_transparent(self) -> bool:
        """Whether any pixel is less than opaque."""
        opacity = self.opacity
        return opacity is not None and bool(opacity.min() < np.iinfo(opacity.dtype).max)

    def pixels(self) -> np.ndarray:
        """Returns its picture as grey, RGB or RGBA, over the full range of 8 or 16 bits."""
        colour = self._colour()
        if self.opacity is None:
            return colour
        opacity = self.opacity[..., None]
        if self.alpha == Alpha.PREMULTIPLIED:
            full = np.iinfo(colour.dtype).max
            straight = colour.astype(np.uint32) * full // np.maximum(opacity, 1)
            colour = np.where(opacity > 0, straight.clip(max=full), 0).astype(colour.dtype)
        return np.dstack([np.broadcast_to(colour, (*colour.shape[:2], 3)), opacity])

    def _colour(self) -> np.ndarray:
        if self.palette is not None:
            return self.palette[self.bands[..., 0]]
        colour = self.bands[..., : self.colours.bands if self.colours else 1]
        dtype, full = colour.dtype, np.iinfo(colour.dtype).max
        if self.greatest:
            colour = np.rint(colour / self.greatest * full).clip(max=full).astype(dtype)
        if self.colours == Colours.WHITE_IS_ZERO:
            return full - colour
        if self.colours == Colours.CMYK:
            light = (full - colour).astype(np.uint32)
            return ((light[..., :3] * light[..., 3:] + full // 2) // full).astype(dtype)
        return colour
