"""Holds the targets of a batch while steps work on them, and keeps their resolutions aligned."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from shardsmith.augment.borders import Border
from shardsmith.augment.kinds import RASTERS
from shardsmith.augment.tensors import Length, Size, raster_size, require
from shardsmith.augment.warping.boxes import warp_boxes
from shardsmith.augment.warping.keypoints import warp_keypoints
from shardsmith.augment.warping.rasters import warp_raster
from shardsmith.augment.warping.warp import Link, Warp
from shardsmith.errors import DataError


class Scene:
    """Holds the targets of a batch, and the warp that they have yet to undergo.

    Geometric steps only add to the warp and change `sizes`. `apply_warp` then resamples, once.

    Attributes:
        values: Each target, by its name. Rasters are [batch, height, width, channels], and boxes
            and keypoints are [batch, count, coordinates]. The masks of objects are a raster with
            a channel for each, and their keypoints are [batch, objects, count, coordinates].
        kinds: The kind of each target.
        fills: The value of each raster where it has no source.
        border: What shows beyond the edge.
        is_batched: False if the batch only wraps a single example.
        flipped: For some targets of keypoints, the one that each keypoint becomes in a mirror.
        sizes: The size that each raster will have once the warp is applied.
        visibility: For each target of boxes, the share of each box that is still in view.
        warp: The geometric steps that the targets have yet to follow.
        is_static: Whether every size so far has been known before the graph runs.
    """

    def __init__(
        self,
        values: Mapping[str, tf.Tensor],
        kinds: Mapping[str, str],
        fills: Mapping[str, Any],
        border: Border,
        is_batched: bool,
        antialias_above: float = math.inf,
        flipped: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        self.values = dict(values)
        self.kinds = kinds
        self.fills = fills
        self.border = border
        self.is_batched = is_batched
        self.flipped = flipped or {}
        self.sizes = {name: raster_size(values[name]) for name in self.names_of(*RASTERS)}
        self.visibility = {
            name: tf.ones_like(values[name][..., 0]) for name in self.names_of("boxes")
        }
        # The masks of objects have as many channels as each example has objects.
        self.is_static = self._has_static_sizes() and not self.names_of("object_masks")
        self.warp = self._no_warp = Warp(border, antialias_above=antialias_above)

    def names_of(self, *kinds: str) -> list[str]:
        """Returns the names of the targets of these kinds."""
        return [name for name, kind in self.kinds.items() if kind in kinds]

    @property
    def first_raster(self) -> str:
        """The name of the raster in whose cells steps measure."""
        return next(iter(self.sizes))

    @property
    def size(self) -> Size:
        """The size of the first raster."""
        return self.sizes[self.first_raster]

    def lattice(self) -> Size:
        """Returns the most parts into which each axis divides without cutting any raster's cell."""
        heights, widths = zip(*self.sizes.values(), strict=True)
        return Size(functools.reduce(_gcd, heights), functools.reduce(_gcd, widths))

    def scaled_sizes(self, size: Size, step_name: str) -> dict[str, Size]:
        """Returns the size of each raster once the first has this size, and all stay aligned."""
        first, *others = self.sizes
        sizes = {first: size}
        for name in others:
            sides = []
            for side, first_new, first_old in zip(self.sizes[name], size, self.size, strict=True):
                require(
                    side * first_new % first_old == 0,
                    f"{step_name} cannot align {name!r} with {first!r}: it would cut through "
                    "cells. Choose a size that is whole in both resolutions.",
                )
                sides.append(side * first_new // first_old)
            sizes[name] = Size(*sides)
        return sizes

    def resize(self, sizes: dict[str, Size], chosen: tf.Tensor | None, step_name: str) -> None:
        """Gives new sizes to the chosen examples, or to all if `chosen` is None."""
        if chosen is None or same_sizes(sizes, self.sizes):
            self.sizes = sizes
        elif self.is_batched:
            raise DataError(
                f"{step_name} would give the examples in a batch different sizes of "
                f"{self.first_raster!r}. Augment before batching, or crop to a square first. "
                "A step that sets the size needs p=1, and so does any Compose around it."
            )
        else:
            self.sizes = {
                name: _select_size(chosen[0], sizes[name], old_size)
                for name, old_size in self.sizes.items()
            }
        self.is_static &= self._has_static_sizes()

    def extend_warp(self, link: Link, *, is_exact: bool = True) -> None:
        """Adds a link to the warp. An exact one moves only whole cells."""
        self.warp = self.warp.then(link, is_exact)

    def apply_warp(self) -> None:
        """Moves every target by the geometric steps since the last call."""
        warp = self.warp
        if not warp.links:
            return
        for name, kind in self.kinds.items():
            values = self.values[name]
            if kind in RASTERS:
                values = warp_raster(values, kind, warp, self.sizes[name], self.fills[name])
            elif kind == "keypoints":
                values = warp_keypoints(values, warp, self.flipped.get(name, ()))
            elif kind == "boxes":
                values, visibility = warp_boxes(values, warp)
                self.visibility[name] *= visibility
            self.values[name] = values
        self.warp = self._no_warp

    def _has_static_sizes(self) -> bool:
        return all(size.is_static for size in self.sizes.values())


def same_sizes(sizes: Mapping[str, Size], other_sizes: Mapping[str, Size]) -> bool:
    """Tells whether each raster is known, before the graph runs, to have one size in both."""
    return all(_same_size(size, other_sizes[name]) for name, size in sizes.items())


def _same_size(size: Size, other: Size) -> bool:
    return _same_length(size.height, other.height) and _same_length(size.width, other.width)


def _same_length(length: Length, other: Length) -> bool:
    if isinstance(length, int) and isinstance(other, int):
        return length == other
    return length is other


def _select_size(condition: tf.Tensor, if_true: Size, if_false: Size) -> Size:
    height, width = tf.unstack(tf.where(condition, list(if_true), list(if_false)), num=2)
    return Size(height, width)


def _gcd(a: Length, b: Length) -> Length:
    """Returns the greatest common divisor, by Euclid's algorithm where it must be in the graph."""
    if isinstance(a, int) and isinstance(b, int):
        return math.gcd(a, b)
    divisor, _ = tf.while_loop(lambda _, b: b > 0, lambda a, b: (b, a % b), (a, b))
    return divisor
