"""Steps that move every target alike. Sizes are in cells of the first image, mask or grid."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene, require
from shardsmith.augment.steps.base import Operation, Range
from shardsmith.augment.warping.warp import Matrix, Size, Waves, Window
from shardsmith.errors import DataError, short_repr

_WAVES = 4
_CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))


@dataclasses.dataclass(frozen=True)
class Move:
    matrix: tf.Tensor
    is_exact: bool = False
    sizes: dict[str, Size] | None = None
    resized: tf.Tensor | None = None  # The examples that get those sizes, if not all do.
    is_projective: bool = False
    crops: bool = False


class Geometric(Operation):
    """A step that is a matrix, and so fuses with its neighbours."""

    @abc.abstractmethod
    def move(self, scene: Scene, draw: Draw) -> Move: ...

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        make_move(scene, self.move(scene, draw), chosen, self.name)


def make_move(scene: Scene, move: Move, chosen: tf.Tensor | None, step: str) -> None:
    matrix, resized = move.matrix, move.resized
    if chosen is not None:
        matrix = tf.where(chosen[:, None, None], matrix, tf.eye(3))
        resized = chosen if resized is None else chosen & resized
    scene.add(Matrix(matrix, move.is_projective), move.is_exact)
    if move.sizes is not None:
        scene.resize(move.sizes, resized, step)
    if move.crops:
        scene.add(Window(scene.border))


class Flip(Geometric):
    """Mirrors left and right ("horizontal"), or top and bottom ("vertical")."""

    def __init__(
        self, axis: Literal["horizontal", "vertical"] = "horizontal", *, p: float = 0.5
    ) -> None:
        super().__init__(p=p)
        if axis not in ("horizontal", "vertical"):
            raise DataError(f"Flip takes 'horizontal' or 'vertical', not {short_repr(axis)}.")
        self.axis = axis

    def move(self, scene: Scene, draw: Draw) -> Move:
        rows = [[-1, 0, 1], [0, 1, 0]] if self.axis == "vertical" else [[1, 0, 0], [0, -1, 1]]
        return Move(_matrix(rows, draw), is_exact=True)


class Transpose(Geometric):
    """Swaps rows and columns."""

    def __init__(self, *, p: float = 0.5) -> None:
        super().__init__(p=p)

    def move(self, scene: Scene, draw: Draw) -> Move:
        return Move(_matrix([[0, 1, 0], [1, 0, 0]], draw), True, _swapped(scene))


class Turn(Geometric):
    """Turns anticlockwise by one of these numbers of quarter turns."""

    def __init__(self, quarters: int | Sequence[int] = (0, 1, 2, 3), *, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.quarters = [
            each % 4 for each in ([quarters] if isinstance(quarters, int) else quarters)
        ]

    def move(self, scene: Scene, draw: Draw) -> Move:
        quarters = tf.gather(self.quarters, draw.integer(len(self.quarters)))
        cos, sin = tf.gather([1.0, 0, -1, 0], quarters), tf.gather([0.0, 1, 0, -1], quarters)
        rows = [[cos, sin, (1 - cos - sin) / 2], [-sin, cos, (1 + sin - cos) / 2]]
        odd = {each % 2 for each in self.quarters}
        sizes = _swapped(scene) if 1 in odd else None
        return Move(_matrix(rows, draw), True, sizes, sin != 0 if 0 in odd else None)


class _ToSize(Geometric):
    def __init__(self, size: int | tuple[int, int], *, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.size: Any = (size, size) if isinstance(size, int) else tuple(size)
        if len(self.size) != 2 or not all(isinstance(n, int) and n > 0 for n in self.size):
            raise DataError(
                f"{self.name} takes a size, or a height and a width, not {short_repr(size)}."
            )

    def _crop(self, scene: Scene, draw: Draw, is_random: bool) -> Move:
        for new, old in zip(self.size, scene.size, strict=True):
            name = next(iter(scene.sizes))
            require(
                new <= old, f"{self.name}{self.size} is larger than {name!r}. Pad or Resize first."
            )
        return _window(scene, draw, self.size, self.name, is_random)


class RandomCrop(_ToSize):
    """Cuts out a part of this size."""

    def move(self, scene: Scene, draw: Draw) -> Move:
        return self._crop(scene, draw, is_random=True)


class CenterCrop(_ToSize):
    """Cuts out the middle."""

    def move(self, scene: Scene, draw: Draw) -> Move:
        return self._crop(scene, draw, is_random=False)


class Pad(Operation):
    """Fills evenly on all sides, up to at least this size."""

    def __init__(self, size: int | tuple[int, int], *, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.size = CenterCrop(size).size

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        pairs = zip(self.size, scene.size, strict=True)
        size = [
            max(new, old) if isinstance(old, int) else tf.maximum(new, old) for new, old in pairs
        ]
        move = _window(scene, draw, (size[0], size[1]), self.name, is_random=False)
        scene.add(Window("fill"))
        make_move(scene, move, chosen, self.name)


class Resize(_ToSize):
    """Stretches to this size."""

    def move(self, scene: Scene, draw: Draw) -> Move:
        return Move(
            _matrix([[1, 0, 0], [0, 1, 0]], draw), sizes=scene.sizes_for(self.size, self.name)
        )


class ResizedCrop(_ToSize):
    """Stretches a random part to this size. An example that `p` passes over is stretched whole.

    Args:
        size: Of the result.
        area: The range of the part's share of the whole.
        ratio: The range of its width over its height.
    """

    def __init__(
        self,
        size: int | tuple[int, int],
        *,
        area: tuple[float, float] = (0.25, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        p: float = 1.0,
    ) -> None:
        super().__init__(size, p=p)
        self.area, self.ratio = self._range(area, above=1e-6), self._range(ratio, above=1e-6)
        self._chance, self.p = p, 1.0

    def move(self, scene: Scene, draw: Draw) -> Move:
        area = draw.uniform(*self.area)
        low, high = map(math.log, self.ratio)
        ratio = tf.exp(draw.uniform(low, high)) / _aspect(scene)
        is_whole = draw.uniform() >= self._chance
        height, width = (
            tf.where(is_whole, 1.0, tf.minimum(tf.sqrt(side), 1))
            for side in (area / ratio, area * ratio)
        )
        rows = [[height, 0, draw.uniform(0, 1 - height)], [0, width, draw.uniform(0, 1 - width)]]
        return Move(_matrix(rows, draw), sizes=scene.sizes_for(self.size, self.name), crops=True)


class Affine(Geometric):
    """Shears, zooms and rotates about the centre, then shifts. Each takes an amount or a range.

    Args:
        rotate: Degrees, anticlockwise.
        zoom: 0.1 is a factor from 0.9 to 1.1.
        shift: A share of the height and of the width, drawn for each.
        shear: Degrees, along the rows.
    """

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
        self.rotate, self.shift, self.shear = map(self._range, (rotate, shift, shear))
        self.zoom = self._range(zoom, centre=1, above=1e-3)

    def move(self, scene: Scene, draw: Draw) -> Move:
        angle, slant = (draw.uniform(*each) * (math.pi / 180) for each in (self.rotate, self.shear))
        zoom, aspect = draw.uniform(*self.zoom), _aspect(scene)
        cos, sin, lean = tf.cos(angle) / zoom, tf.sin(angle) / zoom, tf.tan(slant)
        linear = [[cos, sin * aspect], [(lean * cos - sin) / aspect, cos + lean * sin]]
        y, x = (0.5 + draw.uniform(*self.shift) for _ in "yx")
        return Move(_matrix([[a, b, 0.5 - a * y - b * x] for a, b in linear], draw))


class Perspective(Geometric):
    """Moves each corner by up to `amount` of the height and of the width."""

    def __init__(self, amount: float = 0.1, *, p: float = 1.0) -> None:
        super().__init__(p=p)
        if not 0 <= amount <= 0.2:
            raise DataError(
                "Perspective takes an amount from 0 to 0.2. More could fold the picture."
            )
        self.amount = amount

    def move(self, scene: Scene, draw: Draw) -> Move:
        corners = draw.uniform(-self.amount, self.amount, (4, 2)) + _CORNERS
        origin, down, across, far = tf.unstack(
            tf.concat([corners, corners[..., :1] * 0 + 1], 2), axis=1
        )
        # Weigh three corners so that they sum to the fourth.
        basis = Matrix(tf.stack([down, across, -origin], axis=2))
        weights = tf.reduce_sum(basis.inverse().values * far[:, None], axis=2, keepdims=True)
        origin *= weights[:, 2]
        columns = [down * weights[:, 0] - origin, across * weights[:, 1] - origin, origin]
        return Move(tf.stack(columns, axis=2), is_projective=True)


class Elastic(Operation):
    """Bends smoothly.

    Args:
        amount: The most that a place moves, as a share of the height and of the width.
        wavelength: The shortest bend, as such a share.
    """

    def __init__(self, amount: float = 0.03, wavelength: float = 0.3, *, p: float = 1.0) -> None:
        super().__init__(p=p)
        if not 0 <= amount <= wavelength / 8:
            raise DataError(
                "Elastic takes an amount of up to wavelength / 8. More could fold the picture."
            )
        self.amount, self.wavelength = amount, wavelength

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        shape = (2, _WAVES)
        heights = draw.uniform(0.5, 1, shape) * (self.amount / _WAVES)
        heights = heights if chosen is None else tf.where(chosen[:, None, None], heights, 0)
        rates = draw.uniform(0.4, 1, shape) * (2 * math.pi / self.wavelength)
        headings, phases = (draw.uniform(0, 2 * math.pi, shape) for _ in range(2))
        scene.add(Waves(heights, rates * tf.sin(headings), rates * tf.cos(headings), phases), False)


def _window(scene: Scene, draw: Draw, size: Size, step: str, is_random: bool) -> Move:
    """A frame of whole cells in every resolution: within the old one, or around it."""
    sizes, rows = scene.sizes_for(size, step), []
    for new, old, parts in zip(size, scene.size, scene.lattice, strict=True):
        spare = parts - new * parts // old
        start = draw.integer(spare + 1) if is_random else tf.sign(spare) * (abs(spare) // 2)
        rows.append([_real(new) / _real(old), _real(start) / _real(parts)])
    (height, top), (width, left) = rows
    return Move(_matrix([[height, 0, top], [0, width, left]], draw), True, sizes, crops=True)


def _matrix(rows: Sequence[Sequence[Any]], draw: Draw) -> tf.Tensor:
    """From two rows of numbers, or of one number for each example."""
    zeros = tf.zeros_like(draw.keys, tf.float32)
    entries = [zeros + entry for row in (*rows, [0, 0, 1]) for entry in row]
    return tf.reshape(tf.stack(entries, axis=1), [-1, 3, 3])


def _real(number: Any) -> tf.Tensor:
    return tf.cast(number, tf.float32)


def _aspect(scene: Scene) -> tf.Tensor:
    return _real(scene.size[1]) / _real(scene.size[0])


def _swapped(scene: Scene) -> dict[str, Size]:
    return {name: (width, height) for name, (height, width) in scene.sizes.items()}
