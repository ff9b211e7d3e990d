"""Holds the limits on the size of an image, whether it is read as a picture, a mask or a grid."""

from shardsmith.errors import DataError, UnreadableFile

MAX_PIXELS = 170_000_000  # TensorFlow decodes up to 2**29 bytes, which is 179 million RGB pixels.
MAX_BYTES = 2_000_000_000  # A `tf.Example` holds less than 2 GiB.
TOO_MANY_PIXELS = f"it has more than the limit of {MAX_PIXELS:,} pixels. Cut it up, or shrink it."


def check_size(height: int, width: int, decoded_bytes: int = 0) -> None:
    """Refuses a file whose header declares too much, before any of it is decoded.

    Raises:
        UnreadableFile: If it has too many pixels, or too many bytes in all its bands and frames.
    """
    if height * width > MAX_PIXELS:
        raise UnreadableFile(TOO_MANY_PIXELS)
    if decoded_bytes > MAX_BYTES:
        raise UnreadableFile("its values take more than the limit of 2 GB. Cut it up.")


def check_option(name: str, height: int, width: int) -> None:
    """Refuses an option that would make images or tiles too large."""
    if height * width > MAX_PIXELS:
        raise DataError(
            f"{name} gives {height}x{width}, which is more than the limit of {MAX_PIXELS:,} "
            f"pixels. Set {name} to a smaller size."
        )
