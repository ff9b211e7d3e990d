"""Puts examples in order by writing them to runs, which are then merged."""

import dataclasses
from functools import partial
from pathlib import Path

import numpy as np

from shardsmith.builders.planning import Part, Plan
from shardsmith.schema.schema import Schema
from shardsmith.shards import encoder, order
from shardsmith.shards.merge import Spill, slice_bits_for
from shardsmith.shards.runs import Run, write_run
from shardsmith.tasks import Task, Workspace

_BYTES_AROUND_A_VALUE = 16  # A guess: it sizes slices, and never changes the result.


def spill(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, Spill]:
    row_size = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    row_size += sum(_BYTES_AROUND_A_VALUE + len(name) for name in plan.schema.features())
    slice_bits = {split: slice_bits_for(count * row_size) for split, count in plan.counts.items()}
    spiller = _Spiller(plan.schema, shuffle, plan.counts, slice_bits)
    tasks = [
        Task(partial(spiller.spill, part, workspace.new_path("run")), part.piece.size)
        for part in plan.parts
    ]
    runs: dict[str, list[Run]] = {split: [] for split in slice_bits}
    totals = {split: np.zeros((1 << bits, 2), np.int64) for split, bits in slice_bits.items()}
    for written in workspace.run("Encoding", tasks):
        for split, (run, own) in written.items():
            runs[split].append(run)
            totals[split][run.slices.start : run.slices.stop] += own
    return {split: Spill(runs[split], totals[split]) for split in runs}


@dataclasses.dataclass(frozen=True)
class _Spiller:
    schema: Schema
    shuffle: bool
    counts: dict[str, int]
    slice_bits: dict[str, int]

    def spill(self, part: Part, path: Path) -> dict[str, tuple[Run, np.ndarray]]:
        runs = {}
        for split, examples, origin in part.examples(self.schema):
            with encoder.blaming(origin):
                encoded = encoder.encode(examples, self.schema.features())
            first = part.positions[split].start
            if self.shuffle:
                ranks = order.shuffled_ranks(split, first, len(examples))
            else:
                ranks = order.source_ranks(self.counts[split], first, len(examples))
            run_path = path.parent / f"{path.name}-{split}"
            runs[split] = write_run(run_path, encoded, ranks, self.slice_bits[split])
        return runs
