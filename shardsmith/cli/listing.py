"""List the catalog, and the datasets that are built."""

import argparse
import json

from shardsmith.cli import flags, summary
from shardsmith.storage import paths

USAGE = "shardsmith list [--data-dir DIR]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data_dir_flag(parser)


def run(parsed: argparse.Namespace) -> int:
    from shardsmith.datasets import CATALOG
    from shardsmith.storage.data_dir import built_names, data_root

    def entries(is_public: bool) -> list[str]:
        chosen = {name: cls for name, cls in CATALOG.items() if bool(cls.LICENSE) == is_public}
        return summary.aligned({name: str(cls.__doc__) for name, cls in chosen.items()})

    built = {name: _contents(folder) for name, folder in built_names(parsed.data_dir).items()}
    sections = {
        "Public datasets": entries(is_public=True),
        "For your own files": entries(is_public=False),
        f"Built in {data_root(parsed.data_dir)}": summary.aligned(built) or ["Nothing yet."],
    }
    print(summary.in_sections(sections).lstrip())
    return 0


def _contents(folder: str) -> str:
    try:
        splits = json.loads(paths.read_bytes(f"{folder}/dataset_info.json"))["splits"]
        return ", ".join(
            f"{each['name']} {sum(map(int, each['shardLengths'])):,}" for each in splits
        )
    except (OSError, ValueError, KeyError):
        return "incomplete or damaged"
