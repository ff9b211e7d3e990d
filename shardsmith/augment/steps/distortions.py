"""Steps that rotate, zoom, shear, tilt or bend the picture, and keep its size."""

import math

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation, Range
from shardsmith.augment.steps.geometric import Geometric, Move, affine_matrix, aspect_ratio
from shardsmith.augment.warping.warp import Matrix, Wave, Waves
from shardsmith.errors import DataError

_RADIANS_PER_DEGREE = math.pi / 180
SMALLEST_ZOOM = 1e-3

_CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))
_LARGEST_CORNER_SHIFT = 0.2

_WAVES_PER_AXIS = 4
_AMPLITUDE_RANGE = (0.5, 1)  # As shares of the most that one wave may have.
_RATE_RANGE = (0.4, 1)  # As shares of the rate of the shortest wave.
_LARGEST_BEND = 1 / 8  # As a share of the wavelength.


class Affine(Geometric):
    """Shears, zooms and rotates about the centre, and then shifts.

    Each of the four is an amount either way, or a range as a pair.

    Args:
        rotate: Degrees, anticlockwise.
        zoom: 0.1 is a factor from 0.9 to 1.1. A pair gives the factors themselves.
        shift: A share of the height and of the width, drawn for each.
        shear: Degrees, along the rows.
        p: The probability that an example gets it.
    """

    may_hide = True

    def __init__(
        self,
        *,
        rotate: Range = 0,
        zoom: Range = 0,
        shift: Range = 0,
        shear: Range = 0,
        p: float = 1.0,
    ) -> None:
        super().__init__(p=p)
        self.rotate = self._range(rotate)
        self.shift = self._range(shift)
        self.shear = self._range(shear)
        self.zoom = self._range(zoom, centre=1, minimum=SMALLEST_ZOOM)

    def move(self, scene: Scene, draw: Draw) -> Move:
        angle = draw.uniform(*self.rotate) * _RADIANS_PER_DEGREE
        shear = tf.tan(draw.uniform(*self.shear) * _RADIANS_PER_DEGREE)
        zoom = draw.uniform(*self.zoom)
        centre_y = 0.5 + draw.uniform(*self.shift)
        centre_x = 0.5 + draw.uniform(*self.shift)

        def row(y_factor: tf.Tensor, x_factor: tf.Tensor) -> list[tf.Tensor]:
            """Adds the offset that takes the shifted centre back to the middle of the input."""
            return [y_factor, x_factor, 0.5 - y_factor * centre_y - x_factor * centre_x]

        cos = tf.cos(angle) / zoom
        sin = tf.sin(angle) / zoom
        aspect = aspect_ratio(scene.size)  # Angles are in cells, but positions are shares.
        y_row = row(cos, sin * aspect)
        x_row = row((shear * cos - sin) / aspect, cos + shear * sin)
        most_shear = max(abs(math.tan(math.radians(degrees))) for degrees in self.shear)
        most_shrinking = math.hypot(1, most_shear) / self.zoom[0]
        return Move(affine_matrix(draw, y=y_row, x=x_row), most_shrinking=most_shrinking)


class Perspective(Geometric):
    """Moves each corner at random, and keeps straight lines straight.

    Args:
        amount: The most that a corner moves, as a share of the height and of the width. It may
            be up to 0.2.
        p: The probability that an example gets it.
    """

    may_hide = True

    def __init__(self, amount: float = 0.1, *, p: float = 1.0) -> None:
        super().__init__(p=p)
        if not 0 <= amount <= _LARGEST_CORNER_SHIFT:
            raise DataError(
                "Perspective takes an amount from 0 to 0.2. More could fold the picture."
            )
        self.amount = amount

    def move(self, scene: Scene, draw: Draw) -> Move:
        corners = draw.uniform(-self.amount, self.amount, (len(_CORNERS), 2)) + _CORNERS
        return Move(_homography(corners), is_projective=True, most_shrinking=1 + 4 * self.amount)


class Elastic(Operation):
    """Bends the picture smoothly.

    Args:
        amount: The most that a place moves, as a share of the height and of the width. It may be
            up to an eighth of `wavelength`.
        wavelength: The shortest bend, as such a share.
        p: The probability that an example gets it.
    """

    moves = True
    may_hide = True

    def __init__(self, amount: float = 0.03, wavelength: float = 0.3, *, p: float = 1.0) -> None:
        super().__init__(p=p)
        if not 0 <= amount <= wavelength * _LARGEST_BEND:
            raise DataError(
                "Elastic takes an amount of up to wavelength / 8. More could fold the picture."
            )
        self.amount = amount
        self.wavelength = wavelength

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        shape = (2, _WAVES_PER_AXIS)
        amplitudes = draw.uniform(*_AMPLITUDE_RANGE, shape) * (self.amount / _WAVES_PER_AXIS)
        if chosen is not None:
            amplitudes = tf.where(chosen[:, None, None], amplitudes, 0)
        rates = draw.uniform(*_RATE_RANGE, shape) * (2 * math.pi / self.wavelength)
        headings = draw.uniform(0, 2 * math.pi, shape)
        phases = draw.uniform(0, 2 * math.pi, shape)
        fields = tf.stack([amplitudes, rates * tf.sin(headings), rates * tf.cos(headings), phases])
        y_fields, x_fields = tf.unstack(fields, axis=2)
        scene.extend_warp(Waves(_split_waves(y_fields), _split_waves(x_fields)), is_exact=False)


def _homography(corners: tf.Tensor) -> tf.Tensor:
    """Returns the matrices that take `_CORNERS` to [batch, 4, 2] other corners."""
    homogeneous = tf.concat([corners, tf.ones_like(corners[..., :1])], axis=2)
    top_left, bottom_left, top_right, bottom_right = tf.unstack(homogeneous, axis=1)
    # Weigh three corners so that they sum to the fourth.
    basis = Matrix(tf.stack([bottom_left, top_right, -top_left], axis=2))
    weights = tf.reduce_sum(basis.inverse().values * bottom_right[:, None], axis=2, keepdims=True)
    origin = top_left * weights[:, 2]
    down = bottom_left * weights[:, 0] - origin
    across = top_right * weights[:, 1] - origin
    return tf.stack([down, across, origin], axis=2)


def _split_waves(fields: tf.Tensor) -> list[Wave]:
    """Splits [the fields of `Wave`, batch, waves] into single waves."""
    return [Wave(*tf.unstack(wave)) for wave in tf.unstack(fields[..., None, None], axis=2)]
