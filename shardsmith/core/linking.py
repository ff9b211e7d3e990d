"""Joins items into groups, given pairs that belong together."""

import numpy as np


def link(firsts: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Returns the first item of each item's group, once some pairs have joined their groups.

    Args:
        firsts: The first item of each item's group so far. At the start, `np.arange(count)`.
        left: One item of each pair.
        right: The other item of each pair.
    """
    firsts = firsts.copy()
    while (are_apart := firsts[left] != firsts[right]).any():
        left, right = firsts[left[are_apart]], firsts[right[are_apart]]
        np.minimum.at(firsts, np.maximum(left, right), np.minimum(left, right))
        while (firsts != (further := firsts[firsts])).any():
            firsts = further
    return firsts
