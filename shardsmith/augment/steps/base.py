"""Defines what every step has: a probability, and a way to run on a scene."""

import abc
import copy
from collections.abc import Sequence
from typing import Self, TypeAlias

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.core.findings import log_warning
from shardsmith.errors import DataError, short_repr

Range: TypeAlias = float | tuple[float, float]


class Operation(abc.ABC):
    """The base of everything that `Compose` takes.

    Args:
        p: The probability that an example gets it.

    Attributes:
        needs_batch: Whether it combines examples, and so must come after batching.
        moves: Whether it changes the positions of boxes and keypoints.
        mirrors: Whether it can turn the picture into its mirror image.
        may_hide: Whether it can take a part of the picture out of view, and so drop boxes.
    """

    needs_batch = False
    moves = False
    mirrors = False
    may_hide = False

    def __init__(self, *, p: float = 1.0) -> None:
        if not 0 <= p <= 1:
            raise DataError(f"{self.name}: p is a probability, from 0 to 1, not {short_repr(p)}.")
        self.p = p
        self._warnings: set[str] = set()

    @property
    def name(self) -> str:
        """What errors call it."""
        return type(self).__name__

    @property
    def compiles(self) -> bool:
        """Whether XLA has all its ops, which is unknown for a user's own step."""
        return type(self).__module__.startswith("shardsmith.")

    def run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None = None) -> None:
        """Changes each example of a scene with probability `p`.

        Args:
            scene: The targets, which are changed in place.
            draw: The step's own random numbers.
            chosen: Marks the examples that it may touch. None is all of them.
        """
        if self.p < 1:
            chosen = narrow(chosen, draw.uniform() < self.p)
        self._run(scene, draw.fork(), chosen)

    @abc.abstractmethod
    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        """Changes every chosen example."""

    def _warn_once(self, sentence: str) -> None:
        """Logs a warning only the first time, since a step may run eagerly for each example."""
        if sentence not in self._warnings:
            self._warnings.add(sentence)
            log_warning(sentence)

    def _range(
        self, amount: Range, centre: float = 0.0, minimum: float | None = None
    ) -> tuple[float, float]:
        """Returns a pair as it is, and a number as that much on either side of `centre`."""
        low, high = amount if isinstance(amount, Sequence) else (centre - amount, centre + amount)
        if low > high or (minimum is not None and low < minimum):
            limit = "" if minimum is None else f", and start at {minimum:g} or more"
            raise DataError(f"{self.name}: the range from {low:g} to {high:g} must rise{limit}.")
        return float(low), float(high)


class Group(Operation):
    """The base of the steps that hold other steps."""

    def __init__(self, steps: Sequence[Operation], p: float) -> None:
        super().__init__(p=p)
        self.steps = list(steps)
        for step in self.steps:
            if not isinstance(step, Operation):
                raise DataError(
                    f"{self.name} takes steps, such as augment.Flip(), not {short_repr(step)}."
                )
        self.needs_batch = any(step.needs_batch for step in self.steps)
        self.moves = any(step.moves for step in self.steps)
        self.mirrors = any(step.mirrors and step.p > 0 for step in self.steps)
        self.may_hide = any(step.may_hide for step in self.steps)

    @property
    def compiles(self) -> bool:
        return all(step.compiles for step in self.steps)

    def with_steps(self, steps: Sequence[Operation]) -> Self:
        """Returns a copy that has these steps, and the same settings."""
        other = copy.copy(self)
        Group.__init__(other, steps, self.p)
        return other


class Chain(Group):
    """The base of the groups that run all their steps in turn."""

    def flat_steps(self) -> list[Operation]:
        """Returns the steps, with each inner chain that always runs replaced by its own."""
        steps = []
        for step in self.steps:
            if isinstance(step, Chain) and step.p == 1:
                steps.extend(step.flat_steps())
            else:
                steps.append(step)
        return steps

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        for step in self.steps:
            step.run(scene, draw.fork(), chosen)


def narrow(chosen: tf.Tensor | None, condition: tf.Tensor) -> tf.Tensor:
    """Marks the chosen examples that also meet a condition. None chooses them all."""
    return condition if chosen is None else condition & chosen
