"""Reads NumPy's `.npy` files."""

import io

import numpy as np

from shardsmith.errors import UnreadableFile

_NUMBER_KINDS = "biuf"  # Booleans, signed and unsigned integers, and floats.


def read_npy(data: bytes) -> np.ndarray:
    """Returns the numbers in a file. Pickled objects are refused, since they can run code."""
    try:
        values = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise UnreadableFile(f"not a plain NumPy array ({error}). Save it again.") from None
    if values.dtype.kind not in _NUMBER_KINDS or values.ndim == 0:
        raise UnreadableFile(
            f"it holds {values.dtype} of shape {values.shape}, not a grid of numbers."
        )
    return values
