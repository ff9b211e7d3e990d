"""From a plan to shards."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from shardsmith import paths
from shardsmith.builders.deferring import defer
from shardsmith.builders.planning import Plan
from shardsmith.builders.spilling import spill
from shardsmith.shards.writer import Ordered, Shard, plan_shards
from shardsmith.tasks import Task, Workspace


def write_shards(
    plan: Plan, info: Any, shard_config: Any, folder: Path, workspace: Workspace
) -> dict[str, list[Shard]]:
    """Writes every split into `folder`, and tells `info` of them."""
    # A shard that read its images from an object store would wait for each in turn.
    can_defer = plan.contents.can_defer_images and not paths.is_remote(workspace.scratch)
    arrange = defer if can_defer else spill
    ordered: Mapping[str, Ordered] = arrange(plan, not info.disable_shuffling, workspace)
    template = tfds.core.ShardedFileTemplate(
        data_dir=".", dataset_name=info.name, filetype_suffix=info.file_format.file_suffix
    )
    writers = {
        split: plan_shards(
            examples, folder, template.replace(split=split), info.file_format.value, shard_config
        )
        for split, examples in ordered.items()
    }
    sizes = {split: examples.size for split, examples in ordered.items()}
    tasks = [
        Task(writer, sizes[split] // len(writers[split]))
        for split in writers
        for writer in writers[split]
    ]
    written = iter(list(workspace.run("Writing", tasks)))
    shards = {split: list(itertools.islice(written, len(writers[split]))) for split in writers}
    splits = [
        tfds.core.SplitInfo(split, [shard.examples for shard in shards[split]], sizes[split])
        for split in shards
    ]
    info.set_splits(tfds.core.SplitDict(splits))
    return shards
