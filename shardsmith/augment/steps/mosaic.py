"""Defines the step that makes one picture of four examples."""

import dataclasses
import math
from typing import TypeVar

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Chain, Group, Operation, Range
from shardsmith.augment.steps.crops_and_resizes import Letterbox, height_and_width, stretch
from shardsmith.augment.steps.distortions import SMALLEST_ZOOM, Affine
from shardsmith.augment.steps.geometric import Geometric, Move, affine_matrix
from shardsmith.augment.tensors import Size
from shardsmith.errors import DataError

AnyChain = TypeVar("AnyChain", bound=Chain)

# The row and the column of an example's own picture, and of those 1, 2 and 3 places before it.
TILES = ((0, 0), (0, 1), (1, 0), (1, 1))


class Mosaic(Chain):
    """Shows each example with the three before it in its batch, two by two, with all their objects.

    It is three steps in turn: a `Letterbox` for each picture, their joining, and a view of that.

    Args:
        size: The height and the width of the result, or one number for both. Without it, the
            examples must have one size, which the result has too.
        zoom: As for `Affine`. At 1, each picture fits a quarter of the result, and at 2 the whole.
        shift: How far from the middle the four pictures meet, as a share of the result's sides.
        p: The probability that an example gets a mosaic. The others show their own picture.
    """

    def __init__(
        self,
        size: int | tuple[int, int] | None = None,
        *,
        zoom: Range = 0,
        shift: Range = 0.25,
        p: float = 1.0,
    ) -> None:
        Operation.__init__(self, p=p)
        zoom = self._range(zoom, centre=1, minimum=SMALLEST_ZOOM)
        sides = None if size is None else height_and_width(size, self.name)
        steps: list[Operation] = [
            _Joining(),
            _View(sides, Affine(zoom=zoom, shift=self._range(shift)), p),
        ]
        if sides is not None:
            # Pictures keep as many cells as the closest view of them shows.
            share = 1 if p < 1 else min(zoom[1] / 2, 1)
            height, width = (math.ceil(side * share) for side in sides)
            steps.insert(0, Letterbox((height, width)))
        super().__init__(steps, p=1)


class _Joining(Operation):
    """Marks where four examples become one. The steps are cut here, since objects multiply."""

    needs_batch = True

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        raise DataError("Mosaic runs only as a step of a Compose.")


class _View(Geometric):
    """Shows four joined pictures, zoomed and shifted, or else only the first of them."""

    name = "Mosaic"
    may_hide = True

    def __init__(self, size: tuple[int, ...] | None, affine: Affine, mosaic_share: float) -> None:
        super().__init__()
        self._size = size
        self._affine = affine
        self._mosaic_share = mosaic_share

    def move(self, scene: Scene, draw: Draw) -> Move:
        whole = self._affine.move(scene, draw)
        first_only = affine_matrix(draw, y=[0.5, 0, 0], x=[0, 0.5, 0])
        is_mosaic = draw.uniform(shape=(1, 1)) < self._mosaic_share
        size = Size(*(self._size or [side // 2 for side in scene.size]))
        move = stretch(scene, tf.where(is_mosaic, whole.matrix, first_only), size, self.name)
        most_shrinking = move.most_shrinking * max(whole.most_shrinking, 0.5)
        return dataclasses.replace(move, most_shrinking=most_shrinking, crops=True)


def check_mosaics(group: Group, always_runs: bool = True) -> None:
    """Refuses a `Mosaic` that a group would give to only some examples."""
    always_runs &= isinstance(group, Chain) and group.p == 1
    if isinstance(group, Mosaic) and not always_runs:
        raise DataError(
            "Mosaic cannot be within a OneOf, or a Compose whose p is below 1. Take it out, and "
            "give it a p of its own."
        )
    for step in group.steps:
        if isinstance(step, Group):
            check_mosaics(step, always_runs)


def around_joining(chain: AnyChain) -> tuple[AnyChain, AnyChain] | None:
    """Returns the steps before and after the first `Mosaic` joins examples, if there is one."""
    steps = chain.flat_steps()
    cut = next((at for at, step in enumerate(steps) if isinstance(step, _Joining)), None)
    if cut is None:
        return None
    before, after = chain.with_steps(steps[:cut]), chain.with_steps(steps[cut + 1 :])
    before._warnings = after._warnings = chain._warnings  # Each call makes new halves.
    return before, after
