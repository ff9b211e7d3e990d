"""The quick way through a text grid that holds short decimals and nothing else."""

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.kernels import kernel
from shardsmith.sources.text_files import CR, LF

_MINUS, _POINT, _ZERO, _NINE, _N, _A = b"-.09na"
_EXACT_DIGITS = 15  # Both sides of the division are then exact, so it rounds rightly.
_POWERS_OF_TEN = 10.0 ** np.arange(_EXACT_DIGITS + 1)


def read_bare_grid(text: bytes, delimiter: int) -> np.ndarray | None:
    """None if the text holds anything else, or if its first row or column could be labels."""
    data = np.frombuffer(text + b"\n\n\n", np.uint8)
    values = new_bytes(8 * (len(data) // 2)).view(np.float64)
    count, width = _parse(data, delimiter, values)
    if not count:
        return None
    grid = values[:count].reshape(-1, width)
    return None if [0, 1] in (grid[0, :2].tolist(), grid[:2, 0].tolist()) else grid


@kernel(steps=lambda *_: 1 << 60)
def _parse(data: np.ndarray, delimiter: int, values: np.ndarray) -> tuple[int, int]:
    at = count = row_start = width = 0
    while at < len(data) - 2:
        is_negative = data[at] == _MINUS
        at = start = at + is_negative
        number, point = 0, -1
        while True:
            byte = data[np.uint64(at)]
            if _ZERO <= byte <= _NINE:
                number = number * 10 + (byte - _ZERO)
            elif byte == _POINT and point < 0:
                point = at
            else:
                break
            at += 1
        if 0 < at - start - (point >= 0) <= _EXACT_DIGITS:
            value = number / _POWERS_OF_TEN[at - point - 1 if point >= 0 else 0]
        elif at == start and (byte | 32, data[at + 1] | 32, data[at + 2] | 32) == (_N, _A, _N):
            value, at = np.nan, at + 3
        else:
            return 0, 0
        values[count], count = -value if is_negative else value, count + 1
        if data[at] == delimiter:
            at += 1
            continue
        if data[at] not in (LF, CR) or count - row_start != (width or count):
            return 0, 0
        width, row_start = count - row_start, count
        while at < len(data) and data[at] in (LF, CR):
            at += 1
    return count * (count == row_start), width
