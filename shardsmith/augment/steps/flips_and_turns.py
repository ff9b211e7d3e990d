"""Steps that mirror the picture or turn it by quarters. They keep every cell exactly."""

from collections.abc import Sequence
from typing import Literal

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.geometric import Geometric, Move, affine_matrix
from shardsmith.augment.tensors import Size
from shardsmith.errors import DataError, short_repr

# Of 0 to 3 quarter turns.
_COSINES = [1.0, 0.0, -1.0, 0.0]
_SINES = [0.0, 1.0, 0.0, -1.0]


class Flip(Geometric):
    """Mirrors the picture.

    Args:
        axis: "horizontal" swaps left and right, and "vertical" swaps top and bottom.
        p: The probability that an example is mirrored.
    """

    mirrors = True

    def __init__(
        self, axis: Literal["horizontal", "vertical"] = "horizontal", *, p: float = 0.5
    ) -> None:
        super().__init__(p=p)
        if axis not in ("horizontal", "vertical"):
            raise DataError(f"Flip takes 'horizontal' or 'vertical', not {short_repr(axis)}.")
        self.axis = axis

    def move(self, scene: Scene, draw: Draw) -> Move:
        if self.axis == "vertical":
            matrix = affine_matrix(draw, y=[-1, 0, 1], x=[0, 1, 0])
        else:
            matrix = affine_matrix(draw, y=[1, 0, 0], x=[0, -1, 1])
        return Move(matrix, is_exact=True)


class Transpose(Geometric):
    """Swaps rows and columns.

    Args:
        p: The probability that an example is transposed.
    """

    mirrors = True

    def __init__(self, *, p: float = 0.5) -> None:
        super().__init__(p=p)

    def move(self, scene: Scene, draw: Draw) -> Move:
        matrix = affine_matrix(draw, y=[0, 1, 0], x=[1, 0, 0])
        return Move(matrix, is_exact=True, sizes=_transposed_sizes(scene))


class Turn(Geometric):
    """Turns the picture anticlockwise by quarter turns.

    Args:
        quarters: The number of quarter turns, or several numbers that are equally likely.
        p: The probability that an example is turned.
    """

    def __init__(self, quarters: int | Sequence[int] = (0, 1, 2, 3), *, p: float = 1.0) -> None:
        super().__init__(p=p)
        if isinstance(quarters, int):
            quarters = [quarters]
        self.quarters = [count % 4 for count in quarters]

    def move(self, scene: Scene, draw: Draw) -> Move:
        quarters = tf.gather(self.quarters, draw.integer(len(self.quarters)))
        cos = tf.gather(_COSINES, quarters)
        sin = tf.gather(_SINES, quarters)
        # The offsets keep the centre in its place.
        matrix = affine_matrix(
            draw, y=[cos, sin, (1 - cos - sin) / 2], x=[-sin, cos, (1 + sin - cos) / 2]
        )
        swaps_sides = [count % 2 == 1 for count in self.quarters]
        if not any(swaps_sides):
            return Move(matrix, is_exact=True)
        resized = None if all(swaps_sides) else sin != 0
        return Move(matrix, is_exact=True, sizes=_transposed_sizes(scene), resized=resized)


def _transposed_sizes(scene: Scene) -> dict[str, Size]:
    return {name: Size(size.width, size.height) for name, size in scene.sizes.items()}
