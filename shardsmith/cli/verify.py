"""Check that the files of a built dataset are as they were written."""

import argparse

from shardsmith.cli import flags
from shardsmith.errors import counted

USAGE = "shardsmith verify NAME [--data-dir DIR]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_dataset(parser)


def run(arguments: argparse.Namespace) -> int:
    """Compares the files with their manifest. Returns 1 if any is damaged or missing."""
    from shardsmith.shards.manifest import Manifest
    from shardsmith.shards.runners.threads import ThreadRunner
    from shardsmith.storage import paths
    from shardsmith.storage.data_dir import dataset_folder

    folder = paths.as_path(dataset_folder(arguments.name, arguments.data_dir))
    manifest = Manifest.read(folder)
    damage = manifest.damage(folder, ThreadRunner())
    if damage:
        print("\n".join(damage))
        print(f"Run its `shardsmith build` again to repair {folder}.")
        return 1
    shard_count = sum(len(shards) for shards in manifest.splits.values())
    print(f"{arguments.name} is whole: {counted(shard_count, 'shard')} checked.")
    return 0
