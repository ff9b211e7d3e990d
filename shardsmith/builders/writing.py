"""From a plan to shards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from shardsmith.builders.external_sort import spill
from shardsmith.builders.in_memory_sort import defer
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Task, Workspace
from shardsmith.shards.writer import Ordered, Shard, ShardWriter, plan_shards
from shardsmith.storage import paths


def write_shards(
    plan: Plan, info: Any, shard_config: Any, folder: Path, workspace: Workspace
) -> dict[str, list[Shard]]:
    """Writes every split into `folder`, and tells `info` of them."""
    # A shard that read its images from an object store would wait for each in turn.
    can_defer = plan.loads_whole_local_files and not paths.is_remote(workspace.scratch)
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
    shards = _write(ordered, writers, workspace)
    splits = [
        tfds.core.SplitInfo(split, [shard.examples for shard in shards[split]], examples.size)
        for split, examples in ordered.items()
    ]
    info.set_splits(tfds.core.SplitDict(splits))
    return shards


def _write(
    ordered: Mapping[str, Ordered], writers: dict[str, list[ShardWriter]], workspace: Workspace
) -> dict[str, list[Shard]]:
    """Deletes scratch as the results come in. A task cannot, since it may be run again."""
    planned = [(split, writer) for split in writers for writer in writers[split]]
    tasks = [Task(writer, ordered[split].size // len(writers[split])) for split, writer in planned]
    shards: dict[str, list[Shard]] = {split: [] for split in writers}
    counts = dict.fromkeys(writers, 0)
    written = workspace.run("Writing", tasks)
    try:
        for (split, _), shard in zip(planned, written, strict=True):
            shards[split].append(shard)
            start, counts[split] = counts[split], counts[split] + shard.examples
            paths.remove_files(ordered[split].spent_by(start, counts[split]))
    except BaseException as error:
        written.throw(error)  # The runner must learn of a Ctrl-C, or it waits for its tasks.
    return shards
