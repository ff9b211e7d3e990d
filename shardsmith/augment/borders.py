"""Decides what shows beyond the edge of a raster: a mirror image, the edge, or a fill."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import tensorflow as tf

from shardsmith.augment.kinds import MASKS, RASTERS
from shardsmith.core.filling import to_fill_value
from shardsmith.errors import DataError, short_repr, suggestion

Border: TypeAlias = Literal["fill", "edge", "reflect"]

# A mirror image would show objects that have no boxes, and vectors that point the wrong way.
_TRUE_IN_A_MIRROR = ("image", "mask", "grid", "label")


def check_border(border: object, fill: object) -> None:
    """Refuses a `border` or a `fill` that `Compose` does not take."""
    if border not in (None, "reflect", "edge", "fill"):
        raise DataError(f"border is 'reflect', 'edge' or 'fill', not {short_repr(border)}.")
    if not isinstance(fill, Mapping | None):
        raise DataError(
            f"fill maps targets to values, as in {{'mask': 255}}, not {short_repr(fill)}."
        )


def default_border(kinds: Iterable[str], has_fill: bool) -> Border:
    """Returns "reflect", unless there is a fill to show or a target that a mirror makes untrue."""
    if has_fill or any(kind not in _TRUE_IN_A_MIRROR for kind in kinds):
        return "fill"
    return "reflect"


def fill_values(
    fill: Mapping[Any, Any], targets: Mapping[str, tf.Tensor], kinds: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the value that each raster gets where it has no source.

    Args:
        fill: The values that the user gave, for some of the targets.
        targets: The values of each target, by its name.
        kinds: The kind of each target.
    """
    requested = {str(name): value for name, value in fill.items()}
    rasters = [name for name, kind in kinds.items() if kind in RASTERS]
    for name in requested:
        if name not in rasters:
            raise DataError(f"fill: there is no target {name!r}. {suggestion(name, rasters)}")
    fills = {}
    for name in rasters:
        dtype = np.dtype(targets[name].dtype.as_numpy_dtype)
        value = requested.get(name, _default_fill(kinds[name], dtype))
        fills[name] = to_fill_value(value, dtype, f"The fill of {name!r}")
    return fills


def _default_fill(kind: str, dtype: np.dtype) -> float:
    can_hold_gaps = dtype.kind == "f" and kind not in ("image", *MASKS)
    return math.nan if can_hold_gaps else 0
