"""Runs the `FillNaN` steps of an `augment.Compose` on columns, for `shardsmith.batches`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shardsmith.augment.steps.filling import FillNaN
from shardsmith.core.names import VALID_SUFFIX
from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError
from shardsmith.loading.columns import Columns, FlatColumn
from shardsmith.loading.features.leaves import Leaf


class FillingAugmenter:
    """Augments, and then fills NaN. It has the attributes and the methods of `Augmenter`.

    Args:
        first: The augmenter of the other steps, with a mosaic or without.
        fills: The step that fills each feature.
    """

    def __init__(self, first: Any, fills: Mapping[Place, FillNaN]) -> None:
        self._first = first
        self._fills = fills
        self._masks = {
            place: (*place[:-1], f"{place[-1]}{VALID_SUFFIX}")
            for place, step in fills.items()
            if step.mask
        }
        self.leaves: dict[Place, Leaf] = dict(first.leaves)
        for place, mask in self._masks.items():
            if mask in self.leaves:
                raise DataError(
                    f"The feature {name_of(mask)} exists already. "
                    f"Leave {name_of(place)!r} out of it."
                )
            self.leaves[mask] = self.leaves[place]._replace(dtype=np.dtype(bool))
        self.anchors: Any = first.anchors
        self.partners: int = first.partners
        self.sizes_of: Any = first.sizes_of

    def __call__(self, columns: Columns, positions: np.ndarray, bounds: np.ndarray) -> Columns:
        columns = dict(self._first(columns, positions, bounds))
        for place, step in self._fills.items():
            values, offsets = columns[place].values, columns[place].offsets
            is_valid = ~np.isnan(values)
            columns[place] = FlatColumn(np.where(is_valid, values, step.value), offsets)
            if step.mask:
                columns[self._masks[place]] = FlatColumn(is_valid, offsets)
        return columns

    def measure(
        self, sizes: Mapping[Place, np.ndarray], positions: np.ndarray, bounds: np.ndarray
    ) -> dict[Place, np.ndarray]:
        """Works out the sizes after the steps. A mask has those of its feature."""
        measured = self._first.measure(sizes, positions, bounds)
        return measured | {mask: measured[at] for at, mask in self._masks.items() if at in measured}
