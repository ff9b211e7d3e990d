"""Asks libjpeg what is wrong with a JPEG. Pillow hides its warnings, and stops at the last row.

TensorFlow bears with warnings too, but reads on, and fails unless it comes to an end marker.
"""

import re
from typing import NamedTuple

import simplejpeg


class _Quirk(NamedTuple):
    """A harmless field that some cameras fill in wrongly, and how to correct it."""

    warning: str
    pattern: bytes
    replacement: bytes


_QUIRKS = (
    _Quirk("unknown JFIF revision", rb"(?s)JFIF\0.", b"JFIF\0\1"),
    _Quirk("Invalid SOS parameters", rb"(?s)(\xff\xda\x00\x0c\x03.{6})...", rb"\1\0?\0"),
)
_LOST_PIXELS = re.compile("[Pp]remature end|bad .* code|instead of RST|Inconsistent progression")
_PADDING_AT_THE_END = "extraneous bytes before marker 0xd9"


def reads_to_the_end(data: bytes) -> bool:
    """Tells whether TensorFlow is sure to decode a JPEG file.

    Raises:
        ValueError: If some of the pixels are lost.
    """
    complaint = _first_complaint(data)
    for quirk in _QUIRKS:
        if quirk.warning in complaint:  # This warning would hide any later one.
            data = re.sub(quirk.pattern, quirk.replacement, data)
            complaint = _first_complaint(data)
    if _LOST_PIXELS.search(complaint):
        raise ValueError(complaint)
    return not complaint or complaint.endswith(_PADDING_AT_THE_END)


def _first_complaint(data: bytes) -> str:
    """Returns libjpeg's first warning or error, or "" if it has none."""
    try:
        _, _, colour_space, _ = simplejpeg.decode_jpeg_header(data)
        output_space = "CMYK" if colour_space in ("CMYK", "YCCK") else "GRAY"
        # At the smallest scale, all of the file is read but most of the arithmetic skipped.
        simplejpeg.decode_jpeg(data, output_space, min_height=1, min_width=1)
    except (ValueError, KeyError) as error:
        return str(error)
    return ""
