"""Tells whether steps move things within the picture, so that its labels must move too."""

from shardsmith.augment.steps.base import Group, Operation
from shardsmith.augment.steps.crops_and_resizes import Resize
from shardsmith.augment.steps.mixing import CutMix


def displaces(step: Operation) -> bool:
    """Tells whether a step may take things from their places, measured from 0 to 1."""
    if step.p == 0 or isinstance(step, Resize):
        return False
    if isinstance(step, Group):
        return any(map(displaces, step.steps))
    return step.moves or isinstance(step, CutMix)
