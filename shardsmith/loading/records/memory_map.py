"""Maps local files into memory, and keeps no descriptor open for them."""

import os

import numpy as np
import pyarrow as pa


def map_file(path: str) -> tuple[np.ndarray, os.stat_result]:
    """Returns a file's bytes, which stay mapped while they are referred to, and its status."""
    # Python's own `mmap` holds a descriptor for each file, and a process may have only 1,024.
    with pa.memory_map(os.fsencode(path)) as file:
        return np.frombuffer(file.read_buffer(), np.uint8), os.fstat(file.fileno())
