"""Reads NumPy's `.npy` files."""

import tokenize
from typing import BinaryIO

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.grid_files.grid import Grid

_NUMBER_KINDS = "biuf"  # Booleans, signed and unsigned integers, and floats.
# The header is a Python literal, so a damaged one fails as Python source does.
_HEADER_FAULTS = (TypeError, SyntaxError, OverflowError, tokenize.TokenError)
_SEVERAL_ARRAYS = (
    "only the first of several arrays was read for {name!r}. Save each as a file of its own."
)


def read_npy(stream: BinaryIO) -> Grid:
    """Returns the numbers in a file. Pickled objects are refused, since they can run code."""
    try:
        values = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, EOFError, MemoryError, *_HEADER_FAULTS) as error:
        raise UnreadableFile(f"not a plain NumPy array ({error}). Save it again.") from None
    if values.dtype.kind not in _NUMBER_KINDS or values.ndim == 0:
        raise UnreadableFile(
            f"it holds {values.dtype} of shape {values.shape}, not a grid of numbers."
        )
    has_another = stream.read(np.lib.format.MAGIC_LEN).startswith(np.lib.format.MAGIC_PREFIX)
    return Grid(values, cautions=(_SEVERAL_ARRAYS,) if has_another else ())
