"""Check that the files of a built dataset are as they were written."""

import argparse

from shardsmith.cli import flags
from shardsmith.errors import counted

USAGE = "shardsmith verify NAME [--data-dir DIR]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_dataset(parser)


def run(arguments: argparse.Namespace) -> int:
    """Compares the files with their manifest. Damage is an error, and so exits with 1."""
    from shardsmith.builders.verifying import verify_folder
    from shardsmith.storage.data_dir import dataset_folder

    manifest = verify_folder(dataset_folder(arguments.name, arguments.data_dir))
    shard_count = sum(len(shards) for shards in manifest.splits.values())
    print(f"{arguments.name} is whole: {counted(shard_count, 'shard')} checked.")
    return 0
