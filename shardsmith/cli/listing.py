"""List the catalog of ready-made datasets, and the versions of those that are built."""

import argparse
import json

from shardsmith.cli import flags, terminal
from shardsmith.errors import StoreError

USAGE = "shardsmith list [--data-dir DIR]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_data_dir_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    """Prints the lists."""
    from shardsmith.datasets import CATALOG
    from shardsmith.storage.data_dir import built_names, data_root

    public: dict[str, str] = {}
    for_own_files: dict[str, str] = {}
    for name, builder_class in CATALOG.items():
        section = public if builder_class.LICENSE else for_own_files
        section[name] = str(builder_class.__doc__)
    folders: dict[str, str] = {}
    for name, latest in built_names(arguments.data_dir).items():
        folders |= _folders_by_version(name, latest.rpartition("/")[0])
    built = {name: _describe_splits(folder) for name, folder in folders.items()}
    sections = {
        "Public datasets": terminal.align(public),
        "For your own files": terminal.align(for_own_files),
        f"Built in {data_root(arguments.data_dir)}": terminal.align(built) or ["Nothing yet."],
    }
    print(terminal.format_sections(sections))
    return 0


def _folders_by_version(name: str, parent: str) -> dict[str, str]:
    """Returns the folder of each version of a dataset, by the name that loads it."""
    from shardsmith.builders.versions import FIRST_VERSION
    from shardsmith.storage.data_dir import versions_in

    versions = versions_in(parent)
    if versions == [str(FIRST_VERSION)]:
        return {name: f"{parent}/{FIRST_VERSION}"}
    return {f"{name}:{version}": f"{parent}/{version}" for version in versions}


def _describe_splits(folder: str) -> str:
    """Returns a dataset's splits with their sizes, as in "train 900, test 100"."""
    from shardsmith.storage import paths

    try:
        info = json.loads(paths.read_bytes(f"{folder}/dataset_info.json"))
        if "name" in info and "splits" not in info:  # As after a trial of 0 examples.
            return "no examples"
        sizes = {split["name"]: sum(map(int, split["shardLengths"])) for split in info["splits"]}
    except StoreError:
        raise
    except (OSError, ValueError, KeyError):
        return "incomplete or damaged"
    return ", ".join(f"{name} {size:,}" for name, size in sizes.items())
