"""Opens the datasets that `batches` reads, and plans which of their records each step takes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, cast

import tensorflow_datasets as tfds

from shardsmith.core.structure import Place
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.batching.example_reader import ExampleReader
from shardsmith.loading.batching.options import BatchOptions
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.order.arguments import Where
from shardsmith.loading.order.mix import check_features_agree
from shardsmith.loading.order.plan import StepPlan, plan_steps
from shardsmith.loading.order.streams import Source
from shardsmith.loading.packing.packer import Packer, describe_packing
from shardsmith.loading.records.block_cache import reader_for
from shardsmith.loading.records.split import SplitRecords, open_split
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder

NameOrBuilder: TypeAlias = str | tfds.core.DatasetBuilder


@dataclasses.dataclass(frozen=True)
class ReadPlan:
    """Says which records each step takes, and how to decode them. It can be pickled.

    Attributes:
        plan: The order.
        splits: The records of each dataset. With `pack`, each record is a packed row.
        decoders: The decoder of each.
        packer: What packs the rows, with `pack`.
        fill_rate: The share of those rows' places that hold tokens.
    """

    plan: StepPlan
    splits: Sequence[SplitRecords]
    decoders: Sequence[Decoder]
    packer: Packer | None = None
    fill_rate: float | None = None

    def start_pass(self, hosts: int) -> ExampleReader:
        """Returns a reader for one pass, which may fetch ahead, and must be closed."""
        readers = [
            reader_for(split, shuffle, hosts, sources=len(self.splits))
            for split, shuffle in zip(self.splits, self.plan.shuffles, strict=True)
        ]
        record_bytes = max(split.size // len(split) for split in self.splits)
        return ExampleReader(readers, self.decoders, record_bytes)


def open_sources(
    name: NameOrBuilder | Mapping[Any, float], split: Any, data_dir: paths.Location | None
) -> tuple[tfds.core.DatasetInfo, list[Source]]:
    """Returns the first dataset's info, and the split of each dataset with its weight."""
    weighted = list(name.items()) if isinstance(name, Mapping) else [(name, 1.0)]
    if not weighted or not all(isinstance(dataset, NameOrBuilder) for dataset, _ in weighted):
        raise DataError(
            "batches takes a dataset's name, its builder, or a dict of those and their weights, "
            f"not {short_repr(name)}."
        )
    builders = [open_builder(dataset, data_dir) for dataset, _ in weighted]
    sources = [
        Source(builder.name, open_split(builder, split), builder.info.features, weight)
        for builder, (_, weight) in zip(builders, weighted, strict=True)
    ]
    return builders[0].info, sources


def plan_reads(
    sources: Sequence[Source], leaves: Mapping[Place, Leaf], options: BatchOptions
) -> ReadPlan:
    """Plans the reading of some features.

    Raises:
        DataError: If an option is wrong, or leaves no examples.
    """
    if options.pack is None:
        plan = _plan(sources, leaves, options, options.where)
        decoders = [Decoder(source.features, leaves) for source in sources]
        return ReadPlan(plan, [source.records for source in sources], decoders)

    packer = Packer(
        options.pack,
        leaves,
        options.padding,
        balance=options.balance,
        augment=options.augment,
        buckets=options.buckets,
        bucket_by=options.bucket_by,
    )
    check_features_agree(sources, leaves)
    packed, row_decoders = packer.pack_each(sources, options.where)
    plan = _plan(packed, leaves, options, where=None)  # The rows hold only what `where` keeps.
    fill_rate, sentence = describe_packing(row_decoders)
    plan = dataclasses.replace(plan, description=f"{plan.description} {sentence}")
    splits = [source.records for source in packed]
    return ReadPlan(plan, splits, cast(list[Decoder], row_decoders), packer, fill_rate)


def _plan(
    sources: Sequence[Source],
    leaves: Mapping[Place, Leaf],
    options: BatchOptions,
    where: Where | None,
) -> StepPlan:
    return plan_steps(
        sources,
        places=leaves,
        batch_size=options.batch_size,
        hosts=options.host[1],
        shuffle=options.shuffle,
        seed=options.seed,
        epochs=options.epochs,
        start=options.start,
        last=options.last,
        where=where,
        balance=options.balance,
        buckets=options.buckets,
        bucket_by=options.bucket_by,
    )
