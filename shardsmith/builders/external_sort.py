"""Puts examples in order by dealing them into piles on disk, to be sorted as shards are written.

This is the way for any source. `in_memory_sort` is a short cut for local images and grids.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.builders.copies.leak_search import DigestRecorder, Recorded
from shardsmith.builders.missing_classes import ClassIds, class_ids_in, warn_of_missing_classes
from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Task, Workspace
from shardsmith.schema.schema import Schema
from shardsmith.shards.encode import encoder
from shardsmith.shards.encode.packing import ExampleKey
from shardsmith.shards.shuffle import order
from shardsmith.shards.shuffle.partition import INDEX_BYTES, Partition, choose_bits, refine
from shardsmith.shards.shuffle.runs import RankedRecords, Run, write_run
from shardsmith.shards.shuffle.sorted_piles import SortedPiles

_ONE_PILE = range(0)  # As the bits to deal by.
_ENCODING_COPIES = 4  # A part's values are read, joined, packed and dealt.


class _EncodedPart(NamedTuple):
    """Holds what one part wrote for one split."""

    run: Run
    size: int  # Of its examples, once they are serialised.
    keys: tuple[ExampleKey, ...]  # To unpack the examples with. TFDS's own encoder needs none.
    classes: ClassIds
    digests: Recorded | None


def sort_through_runs(
    plan: Plan, shuffle: bool, recorder: DigestRecorder | None, workspace: Workspace
) -> tuple[dict[str, SortedPiles], list[Recorded]]:
    """Encodes a plan into runs. Returns each split's examples in order, and any digests."""
    example_memory = _estimate_example_memory(plan)
    bits = {
        split: choose_bits(count * example_memory, workspace.scratch) if shuffle else _ONE_PILE
        for split, count in plan.counts.items()
    }
    encode = partial(_encode_part, plan.schema, bits, shuffle, recorder)
    tasks = [
        Task(
            partial(encode, part, workspace.new_path("run")),
            part.size,
            memory=_ENCODING_COPIES * part.size,
        )
        for part in plan.parts
    ]
    results = list(workspace.run("Encoding", tasks))
    found = ((split, part.classes) for by_split in results for split, part in by_split.items())
    warn_of_missing_classes(plan, found, workspace)
    digests = [part.digests for by_split in results for part in by_split.values() if part.digests]

    splits = {}
    for split in plan.counts:
        parts = [by_split.pop(split) for by_split in results if split in by_split]
        if shuffle:
            partitions = refine(Partition([part.run for part in parts], bits[split]), workspace)
        else:  # The runs are in order already, and each fitted in memory when it was written.
            partitions = [Partition([part.run], _ONE_PILE) for part in parts]
        size = sum(part.size for part in parts)
        keys = max(part.keys for part in parts)  # All the parts that have any agree.
        sort = partial(order.order_by_rank, ranking=order.ranking(split)) if shuffle else None
        splits[split] = SortedPiles(partitions, size, keys, sort)
    return splits, digests


def _estimate_example_memory(plan: Plan) -> int:
    """Guesses the bytes of an average example in a pile. Too low a guess only costs a level."""
    values = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    return values + plan.schema.vector_bytes + INDEX_BYTES


def _encode_part(
    schema: Schema,
    bits: dict[str, range],
    shuffle: bool,
    recorder: DigestRecorder | None,
    part: Part,
    path: Path,
) -> dict[str, _EncodedPart]:
    """Encodes the examples of a part, and writes a run for each split."""
    by_split, features = {}, schema.features()
    for split, _, batch in part.batches():
        examples = schema.to_examples(batch)
        with encoder.blaming(batch.origin):
            encoded = encoder.encode(examples, features)
        first = part.positions[split].start
        positions = np.arange(first, first + len(examples))
        ranks = order.ranking(split)(positions)[0] if shuffle else positions.view(np.uint64)
        ranked = RankedRecords(ranks, positions, encoded.pack())
        run = write_run(path.parent / f"{path.name}-{split}", ranked, bits[split])
        classes = class_ids_in(examples, features)
        digests = recorder.record(split, examples, path) if recorder else None
        size = int(encoded.sizes.sum())
        by_split[split] = _EncodedPart(run, size, encoded.keys, classes, digests)
    return by_split
