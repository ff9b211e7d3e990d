"""The second and third passes: rows to runs, and runs to shards."""

import dataclasses
import itertools
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from shardsmith import paths
from shardsmith.builders.planning import Part, Plan
from shardsmith.schema.schema import Schema
from shardsmith.shards import encoder, order
from shardsmith.shards.merge import Shard, Spill, plan_shards, slice_bits_for
from shardsmith.shards.runs import Run, write_run
from shardsmith.tasks import Task, Workspace

_BYTES_AROUND_A_VALUE = 16  # A guess: it sizes slices, and never changes the result.


@dataclasses.dataclass(frozen=True)
class _Spiller:
    schema: Schema
    shuffle: bool
    counts: dict[str, int]
    slice_bits: dict[str, int]

    def spill(self, part: Part, path: Path) -> dict[str, tuple[Run, np.ndarray]]:
        runs = {}
        for split, examples, origin in part.examples(self.schema):
            try:
                encoded = encoder.encode(examples, self.schema.features())
            except encoder.Unencodable as error:
                raise origin.error(error.row, error.reason) from None
            first = part.positions[split].start
            if self.shuffle:
                ranks = order.shuffled_ranks(split, first, len(examples))
            else:
                ranks = order.source_ranks(self.counts[split], first, len(examples))
            run_path = path.parent / f"{path.name}-{split}"
            runs[split] = write_run(run_path, encoded, ranks, self.slice_bits[split])
        return runs


def write_shards(
    plan: Plan, info: Any, shard_config: Any, folder: Path, workspace: Workspace
) -> dict[str, list[Shard]]:
    """Writes every split into `folder`, and tells `info` of them."""
    spills = _spill(plan, not info.disable_shuffling, workspace)
    template = tfds.core.ShardedFileTemplate(
        data_dir=".", dataset_name=info.name, filetype_suffix=info.file_format.file_suffix
    )
    writers = {
        split: plan_shards(
            spill, folder, template.replace(split=split), info.file_format.value, shard_config
        )
        for split, spill in spills.items()
    }
    tasks = [
        Task(writer, spills[split].size // len(writers[split]))
        for split in writers
        for writer in writers[split]
    ]
    written = iter(list(workspace.run("Writing", tasks)))
    paths.remove_files(run.path for spill in spills.values() for run in spill.runs)
    shards = {split: list(itertools.islice(written, len(writers[split]))) for split in writers}
    splits = [
        tfds.core.SplitInfo(split, [shard.examples for shard in shards[split]], spills[split].size)
        for split in shards
    ]
    info.set_splits(tfds.core.SplitDict(splits))
    return shards


def _spill(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, Spill]:
    row_size = sum(part.size for part in plan.parts) // sum(part.rows for part in plan.parts)
    row_size += sum(_BYTES_AROUND_A_VALUE + len(name) for name in plan.schema.features())
    slice_bits = {split: slice_bits_for(count * row_size) for split, count in plan.counts.items()}
    spiller = _Spiller(plan.schema, shuffle, plan.counts, slice_bits)
    tasks = [
        Task(partial(spiller.spill, part, workspace.new_path("run")), part.piece.size)
        for part in plan.parts
    ]
    spills = {split: Spill(bits) for split, bits in slice_bits.items()}
    for runs in workspace.run("Encoding", tasks):
        for split, (run, totals) in runs.items():
            spills[split].add(run, totals)
    return spills
