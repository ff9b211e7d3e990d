"""Decides which examples each step of training takes, from the arguments of `batches`."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from shardsmith.core.structure import Place
from shardsmith.errors import DataError, counted
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.option_checks import bucketed_place, check_buckets
from shardsmith.loading.order.arguments import Where, check_shuffle, make_schedule
from shardsmith.loading.order.balance import Balanced, find_classes
from shardsmith.loading.order.blocks import shuffle_for
from shardsmith.loading.order.buckets import BucketedBatches
from shardsmith.loading.order.groups import GroupMembers
from shardsmith.loading.order.lengths import measure_lengths
from shardsmith.loading.order.mix import check_features_agree, check_weights, mix
from shardsmith.loading.order.permutation import Shuffle, derive_key
from shardsmith.loading.order.steps import Batcher, ConsecutiveBatches, Steps
from shardsmith.loading.order.streams import Epochs, Source, Stream
from shardsmith.loading.order.where import kept_mask, kept_numbers

# The examples of a source that are used: all, those of some numbers, or those of some classes.
_Subset: TypeAlias = np.ndarray | GroupMembers | None


@dataclasses.dataclass(frozen=True)
class StepPlan:
    """Says which examples each step takes. It can be pickled, and shared by threads.

    Attributes:
        batcher: Makes the global batches.
        shuffles: The shuffle of each source.
        epoch_size: The number of examples in an epoch.
        description: Some sentences that tell the user what the order is.
        skipped_epochs: How many epochs further on all the steps lie.
    """

    batcher: Batcher
    shuffles: list[Shuffle]
    epoch_size: int
    description: str
    skipped_epochs: int = 0

    @property
    def step_count(self) -> int | None:
        """The number of steps from `start` on, or None if they go on for ever."""
        return self.batcher.step_count

    def steps(self, first: int, stop: int) -> Steps:
        """Returns those steps from `first` up to `stop` that exist. Step 0 begins at `start`."""
        return self.batcher.steps(first, stop, self.skipped_epochs)

    def later(self, epochs: int) -> "StepPlan":
        """Returns a plan with as many steps, which takes them this many epochs further on."""
        return dataclasses.replace(self, skipped_epochs=self.skipped_epochs + epochs)


def plan_steps(
    sources: Sequence[Source],
    *,
    batch_size: int,
    shuffle: bool | str = False,
    seed: int = 0,
    epochs: int | None = 1,
    where: Where | None = None,
    balance: str | None = None,
    hosts: int = 1,
    start: int = 0,
    last: str = "short",
    buckets: Sequence[int] | None = None,
    bucket_by: str | None = None,
    places: Collection[Place] | None = None,
) -> StepPlan:
    """Plans the global batches. `batches` describes all the arguments but these two.

    Args:
        sources: The split to read, or those to mix.
        places: The features that will be read, if not all. Only they must agree in a mix.

    Raises:
        DataError: If an argument is wrong, or leaves no examples.
    """
    schedule = make_schedule(batch_size, hosts, epochs, start, last)
    check_shuffle(shuffle, seed)
    check_weights(sources)
    check_features_agree(sources, places)
    measured = []
    if buckets is not None or bucket_by is not None:
        check_buckets(buckets)
        measured = [(source, _measured_place(source, bucket_by, places)) for source in sources]

    subsets = [_select(source, where, balance) for source in sources]
    cycles = sum(each.group_count if isinstance(each, GroupMembers) else 1 for each in subsets)
    shuffles = [shuffle_for(source.records, shuffle, streams=cycles) for source in sources]
    streams = [
        _make_stream(source, subsets[number], shuffles[number], derive_key(seed, number))
        for number, source in enumerate(sources)
    ]
    stream = mix(streams, [source.weight for source in sources])

    batcher: Batcher
    if buckets is None:
        batcher = ConsecutiveBatches(stream, schedule)
    else:
        lengths = [measure_lengths(source, place) for source, place in measured]
        batcher = BucketedBatches(stream, schedule, lengths, buckets)
    description = _describe(sources, subsets, shuffles, stream.epoch_size)
    return StepPlan(batcher, shuffles, stream.epoch_size, description)


def _select(source: Source, where: Where | None, balance: str | None) -> _Subset:
    if len(source.records) == 0:
        raise DataError(f"This split of {source.name} has no examples. Give a larger slice.")
    if balance is not None:
        return find_classes(source, balance, None if where is None else kept_mask(source, where))
    return None if where is None else kept_numbers(source, where)


def _make_stream(source: Source, subset: _Subset, shuffle: Shuffle, key: int) -> Stream:
    if subset is None:
        return Epochs(len(source.records), shuffle, key)
    if isinstance(subset, GroupMembers):
        return Balanced(subset, shuffle, key)
    return Epochs(len(subset), shuffle.within(subset), key, subset)


def _measured_place(
    source: Source, bucket_by: str | None, places: Collection[Place] | None
) -> Place:
    leaves = describe_features(source.features)
    if bucket_by is None and places is not None:
        leaves = {place: leaves[place] for place in places}
    varying = [place for place, leaf in leaves.items() if leaf.shape[:1] == (None,)]
    return bucketed_place(bucket_by, leaves, varying)


def _describe(
    sources: Sequence[Source],
    subsets: Sequence[_Subset],
    shuffles: Sequence[Shuffle],
    epoch_size: int,
) -> str:
    total_weight = sum(source.weight for source in sources)
    parts = []
    for source, subset in zip(sources, subsets, strict=True):
        part = f"the {len(source.records):,} of {source.name}"
        if isinstance(subset, GroupMembers):
            part = f"{subset.group_count:,} balanced classes among {part}"
        elif subset is not None:
            part = f"the {len(subset):,} that where keeps of {part}"
        share = f"{100 * float(source.weight / total_weight):.3g}% " if len(sources) > 1 else ""
        parts.append(f"{share}from {part}")
    opening = f"An epoch has {counted(epoch_size, 'example')}, {' and '.join(parts)}."
    return " ".join([opening, *dict.fromkeys(shuffle.description for shuffle in shuffles)])
