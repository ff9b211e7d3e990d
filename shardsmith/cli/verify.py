"""Check a dataset's files against its manifest."""

import argparse

from shardsmith.cli import flags
from shardsmith.errors import counted
from shardsmith.storage import paths

USAGE = "shardsmith verify NAME [--data-dir DIR]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_dataset(parser)


def run(parsed: argparse.Namespace) -> int:
    from shardsmith.shards.manifest import Manifest
    from shardsmith.shards.runners.threads import ThreadRunner
    from shardsmith.storage.data_dir import dataset_folder

    folder = paths.as_path(dataset_folder(parsed.name, parsed.data_dir))
    manifest = Manifest.read(folder)
    if damage := manifest.damage(folder, ThreadRunner()):
        print(*damage, f"Run its `shardsmith build` again to repair {folder}.", sep="\n")
        return 1
    shards = sum(map(len, manifest.splits.values()))
    print(f"{parsed.name} is whole: {counted(shards, 'shard')} checked.")
    return 0
