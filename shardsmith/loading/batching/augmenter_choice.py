"""Picks the augmenters that some steps need, and nests them. It imports TensorFlow."""

from collections.abc import Mapping

import tensorflow_datasets as tfds

from shardsmith.augment import Compose
from shardsmith.augment.keyed.splitting import replace_single_steps
from shardsmith.augment.steps.filling import has_fill_step, plan_fills
from shardsmith.augment.steps.mosaic import around_joining
from shardsmith.core.structure import Place
from shardsmith.loading import augment_targets
from shardsmith.loading.batching.augmenter import Augmenter
from shardsmith.loading.batching.filling_augmenter import FillingAugmenter
from shardsmith.loading.batching.mosaic_augmenter import (
    AnyAugmenter,
    MosaicAugmenter,
    find_kinds,
    joined_leaf,
)
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role
from shardsmith.loading.padding.rules import Padding


def augmenter_for(
    steps: Compose,
    features: tfds.features.FeaturesDict,
    leaves: Mapping[Place, Leaf],
    seed: int,
    roles: Mapping[Place, Role],
    padding: Padding,
) -> AnyAugmenter:
    """Returns the augmenter that suits some steps. The arguments are those of `Augmenter`."""
    halves = None
    if isinstance(steps, Compose):  # `Augmenter` refuses anything else.
        steps = augment_targets.fitted(steps, features, leaves, roles, padding)
        if has_fill_step(steps):
            # An empty step keeps the place, on which the draws of the others depend.
            others = replace_single_steps(
                steps, lambda step: Compose([]) if has_fill_step(step) else step
            )
            inner = augmenter_for(others, features, leaves, seed, roles, padding)
            return FillingAugmenter(inner, plan_fills(steps, steps.targets, inner.leaves))
        halves = around_joining(steps)
    if halves is None:
        return Augmenter(steps, features, leaves, seed, roles, padding)
    before, after = halves
    first = Augmenter(before, features, leaves, seed, {}, padding)  # The second gives the warnings.
    kinds = find_kinds(steps, first.leaves)
    joined = first.leaves | {at: joined_leaf(first.leaves[at], kinds[at]) for at in kinds}
    second = augmenter_for(after, features, joined, hash((int(seed), 1)), roles, padding)
    return MosaicAugmenter(first, kinds, joined, second)
