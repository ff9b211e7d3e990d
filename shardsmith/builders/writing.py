"""Writes the shards of every split, from examples that are in their final order."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils.shard_utils import ShardConfig

from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import MB
from shardsmith.options import Options
from shardsmith.shards.manifest import Shard
from shardsmith.shards.writer import Ordered, plan_shards
from shardsmith.storage import paths, syncing

OrderedSplits: TypeAlias = Mapping[str, Ordered]


class _PlannedShard(NamedTuple):
    split: str
    task: Task[Shard]


def write_shards(
    splits: OrderedSplits,
    info: tfds.core.DatasetInfo,
    options: Options,
    folder: Path,
    workspace: Workspace,
    earlier_shards: Mapping[str, list[Shard]] | None = None,
) -> dict[str, list[Shard]]:
    """Writes every split into `folder`, tells `info` of them, and returns each one's shards.

    They are numbered after `earlier_shards`, which an append keeps.
    """
    planned = []
    for split, examples in splits.items():
        first = len((earlier_shards or {}).get(split, ()))
        template, config = shard_template(info, split), _shard_config(options, first)
        writers = plan_shards(examples, folder, template, info.file_format.value, config, first)
        shard_size = examples.size // len(writers)
        planned += [_PlannedShard(split, Task(writer, shard_size)) for writer in writers]

    shards = _write_and_free_scratch(planned, splits, folder, workspace)

    split_infos = []
    for split, examples in splits.items():
        shard_lengths = [shard.examples for shard in shards[split]]
        split_infos.append(tfds.core.SplitInfo(split, shard_lengths, examples.size))
    info.set_splits(tfds.core.SplitDict(split_infos))
    return shards


def shard_template(info: tfds.core.DatasetInfo, split: str) -> tfds.core.ShardedFileTemplate:
    """Returns what names a split's shards as TFDS names them."""
    return tfds.core.ShardedFileTemplate(
        data_dir=".",
        dataset_name=info.name,
        split=split,
        filetype_suffix=info.file_format.file_suffix,
    )


def _shard_config(options: Options, first: int) -> ShardConfig:
    # A later segment may have too few examples for `num_shards`, so only its size counts.
    config = tfds.download.DownloadConfig(num_shards=None if first else options.num_shards)
    if options.max_shard_size_mb:
        config.max_shard_size = options.max_shard_size_mb * MB
    return config.get_shard_config()


def _write_and_free_scratch(
    planned: list[_PlannedShard], splits: OrderedSplits, folder: Path, workspace: Workspace
) -> dict[str, list[Shard]]:
    """Deletes scratch files as the shards come in. A task cannot, since it may be run again."""
    shards: dict[str, list[Shard]] = {split: [] for split in splits}
    examples_written = dict.fromkeys(splits, 0)
    results = workspace.run("Writing", [shard.task for shard in planned])
    try:
        for (split, _), shard in zip(planned, results, strict=True):
            shards[split].append(shard)
            start = examples_written[split]
            examples_written[split] += shard.examples
            paths.remove_files(splits[split].spent_by(start, examples_written[split]))
            if not paths.is_remote(folder):  # The tasks work on, and publishing waits for less.
                syncing.sync(str(folder / shard.name))
    except BaseException as error:
        results.throw(error)  # The runner must learn of a Ctrl-C, or it waits for its tasks.
    return shards
