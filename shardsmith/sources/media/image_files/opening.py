"""Opens image files with Pillow, and reads what their headers say."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator

from PIL import ExifTags, Image

from shardsmith.errors import UnreadableFile, short_repr

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".ppm", ".pgm", ".pbm"}
)
MAX_PIXELS = 170_000_000  # TensorFlow decodes up to 2**29 bytes, which is 179 million RGB pixels.
WIDE_COLOUR = re.compile(r"(?P<bands>RGB|RGBA|LA);16(?P<byte_order>[BLN])")  # As a raw mode.

# Values of the EXIF orientation.
UPRIGHT = 1
SIDEWAYS = range(5, 9)  # These swap height and width.
_ORIENTATIONS = range(1, 9)

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_SHOWN_BYTES = 24
_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS:,} pixels. Cut it up, or shrink it."


@contextlib.contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """Opens a still image. Pillow's errors, within the block too, become `UnreadableFile`."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableFile(_TOO_LARGE)
        if _has_several_frames(image):
            raise UnreadableFile("it has several frames. Save each as a file of its own.")
        yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableFile(_TOO_LARGE) from None
    except Image.UnidentifiedImageError:
        content = f"it begins {short_repr(data[:_SHOWN_BYTES])}" if data else "it is empty"
        raise UnreadableFile(f"not an image: {content}. Fetch it again, or remove it.") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error) as error:
        raise UnreadableFile(f"damaged ({error}). Fetch it again, or remove it.") from None


def _has_several_frames(image: Image.Image) -> bool:
    if image.format == "MPO":  # A phone's MPO is a JPEG with previews after it.
        return False
    return getattr(image, "is_animated", False)  # Pillow's documented way: some formats lack it.


def orientation(image: Image.Image) -> int:
    """Returns the EXIF orientation that is still to be applied to an image."""
    if image.format == "TIFF":  # Pillow turns a TIFF itself.
        return UPRIGHT
    if "exif" not in image.info and "xmp" not in image.info:
        return UPRIGHT
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if value in _ORIENTATIONS else UPRIGHT


def raw_mode(image: Image.Image) -> str:
    """Returns how the file packs a pixel, such as `RGB;16B`."""
    if not image.tile:
        return ""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, str) else str(arguments[0])


def has_wide_channels(image: Image.Image) -> bool:
    """Tells whether the file has integer channels of more than 8 bits."""
    return image.mode.startswith("I") or WIDE_COLOUR.fullmatch(raw_mode(image)) is not None
