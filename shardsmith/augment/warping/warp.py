"""Geometric steps, fused. Positions are (y, x), from 0 to 1, so one warp fits every resolution."""

import dataclasses
import functools
from typing import Any, Literal, Protocol, TypeAlias

import tensorflow as tf

Border: TypeAlias = Literal["fill", "edge", "reflect"]
Points: TypeAlias = tuple[tf.Tensor, tf.Tensor]  # y and x, each of rank 3 with the batch first.
Size: TypeAlias = tuple[Any, Any]  # Height and width: ints where they are known, else tensors.

_INVERSION_STEPS = 8


class Link(Protocol):
    def backward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        """Where places in the output come from."""

    def forward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        """Where places in the input go."""


@dataclasses.dataclass(frozen=True)
class Matrix:
    values: tf.Tensor  # [batch, 3, 3], from output to input.
    is_projective: bool = False

    def then(self, later: "Matrix") -> "Matrix":
        product = tf.reduce_sum(self.values[..., None] * later.values[:, None], axis=2)
        return Matrix(product, self.is_projective or later.is_projective)

    def backward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        rows = [tf.unstack(row[..., None, None], axis=1) for row in tf.unstack(self.values, axis=1)]
        y, x, *depth = (a * y + c + b * x for a, b, c in rows[: 2 + self.is_projective])
        return (y / depth[0], x / depth[0]) if depth else (y, x)

    def forward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        return self.inverse().backward(y, x)

    def inverse(self) -> "Matrix":
        a, b, c = tf.unstack(self.values, axis=1)
        columns = [tf.linalg.cross(b, c), tf.linalg.cross(c, a), tf.linalg.cross(a, b)]
        determinant = tf.reduce_sum(a * columns[0], axis=1)[:, None, None]
        return Matrix(tf.stack(columns, axis=2) / determinant, self.is_projective)


@dataclasses.dataclass(frozen=True)
class Waves:
    """A smooth displacement: for each axis, a sum of plane waves. Fields are [batch, 2, waves]."""

    heights: tf.Tensor
    down: tf.Tensor
    across: tf.Tensor
    phases: tf.Tensor

    def backward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        dy, dx = self._shift(y, x)
        return y + dy, x + dx

    def forward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        found = y, x
        for _ in range(_INVERSION_STEPS):
            dy, dx = self._shift(*found)
            found = y - dy, x - dx
        return found

    def _shift(self, y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
        fields = tf.stack([self.heights, self.down, self.across, self.phases])[..., None, None]
        return [
            sum(
                height * tf.sin(down * y + phase + across * x)
                for height, down, across, phase in map(tf.unstack, tf.unstack(axis, axis=2))
            )
            for axis in tf.unstack(fields, axis=2)
        ]


@dataclasses.dataclass(frozen=True)
class Window:
    """An edge that later steps must not see past, such as a crop's."""

    border: Border

    def backward(self, y: tf.Tensor, x: tf.Tensor) -> Points:
        return y, x

    forward = backward

    def confined(self, place: tf.Tensor) -> tf.Tensor:
        if self.border == "reflect":
            return tf.abs(place - 2 * tf.floor(place * 0.5 + 0.5))
        return tf.clip_by_value(place, 0, 1)


@dataclasses.dataclass(frozen=True)
class Warp:
    links: tuple[Link, ...]  # In the order of the steps.
    is_exact: bool = True  # Whether it only moves whole cells.

    def then(self, link: Link, is_exact: bool = True) -> "Warp":
        *earlier, last = self.links
        can_fuse = isinstance(last, Matrix) and isinstance(link, Matrix)
        links = (*earlier, last.then(link)) if can_fuse else (*self.links, link)  # type: ignore[attr-defined]
        return Warp(links, self.is_exact and is_exact)

    @property
    def symmetry(self) -> tf.Tensor | None:
        """[batch, 2, 2], from output to input, if all it does is to mirror and turn the whole."""
        _, *links = self.links
        # A crop or a pad adds a window, so a lone exact matrix shifts nothing.
        if self.is_exact and len(links) == 1 and isinstance(links[0], Matrix):
            return links[0].values[:, :2, :2]
        return None

    def sources(self, size: Size) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor | None]:
        """Where each output cell comes from, and which cells have a source, if some may not."""
        y, x = _centres(size)
        is_inside, may_leave = None, False
        for link in reversed(self.links):
            if not isinstance(link, Window):
                y, x = link.backward(y, x)
                may_leave = True
            elif may_leave and (link.border == "fill" or not self.is_exact):
                if link.border == "fill":
                    here = (y >= 0) & (y <= 1) & (x >= 0) & (x <= 1)
                    is_inside = here if is_inside is None else here & is_inside
                y, x = link.confined(y), link.confined(x)
        return y, x, is_inside

    def turned(self, down: tf.Tensor, across: tf.Tensor, old: Size, new: Size) -> Points:
        """Vectors of the input, at the output's cells, as they point there. Lengths stay."""

        def source(y: tf.Tensor, x: tf.Tensor) -> list[tf.Tensor]:
            found = functools.reduce(lambda at, link: link.backward(*at), self.links[::-1], (y, x))
            return [part * tf.cast(size, tf.float32) for part, size in zip(found, old, strict=True)]

        y, x = _centres(new)
        step_y, step_x = (0.5 / tf.cast(size, tf.float32) for size in new)
        ends = [
            source(y + step_y, x),
            source(y - step_y, x),
            source(y, x + step_x),
            source(y, x - step_x),
        ]
        slopes = [ends[at][axis] - ends[at + 1][axis] for axis in (0, 1) for at in (0, 2)]
        a, b, c, d = (tf.cast(tf.round(s) if self.is_exact else s, down.dtype) for s in slopes)
        side = tf.sign(a * d - b * c)
        new_down, new_across = (d * down - b * across) * side, (a * across - c * down) * side
        if self.is_exact:
            return new_down, new_across
        stretch = tf.sqrt(tf.math.divide_no_nan(down**2 + across**2, new_down**2 + new_across**2))
        return new_down * stretch, new_across * stretch


def _centres(size: Size) -> Points:
    y, x = ((tf.cast(tf.range(n), tf.float32) + 0.5) / tf.cast(n, tf.float32) for n in size)
    return y[None, :, None], x[None, None, :]
