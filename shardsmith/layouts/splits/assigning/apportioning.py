"""Hands units to splits one after another, so that every class stays in proportion."""

from typing import NamedTuple

import numpy as np

from shardsmith.core.kernels import kernel

_LARGEST_CARRY = 0.49  # Under a half, so a class whose shares are whole numbers gets just those.


class Allotment(NamedTuple):
    """Says what there is to hand out, and what each split has got so far.

    Attributes:
        shares: The fraction of each split.
        totals: The weight of each class.
        units_left: How many of the units that have each class are still to come.
        held: The weight that each split has of each class, by class and split.
        carries: What the rounding of earlier classes counts for, by class and split.
        surpluses: How much more weight each split has than its share of all so far.
    """

    shares: np.ndarray
    totals: np.ndarray
    units_left: np.ndarray
    held: np.ndarray
    carries: np.ndarray
    surpluses: np.ndarray

    @classmethod
    def blank(cls, shares: np.ndarray, totals: np.ndarray, unit_counts: np.ndarray) -> "Allotment":
        """Returns the allotment before any unit is handed out."""
        held, carries = np.zeros((2, len(totals), len(shares)))
        return cls(shares, totals, unit_counts.copy(), held, carries, np.zeros(len(shares)))


@kernel(steps=lambda order, offsets, classes, weights, shares, *_: 9 * len(classes) * len(shares))
def apportion(
    order: np.ndarray,
    offsets: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
    units_left: np.ndarray,
    held: np.ndarray,
    carries: np.ndarray,
    surpluses: np.ndarray,
) -> np.ndarray:
    """Returns the split of each unit, and updates the fields of an `Allotment`.

    A unit goes where it adds least to the chi-squared distance from the shares. For single rows
    of one class, that is Sainte-Laguë's method for seats. But when a class has only as many units
    left as there are splits that lack it, they go to those splits, the largest first.
    """
    splits = np.empty(len(order), np.int64)
    costs, needs = np.empty(len(shares)), np.empty(len(shares))
    for unit in order:
        costs[:] = 0
        needs[:] = 0
        for entry in range(offsets[unit], offsets[unit + 1]):
            class_, weight = classes[entry], weights[entry]
            lacking = 0
            for split in range(len(shares)):
                lacking += 1 if held[class_, split] == 0 else 0
            for split in range(len(shares)):
                if lacking == len(shares):  # Else small classes would all be rounded the same way.
                    carry = min(surpluses[split], _LARGEST_CARRY)
                    carries[class_, split] = max(carry, -_LARGEST_CARRY)
                before = held[class_, split] + carries[class_, split]
                costs[split] += weight * (2 * before + weight) / (shares[split] * totals[class_])
                if held[class_, split] == 0 and units_left[class_] <= lacking:
                    needs[split] += shares[split]

        best = 0
        for split in range(1, len(shares)):
            if needs[split] > needs[best] or (
                needs[split] == needs[best] and costs[split] < costs[best]
            ):
                best = split
        splits[unit] = best
        for entry in range(offsets[unit], offsets[unit + 1]):
            held[classes[entry], best] += weights[entry]
            units_left[classes[entry]] -= 1
            surpluses[best] += weights[entry]
            for split in range(len(shares)):
                surpluses[split] -= shares[split] * weights[entry]
    return splits
