"""Puts examples in order by writing them to runs, which are then merged."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.builders.planning import Part, Plan
from shardsmith.schema.schema import Schema
from shardsmith.shards import encoder, order
from shardsmith.shards.merge import Spill, slice_bits_for
from shardsmith.shards.packing import Key
from shardsmith.shards.runs import Run, write_run
from shardsmith.tasks import Task, Workspace

_BYTES_AROUND_A_VALUE = 16  # A guess: it sizes slices, and never changes the result.


def spill(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, Spill]:
    row_size = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    row_size += sum(_BYTES_AROUND_A_VALUE + len(name) for name in plan.schema.features())
    slice_bits = {split: slice_bits_for(count * row_size) for split, count in plan.counts.items()}
    rankings = {split: order.ranking(split, count, shuffle) for split, count in plan.counts.items()}
    spiller = _Spiller(plan.schema, rankings, slice_bits)
    tasks = [
        Task(partial(spiller.spill, part, workspace.new_path("run")), part.piece.size)
        for part in plan.parts
    ]
    runs: dict[str, list[Run]] = {split: [] for split in slice_bits}
    totals = {split: np.zeros((1 << bits, 2), np.int64) for split, bits in slice_bits.items()}
    keys: tuple[Key, ...] = ()
    for written in workspace.run("Encoding", tasks):
        for split, (run, own_totals, own_keys) in written.items():
            runs[split].append(run)
            totals[split][run.slices.start : run.slices.stop] += own_totals
            keys = keys or own_keys  # The schema gives them, but TFDS's encoder needs none.
    return {split: Spill(runs[split], totals[split], rankings[split], keys) for split in runs}


class _Written(NamedTuple):
    run: Run
    totals: np.ndarray
    keys: tuple[Key, ...]


@dataclasses.dataclass(frozen=True)
class _Spiller:
    schema: Schema
    rankings: dict[str, order.Ranking]
    slice_bits: dict[str, int]

    def spill(self, part: Part, path: Path) -> dict[str, _Written]:
        written = {}
        for split, examples, origin in part.examples(self.schema):
            with encoder.blaming(origin):
                encoded = encoder.encode(examples, self.schema.features())
            run, totals = write_run(
                path.parent / f"{path.name}-{split}",
                encoded,
                part.positions[split].start,
                self.rankings[split],
                self.slice_bits[split],
            )
            written[split] = _Written(run, totals, encoded.keys)
        return written
