"""Cuts a `Compose` into stages that, run in turn, draw the same numbers as the whole."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from shardsmith.augment.compose import Compose
from shardsmith.augment.steps.base import Group, Operation

AnyGroup = TypeVar("AnyGroup", bound=Group)


def split_into_stages(compose: Compose) -> list[Compose]:
    """Returns a `Compose` for each run of steps that move, that mix, or that change values.

    A step's draws depend on its place. So each stage has the form of the whole, with an empty
    `Compose` in place of every step that is not its own.
    """
    runs = itertools.groupby(
        enumerate(_sequence(compose)), lambda entry: (entry[1].moves, entry[1].needs_batch)
    )
    stages: list[set[int]] = []
    has_open_warp = False
    for (moves, _), run in runs:
        if not (moves and has_open_warp):  # Neighbours that move must stay fused.
            stages.append(set())
        stages[-1].update(index for index, _ in run)
        has_open_warp = moves
    parts = [_keep_only(compose, indices, itertools.count()) for indices in stages]
    return [part for part in parts if single_steps(part)]


def single_steps(step: Operation) -> list[Operation]:
    """Returns the steps that hold no others, at any depth."""
    if isinstance(step, Group):
        return [single for inner in step.steps for single in single_steps(inner)]
    return [step]


def replace_single_steps(group: AnyGroup, replace: Callable[[Operation], Operation]) -> AnyGroup:
    """Returns a copy of a group in which each step that holds no others is replaced."""
    return group.with_steps(
        [
            replace_single_steps(step, replace) if isinstance(step, Group) else replace(step)
            for step in group.steps
        ]
    )


def _sequence(step: Operation) -> list[Operation]:
    """Returns the steps that run one after another. A `OneOf` counts as one."""
    if isinstance(step, Compose):
        return [each for inner in step.steps for each in _sequence(inner)]
    return [step]


def _keep_only(compose: Compose, indices: set[int], counter: Iterator[int]) -> Compose:
    steps: list[Operation] = []
    for step in compose.steps:
        if isinstance(step, Compose):
            steps.append(_keep_only(step, indices, counter))
        else:
            steps.append(step if next(counter) in indices else Compose([]))
    return compose.with_steps(steps)
