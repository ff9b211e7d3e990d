"""The targets of a batch, as steps work on them."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from shardsmith.augment.warping import rasters as resampling
from shardsmith.augment.warping.rasters import dimensions
from shardsmith.augment.warping.warp import Border, Link, Size, Warp, Window
from shardsmith.errors import DataError

RASTERS = ("image", "mask", "grid", "vector", "direction")


@dataclasses.dataclass
class Scene:
    """Rasters are [batch, height, width, channels]; boxes and points are [batch, count, ...].

    Geometric steps only add to `warp` and change `sizes`. `settle` then resamples, once.
    """

    values: dict[str, tf.Tensor]
    kinds: Mapping[str, str]
    fills: Mapping[str, Any]
    border: Border
    is_batched: bool

    def __post_init__(self) -> None:
        self.sizes = {name: (*dimensions(self.values[name])[1:3],) for name in self.named(*RASTERS)}
        self.shares = {
            name: tf.ones_like(self.values[name][..., 0]) for name in self.named("boxes")
        }
        self.is_static = self._has_known_sizes()
        self.warp = Warp((Window(self.border),))

    def named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    @property
    def size(self) -> Size:
        """Of the first raster, in whose cells steps measure."""
        return next(iter(self.sizes.values()))

    @property
    def lattice(self) -> Size:
        """Into how many parts each axis divides, with every raster's cells whole."""
        heights, widths = zip(*self.sizes.values(), strict=True)
        return functools.reduce(_common_divisor, heights), functools.reduce(_common_divisor, widths)

    def sizes_for(self, size: Size, step: str) -> dict[str, Size]:
        """Each raster's size once the first has this one."""
        sizes = {}
        for name, own in self.sizes.items():
            parts = [(a * b // c, a * b % c) for a, b, c in zip(own, size, self.size, strict=True)]
            first = next(iter(self.sizes))
            for _, rest in parts:
                require(
                    rest == 0,
                    f"{step} cannot align {name!r} with {first!r}: it would cut through cells. "
                    "Choose a size that is whole in both resolutions.",
                )
            sizes[name] = size if name == first else (parts[0][0], parts[1][0])
        return sizes

    def resize(self, sizes: dict[str, Size], chosen: tf.Tensor | None, step: str) -> None:
        """Gives new sizes to the chosen examples, or to all."""
        if chosen is None or same_sizes(sizes, self.sizes):
            self.sizes = sizes
        elif self.is_batched:
            raise DataError(
                f"{step} would give the examples in a batch different sizes of "
                f"{next(iter(sizes))!r}. Augment before batching, or crop to a square first."
            )
        else:
            self.sizes = {
                name: (*tf.unstack(tf.where(chosen[0], sizes[name], old), 2),)
                for name, old in self.sizes.items()
            }
        self.is_static &= self._has_known_sizes()

    def add(self, link: Link, is_exact: bool = True) -> None:
        self.warp = self.warp.then(link, is_exact)

    def settle(self) -> None:
        if len(self.warp.links) == 1:
            return
        for name, kind in self.kinds.items():
            values = self.values[name]
            if kind in RASTERS:
                values = resampling.warped(
                    values, kind, self.warp, self.sizes[name], self.fills[name]
                )
            elif kind == "keypoints":
                values = resampling.warped_points(values, self.warp)
            elif kind == "boxes":
                values, share = resampling.warped_boxes(values, self.warp)
                self.shares[name] *= share
            self.values[name] = values
        self.warp = Warp((Window(self.border),))

    def _has_known_sizes(self) -> bool:
        return all(isinstance(side, int) for size in self.sizes.values() for side in size)


def same_sizes(one: dict[str, Size], other: dict[str, Size]) -> bool:
    pairs = [pair for name in one for pair in zip(one[name], other[name], strict=True)]
    return all(a is b or (isinstance(a, int) and isinstance(b, int) and a == b) for a, b in pairs)


def require(condition: Any, message: str) -> None:
    """Refuses now if the answer is known, and otherwise when the graph runs."""
    known = tf.get_static_value(condition) if tf.is_tensor(condition) else condition
    if known is None:
        tf.Assert(condition, [message.replace("'", "")])  # It would escape them.
    elif not known:
        raise DataError(message)


def per_example(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """[batch] as a shape that broadcasts against `like`."""
    return tf.reshape(values, [-1, *[1] * (like.shape.rank - 1)])


def _common_divisor(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return math.gcd(a, b)
    return tf.while_loop(lambda _, b: b > 0, lambda a, b: (b, a % b), (a, b))[0]
