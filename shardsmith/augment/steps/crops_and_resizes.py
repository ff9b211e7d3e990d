"""Steps that crop, pad or stretch. Sizes are in cells of the first image, mask or grid."""

import dataclasses
import math
import numbers
from collections.abc import Iterable

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.steps.geometric import Geometric, Move, affine_matrix, aspect_ratio
from shardsmith.augment.tensors import Length, Size, float32, require
from shardsmith.errors import DataError, short_repr

_SMALLEST_AREA_OR_RATIO = 1e-6
_JUST_OVER_HALF = 0.501  # A side that ends in half a cell rounds up, however the scale was rounded.


class _ToSize(Geometric):
    """The base of the steps whose result has a set size."""

    def __init__(self, size: int | tuple[int, int], *, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.size = height_and_width(size, self.name)

    def _crop(self, scene: Scene, draw: Draw, is_random: bool) -> Move:
        for new_side, old_side in zip(self.size, scene.size, strict=True):
            require(
                new_side <= old_side,
                f"{self.name}{self.size} is larger than {scene.first_raster!r}. "
                "Pad or Resize first.",
            )
        return _reframe(scene, draw, Size(*self.size), self.name, is_random)


class RandomCrop(_ToSize):
    """Cuts out a part at a random place.

    Args:
        size: The height and the width of the part, or one number for both.
        p: The probability that an example is cropped.
    """

    may_hide = True

    def move(self, scene: Scene, draw: Draw) -> Move:
        return self._crop(scene, draw, is_random=True)


class CenterCrop(_ToSize):
    """Cuts out the middle.

    Args:
        size: The height and the width of the part, or one number for both.
        p: The probability that an example is cropped.
    """

    may_hide = True

    def move(self, scene: Scene, draw: Draw) -> Move:
        return self._crop(scene, draw, is_random=False)


class Pad(Operation):
    """Adds the fill evenly on all sides, whatever the border is.

    Args:
        size: The least height and width of the result, or one number for both.
        p: The probability that an example is padded.
    """

    moves = True

    def __init__(self, size: int | tuple[int, int], *, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.size = height_and_width(size, self.name)

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        height, width = self.size
        size = Size(_at_least(height, scene.size.height), _at_least(width, scene.size.width))
        move = _reframe(scene, draw, size, self.name, is_random=False)
        dataclasses.replace(move, pads=True).apply(scene, chosen, self.name)


class Resize(_ToSize):
    """Stretches the whole picture to a size.

    Args:
        size: The height and the width of the result, or one number for both.
        p: The probability that an example is resized.
    """

    def move(self, scene: Scene, draw: Draw) -> Move:
        identity = affine_matrix(draw, y=[1, 0, 0], x=[0, 1, 0])
        return stretch(scene, identity, Size(*self.size), self.name)


class Letterbox(_ToSize):
    """Scales the whole picture to fit a size with its shape kept, and fills the rest.

    Args:
        size: The height and the width of the result, or one number for both.
        top_left: Whether the picture lies in that corner, and not in the middle.
        enlarge: Whether a picture that is smaller than the size is scaled up.
        p: The probability that an example gets it.
    """

    def __init__(
        self,
        size: int | tuple[int, int],
        *,
        top_left: bool = False,
        enlarge: bool = True,
        p: float = 1.0,
    ) -> None:
        super().__init__(size, p=p)
        self.top_left = top_left
        self.enlarge = enlarge

    def move(self, scene: Scene, draw: Draw) -> Move:
        old = float32(tf.stack(scene.size))
        new = float32(self.size)
        scale = tf.reduce_min(new / old)
        if not self.enlarge:
            scale = tf.minimum(scale, 1)
        # The picture takes whole cells, so that its edges are sharp.
        inner = tf.maximum(tf.floor(old * scale + _JUST_OVER_HALF), 1)
        margins = tf.zeros(2) if self.top_left else tf.floor((new - inner) / 2)
        height, width = tf.unstack(new / inner)
        top, left = tf.unstack(-margins / inner)
        matrix = affine_matrix(draw, y=[height, 0, top], x=[0, width, left])
        return dataclasses.replace(
            stretch(scene, matrix, Size(*self.size), self.name), crops=True, pads=True
        )


class ResizedCrop(_ToSize):
    """Cuts out a random part, and stretches it to a size.

    Args:
        size: The height and the width of the result, or one number for both.
        area: The range of the part's share of the whole.
        ratio: The range of the part's width over its height.
        p: The probability that an example is cropped. The others are stretched whole.
    """

    may_hide = True

    def __init__(
        self,
        size: int | tuple[int, int],
        *,
        area: tuple[float, float] = (0.25, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        p: float = 1.0,
    ) -> None:
        super().__init__(size, p=p)
        self.area = self._range(area, minimum=_SMALLEST_AREA_OR_RATIO)
        self.ratio = self._range(ratio, minimum=_SMALLEST_AREA_OR_RATIO)
        self._crop_probability = p
        self.p = 1.0  # Every example is resized, so that a batch has one size.

    def move(self, scene: Scene, draw: Draw) -> Move:
        area = draw.uniform(*self.area)
        low, high = self.ratio
        ratio = tf.exp(draw.uniform(math.log(low), math.log(high))) / aspect_ratio(scene.size)
        stays_whole = draw.uniform() >= self._crop_probability
        height = tf.where(stays_whole, 1.0, tf.minimum(tf.sqrt(area / ratio), 1))
        width = tf.where(stays_whole, 1.0, tf.minimum(tf.sqrt(area * ratio), 1))
        top = draw.uniform(0, 1 - height)
        left = draw.uniform(0, 1 - width)
        matrix = affine_matrix(draw, y=[height, 0, top], x=[0, width, left])
        return dataclasses.replace(stretch(scene, matrix, Size(*self.size), self.name), crops=True)


def stretch(scene: Scene, matrix: tf.Tensor, size: Size, step_name: str) -> Move:
    """Returns the move that resamples the picture, or a part of it, to a size."""
    shrinking = math.inf
    if scene.size.is_static and size.is_static:
        shrinking = max(scene.size.height / size.height, scene.size.width / size.width, 1)
    return Move(matrix, sizes=scene.scaled_sizes(size, step_name), most_shrinking=shrinking)


def height_and_width(size: int | Iterable[int], step_name: str) -> tuple[int, ...]:
    """Returns a size as two positive integers, or refuses it."""
    sides = list(size) if isinstance(size, Iterable) else [size, size]
    if len(sides) != 2 or not all(
        isinstance(side, numbers.Integral) and side > 0 for side in sides
    ):
        raise DataError(
            f"{step_name} takes a size, or a height and a width, in whole cells above 0, "
            f"not {short_repr(size)}."
        )
    return tuple(map(int, sides))


def _reframe(scene: Scene, draw: Draw, size: Size, step_name: str, is_random: bool) -> Move:
    """Returns the move to a new frame, within the old one or around it.

    The frame starts on the scene's lattice, so that it cuts no cell of any resolution.
    """

    def start(new_side: Length, old_side: Length, parts: Length) -> tf.Tensor:
        """Returns where the frame starts along one axis, as a share of the old side."""
        spare_parts = parts - new_side * parts // old_side  # It is negative for a pad.
        if is_random:
            first_part = draw.integer(spare_parts + 1)
        else:
            first_part = tf.sign(spare_parts) * (abs(spare_parts) // 2)
        return float32(first_part) / float32(parts)

    sizes = scene.scaled_sizes(size, step_name)
    lattice = scene.lattice()
    top = start(size.height, scene.size.height, lattice.height)
    left = start(size.width, scene.size.width, lattice.width)
    height = float32(size.height) / float32(scene.size.height)
    width = float32(size.width) / float32(scene.size.width)
    matrix = affine_matrix(draw, y=[height, 0, top], x=[0, width, left])
    return Move(matrix, is_exact=True, sizes=sizes, crops=True)


def _at_least(minimum: int, side: Length) -> Length:
    return max(minimum, side) if isinstance(side, int) else tf.maximum(minimum, side)
