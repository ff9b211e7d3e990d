"""Makes the field that stands for each object's mask until it is drawn."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.layouts.annotated.masks.shapes import REASONS, Verdict, check_shapes
from shardsmith.layouts.box_checks import Canvases


class CheckedMasks(NamedTuple):
    """Holds a reference to each object's outline, and the `Verdict` on it."""

    references: pa.Array
    verdicts: np.ndarray

    @property
    def is_absent(self) -> np.ndarray:
        """Whether each object lacks an outline, so that its mask is empty."""
        return self.verdicts == Verdict.ABSENT

    def faults(self) -> Iterator[tuple[np.ndarray, str]]:
        """Yields which objects have each fault, and its reason."""
        for verdict, reason in REASONS.items():
            mend = "Mend it, or set columns to image,objects/bbox,objects/label for no masks."
            yield self.verdicts == verdict, f"{reason} {mend}"


def check_masks(
    shapes: pa.ChunkedArray, rows: np.ndarray, in_pixels: bool, canvases: Canvases
) -> CheckedMasks:
    """Checks the outlines in some rows of `shapes`, given the canvas of each."""
    sizes = np.ones((len(shapes), 2), np.int32)
    sizes[rows] = canvases.sizes
    fields = {
        "shape": rows,
        "height": sizes[rows, 0],
        "width": sizes[rows, 1],
        "orientation": canvases.orientations.astype(np.uint8),
    }
    references = arrays.struct_array({name: pa.array(values) for name, values in fields.items()})
    return CheckedMasks(references, check_shapes(shapes, sizes, in_pixels)[rows])
