"""Opens image files with Pillow, and reads what their headers say."""

import contextlib
import io
import re
import struct
from collections.abc import Iterator

from PIL import ExifTags, Image

from shardsmith.errors import UnreadableFile, short_repr
from shardsmith.sources.media.size_limit import TOO_MANY_PIXELS, check_size

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".ppm", ".pgm", ".pbm"}
)
SEVERAL_FRAMES = "it has several frames. Save each as a file of its own."

# Values of the EXIF orientation.
UPRIGHT = 1
SIDEWAYS = range(5, 9)  # These swap height and width.
UPSIDE_DOWN, MIRRORED = (3, 4, 7, 8), (2, 3, 6, 7)  # These flip an axis, after any swap.
_ORIENTATIONS = range(1, 9)

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_FAULTS = (OSError, SyntaxError, ValueError, EOFError, IndexError, OverflowError, struct.error)
_SHOWN_BYTES = 24
# The start of a frame with 9 to 16 bits a value.
_DEEP_JPEG = re.compile(rb"\xff\xd8.*?\xff[\xc1-\xc3]\x00[\x0b\x11][\x09-\x10]", re.DOTALL)
_OTHER_FORMATS = {
    "HEIC": re.compile(rb".{4}ftyp(hei[cx]|mif1)", re.DOTALL),
    "JPEG 2000": re.compile(rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    "JPEG XL": re.compile(rb"\0\0\0\x0cJXL |\xff\x0a"),
}


@contextlib.contextmanager
def open_image(data: bytes) -> Iterator[Image.Image]:
    """Opens a still image. Pillow's errors, within the block too, become `UnreadableFile`."""
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_size(image.height, image.width)
        if _has_several_frames(image):
            raise UnreadableFile(SEVERAL_FRAMES)
        yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableFile(TOO_MANY_PIXELS) from None
    except Image.UnidentifiedImageError:
        raise _unidentified(data) from None
    except _FAULTS as error:
        if str(error).startswith("Unsupported BMP"):
            raise unsupported("BMP", str(error)) from None
        raise damaged(str(error)) from None


def damaged(reason: str) -> UnreadableFile:
    """Returns the error for a file that breaks the rules of its format."""
    return UnreadableFile(f"damaged ({reason}). Fetch it again, or remove it.")


def unsupported(file_format: str, reason: str) -> UnreadableFile:
    """Returns the error for a file that may be sound, but that no decoder here reads."""
    return UnreadableFile(
        f"this kind of {file_format} cannot be read ({reason}). Save it as a PNG or a plain TIFF."
    )


def _unidentified(data: bytes) -> UnreadableFile:
    if _DEEP_JPEG.match(data):
        return unsupported("JPEG", "it has more than 8 bits a channel")
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(data):
            return unsupported("image", f"it is {name}")
    content = f"it begins {short_repr(data[:_SHOWN_BYTES])}" if data else "it is empty"
    return UnreadableFile(f"not an image: {content}. Fetch it again, or remove it.")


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


def declared_orientation(data: bytes) -> int:
    """Returns the orientation that a file declares, whichever decoder applies it."""
    try:
        with open_image(data) as image:
            if image.format != "TIFF":
                return orientation(image)
            value = image.getexif().get(ExifTags.Base.Orientation)
    except UnreadableFile:  # Pillow opens only some TIFFs.
        return UPRIGHT
    return value if value in _ORIENTATIONS else UPRIGHT


def raw_mode(image: Image.Image) -> str:
    """Returns how the file packs a pixel, such as `RGB;16B`."""
    if not image.tile:
        return ""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, str) else str(arguments[0])
