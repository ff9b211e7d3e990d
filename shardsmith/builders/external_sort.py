"""Puts examples in order by writing them to runs on disk, which are merged as shards are written.

This is the way for any source. `in_memory_sort` is a short cut for images that stay as they are.
"""

import dataclasses
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.builders.plan import Part, Plan
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.schema.schema import Schema
from shardsmith.shards.encode import encoder
from shardsmith.shards.encode.packing import Key
from shardsmith.shards.shuffle import order
from shardsmith.shards.shuffle.merge import SortedRuns, slicing_for
from shardsmith.shards.shuffle.runs import Run, Slicing, write_runs
from shardsmith.storage import page_cache

_BYTES_AROUND_A_VALUE = 16  # A guess: it sizes slices, and never changes the result.


def sort_through_runs(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, SortedRuns]:
    """Encodes every part of a plan into runs, and returns the runs of each split."""
    example_size = _estimate_example_size(plan)
    slicings = {split: slicing_for(count * example_size) for split, count in plan.counts.items()}
    rankings = {split: order.ranking(split, count, shuffle) for split, count in plan.counts.items()}
    is_large = sum(plan.counts.values()) * example_size > tuning.page_cache_bytes
    encode_part = _PartEncoder(plan.schema, rankings, slicings, is_large)
    tasks = [
        Task(partial(encode_part, part, workspace.new_path("run")), part.size)
        for part in plan.parts
    ]

    collectors = {split: _RunCollector(slicing) for split, slicing in slicings.items()}
    for runs_by_split in workspace.run("Encoding", tasks):
        for split, part_runs in runs_by_split.items():
            collectors[split].add(part_runs)
    return {
        split: SortedRuns(collector.runs, collector.totals, rankings[split], collector.keys)
        for split, collector in collectors.items()
    }


def _estimate_example_size(plan: Plan) -> int:
    """Guesses the bytes of an average example, once it is serialised."""
    values = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    framing = sum(_BYTES_AROUND_A_VALUE + len(name) for name in plan.schema.features())
    return values + framing + plan.schema.vector_bytes


class _PartRuns(NamedTuple):
    """Holds what one part wrote for one split."""

    runs: list[Run]
    totals: np.ndarray  # The examples and the bytes in each slice that the runs span.
    keys: tuple[Key, ...]  # To unpack the examples with. TFDS's own encoder needs none.


@dataclasses.dataclass(frozen=True)
class _PartEncoder:
    """Encodes the examples of a part, and writes them to runs."""

    schema: Schema
    rankings: dict[str, order.Ranking]
    slicings: dict[str, Slicing]
    is_large: bool  # Then runs go to disk as they come, since a later burst stalls every task.

    def __call__(self, part: Part, path: Path) -> dict[str, _PartRuns]:
        runs_by_split = {}
        for split, examples, origin in part.examples(self.schema):
            with encoder.blaming(origin):
                encoded = encoder.encode(examples, self.schema.features())
            runs, totals = write_runs(
                path.parent / f"{path.name}-{split}",
                encoded,
                part.positions[split].start,
                self.rankings[split],
                self.slicings[split],
            )
            if self.is_large:
                for run in runs:
                    page_cache.write_behind(run.path)
            runs_by_split[split] = _PartRuns(runs, totals, encoded.keys)
        return runs_by_split


class _RunCollector:
    """Gathers the runs of one split, and adds up what they hold in each slice."""

    def __init__(self, slicing: Slicing) -> None:
        self.runs: list[Run] = []
        self.totals = np.zeros((1 << slicing.bits, 2), np.int64)
        self.keys: tuple[Key, ...] = ()

    def add(self, part: _PartRuns) -> None:
        self.runs += part.runs
        self.totals[part.runs[0].slices.start : part.runs[-1].slices.stop] += part.totals
        if part.keys:  # They follow from the schema, so all parts that have any agree.
            self.keys = part.keys
