"""Scrambles 64-bit numbers as SplitMix64 does, in NumPy and within kernels.

Splits, ledgers and the order of batches depend on every constant here. Numba's cache of a kernel in
another file would not notice a change, either.
"""

from typing import Any

import numpy as np

from shardsmith.core.kernels import subroutine

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Its fraction, which is the step between states.


@subroutine
def mix(bits: Any) -> Any:
    """Spreads each bit of a uint64, or of each in an array, over all 64. It maps one to one."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@subroutine
def scramble(state: Any) -> Any:
    """Returns the number that SplitMix64 draws from a state. Unlike `mix`, it changes 0."""
    return mix(state + GOLDEN_RATIO)
