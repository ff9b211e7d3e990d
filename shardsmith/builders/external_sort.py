"""Puts examples in order by writing them to runs, which are then merged."""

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


def spill(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, SortedRuns]:
    row_size = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    row_size += sum(_BYTES_AROUND_A_VALUE + len(name) for name in plan.schema.features())
    slicings = {split: slicing_for(count * row_size) for split, count in plan.counts.items()}
    rankings = {split: order.ranking(split, count, shuffle) for split, count in plan.counts.items()}
    is_large = sum(plan.counts.values()) * row_size > tuning.page_cache_bytes
    spiller = _Spiller(plan.schema, rankings, slicings, is_large)
    tasks = [
        Task(partial(spiller.spill, part, workspace.new_path("run")), part.piece.size)
        for part in plan.parts
    ]
    runs: dict[str, list[Run]] = {split: [] for split in slicings}
    totals = {split: np.zeros((1 << each.bits, 2), np.int64) for split, each in slicings.items()}
    keys: tuple[Key, ...] = ()
    for written in workspace.run("Encoding", tasks):
        for split, own in written.items():
            runs[split] += own.runs
            totals[split][own.runs[0].slices.start : own.runs[-1].slices.stop] += own.totals
            keys = keys or own.keys  # The schema gives them, but TFDS's encoder needs none.
    return {split: SortedRuns(runs[split], totals[split], rankings[split], keys) for split in runs}


class _Written(NamedTuple):
    runs: list[Run]
    totals: np.ndarray
    keys: tuple[Key, ...]


@dataclasses.dataclass(frozen=True)
class _Spiller:
    schema: Schema
    rankings: dict[str, order.Ranking]
    slicings: dict[str, Slicing]
    is_large: bool  # Then runs go to disk as they come, since a later burst stalls every task.

    def spill(self, part: Part, path: Path) -> dict[str, _Written]:
        written = {}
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
            written[split] = _Written(runs, totals, encoded.keys)
        return written
