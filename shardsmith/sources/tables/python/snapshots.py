"""Copies rows as they are yielded, since a generator may fill one dict or array again and again."""

import dataclasses
import io
import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from shardsmith.sources.text_files import MAX_DEPTH

_IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None)})
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_TIFF_MODES = ("F", "I", "I;16B", "I;16L", "CMYK")
_OFFSET_BYTES = 8


@dataclasses.dataclass(frozen=True)
class EncodedImage:
    """Holds a Pillow image as the content of a file."""

    content: bytes


def snapshot(value: Any, depth: int = 0) -> tuple[Any, int]:
    """Returns a copy that nothing else can change, and about how many bytes it takes.

    Its containers are plain dicts, lists and NumPy arrays of numbers.

    Raises:
        RecursionError: If the value is nested too deeply, or holds itself.
    """
    kind = type(value)
    if kind is dict or kind is list:
        parts = value.values() if kind is dict else value
        if _IMMUTABLE.issuperset(map(type, parts)):
            return value.copy(), sum(map(sys.getsizeof, parts), sys.getsizeof(value))
        if depth > MAX_DEPTH:
            raise RecursionError
        copies, sizes = zip(*[snapshot(part, depth + 1) for part in parts], strict=True)
        copy = dict(zip(value, copies, strict=True)) if kind is dict else list(copies)
        return copy, sum(sizes)
    if kind in _IMMUTABLE:
        return value, sys.getsizeof(value)
    if isinstance(value, Image.Image):
        content = _image_file(value)
        return EncodedImage(content), len(content)
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        return _copy_array(value)
    plain = _as_builtin(value)
    return (value, sys.getsizeof(value)) if plain is value else snapshot(plain, depth)


def _copy_array(array: np.ndarray) -> tuple[Any, int]:
    if np.ma.is_masked(array):
        if array.dtype.kind != "f":  # It has no NaN, so its gaps become missing items of lists.
            return snapshot(array.tolist())
        array = np.ma.filled(array, np.nan)
    copy = np.array(array, array.dtype.newbyteorder("="), order="C")
    innermost_lists = copy.size // max(1, copy.shape[-1])
    return copy, sys.getsizeof(copy) + _OFFSET_BYTES * innermost_lists


def _as_builtin(value: Any) -> Any:
    """Returns the dict, list, array or scalar that an object stands for, or else the object."""
    if value is np.ma.masked:
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.void) and value.dtype.names and not value.ndim:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, np.ndarray):
        return list(np.asanyarray(value)) if value.ndim else value[()]
    if isinstance(value, list | tuple | range):
        return list(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.str_ | np.bytes_):
        return value.item()
    if hasattr(value, "__array__") and not isinstance(value, np.generic):  # A framework's tensor.
        return np.asarray(value)
    return value


def _image_file(image: Any) -> bytes:
    """Returns the file that an untouched image was opened from, or else its pixels, losslessly."""
    is_undecoded = getattr(image, "tile", None) and image.fp and not image.decoderconfig
    if is_undecoded and image.format in ("JPEG", "PNG") and not getattr(image, "is_animated", 0):
        image.fp.seek(0)
        return image.fp.read()
    if image.mode not in (*_PNG_MODES, *_TIFF_MODES):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    stream = io.BytesIO()
    if image.mode in _PNG_MODES:
        image.save(stream, "PNG", compress_level=1)
    else:
        image.save(stream, "TIFF", compression="raw")
    return stream.getvalue()
