"""Asks libjpeg what is wrong with a JPEG. Pillow hides its warnings, and stops at the last row.

TensorFlow bears with warnings too, but reads on, and fails unless it comes to an end marker.
"""

import re

import simplejpeg

_LOST_PIXELS = re.compile("[Pp]remature end|bad .* code|instead of RST|Inconsistent progression")
# Harmless fields that some cameras fill in wrongly. A warning about one would hide any later one.
_QUIRKS = {
    "unknown JFIF revision": (rb"(?s)JFIF\0.", b"JFIF\0\1"),
    "Invalid SOS parameters": (rb"(?s)(\xff\xda\x00\x0c\x03.{6})...", rb"\1\0?\0"),
}


def reads_to_the_end(data: bytes) -> bool:
    """Whether TensorFlow is sure to. Raises ValueError if some of the pixels are lost."""
    complaint = _first_complaint(data)
    for quirk, (wrong, right) in _QUIRKS.items():
        if quirk in complaint:
            complaint = _first_complaint(data := re.sub(wrong, right, data))
    if _LOST_PIXELS.search(complaint):
        raise ValueError(complaint)
    return not complaint or complaint.endswith("extraneous bytes before marker 0xd9")


def _first_complaint(data: bytes) -> str:
    try:
        has_ink = simplejpeg.decode_jpeg_header(data)[2] in ("CMYK", "YCCK")
        # At the smallest scale, all of the file is read but most of the arithmetic skipped.
        simplejpeg.decode_jpeg(data, "CMYK" if has_ink else "GRAY", min_height=1, min_width=1)
    except (ValueError, KeyError) as error:
        return str(error)
    return ""
