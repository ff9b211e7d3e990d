"""The step that fills NaN, and says where the values are real."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.kinds import PICTURES, feature_names
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Chain, Group, Operation
from shardsmith.augment.steps.value_step import Names
from shardsmith.core.names import VALID_SUFFIX
from shardsmith.core.structure import Place, leaves, name_of, places_named, rebuilt
from shardsmith.errors import DataError, list_some, short_repr

_FIELDS = ("grid", "vector", "direction")


class FillNaN(Operation):
    """Replaces NaN with a number, and adds `NAME_valid`, which is true where there was a value.

    It comes after all other steps, which would take the number for data. Every example gets it.

    Args:
        value: What takes the place of NaN.
        only: The targets that it fills. By default every grid, vector and direction of floats.
        mask: Whether to add `NAME_valid`, which has the shape of its feature.
    """

    def __init__(self, value: float = 0.0, *, only: Names = None, mask: bool = True) -> None:
        super().__init__()
        if isinstance(value, str) or math.isnan(value):
            raise DataError(f"FillNaN: value must be a number, not {short_repr(value)}.")
        self.value = float(value)
        self.only = [only] if isinstance(only, str | int) else only
        self.mask = mask

    def places(
        self, targets: Mapping[Any, str], features: Mapping[Place, Any], filled: Collection[Place]
    ) -> list[Place]:
        """Returns where the features to fill lie.

        Args:
            targets: The kind of each target.
            features: Each feature after the other steps. Only its `dtype` is read.
            filled: The features that an earlier `FillNaN` has taken.
        """
        kinds = {
            place: kind
            for key, kind in targets.items()
            for name in feature_names(key)
            for place in places_named(name, features, "targets")
            if kind in PICTURES and tf.as_dtype(features[place].dtype).is_floating
        }
        if self.only is None:
            chosen = [at for at, kind in kinds.items() if kind in _FIELDS and at not in filled]
        else:
            chosen = [at for name in self.only for at in places_named(name, features, "FillNaN")]
        if not chosen:
            raise DataError("FillNaN finds no grid of floats to fill. Set only, or leave it out.")
        for place in chosen:
            if place not in kinds:
                raise DataError(
                    f"FillNaN: {name_of(place)!r} is no target of floats. Those are: "
                    f"{list_some(map(name_of, kinds)) or 'none'}."
                )
            if place in filled:
                raise DataError(f"Two FillNaN steps fill {name_of(place)!r}. Leave it out of one.")
        return chosen

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        """Does nothing, since a scene cannot gain features. `fill_gaps` comes after it."""


def fill_steps(chain: Chain) -> list[FillNaN]:
    """Returns the `FillNaN` steps with which a chain ends."""
    return [step for step in chain.flat_steps() if isinstance(step, FillNaN)]


def check_fill_steps(chain: Chain) -> None:
    """Refuses a `FillNaN` that another step follows, or that only some examples would get."""
    steps = chain.flat_steps()
    if any(map(has_fill_step, steps[: len(steps) - len(fill_steps(chain))])):
        raise DataError(
            "FillNaN must come last, and outside any OneOf or inner Compose that has a p. The "
            "other steps keep NaN apart from data, and would blend a filled cell into it."
        )


def has_fill_step(step: Operation) -> bool:
    """Tells whether a step is a `FillNaN`, or holds one at any depth."""
    if isinstance(step, Group):
        return any(map(has_fill_step, step.steps))
    return isinstance(step, FillNaN)


def plan_fills(
    chain: Chain, targets: Mapping[Any, str], features: Mapping[Place, Any]
) -> dict[Place, FillNaN]:
    """Returns the step that fills each feature. Only the `dtype` of `features` is read."""
    plan: dict[Place, FillNaN] = {}
    for step in fill_steps(chain):
        plan |= dict.fromkeys(step.places(targets, features, plan), step)
    return plan


def fill_gaps(chain: Chain, targets: Mapping[Any, str], data: Any) -> Any:
    """Runs a chain's `FillNaN` steps on an example or a batch that has had the others."""
    plan = plan_fills(chain, targets, leaves(data))

    def fill(place: Place, values: Any) -> dict[str, Any]:
        if place not in plan:
            return {"": values}
        is_valid = ~tf.math.is_nan(values)
        filled = {"": tf.where(is_valid, values, tf.constant(plan[place].value, values.dtype))}
        return filled | {VALID_SUFFIX: is_valid} if plan[place].mask else filled

    return rebuilt(data, fill) if plan else data
