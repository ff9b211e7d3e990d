"""A built dataset in a few lines."""

import json
from collections.abc import Mapping
from typing import Any

from shardsmith.errors import counted, list_some
from shardsmith.storage import paths

_MOST_FEATURES = 30
_MOST_SKIPPED = 5


def splits_and_features(info: Any) -> dict[str, list[str]]:
    from shardsmith.schema.types import describe, is_label

    splits = {
        name: f"{counted(split.num_examples, 'example')} in {counted(split.num_shards, 'shard')}"
        for name, split in info.splits.items()
    }
    features = {
        name: describe(each) + (f": {list_some(each.names, 5, 30)}" if is_label(each) else "")
        for name, each in info.features.items()
    }
    return {
        "Splits": aligned(splits),
        "Features": _first(aligned(features), _MOST_FEATURES, len(features), "features.json"),
    }


def of_dataset(builder: Any, with_data_dir: bool) -> str:
    from shardsmith.shards.manifest import FILE_NAME, Manifest

    manifest = Manifest.read(paths.as_path(builder.data_dir))
    sections = splits_and_features(builder.info) | {
        "Notes": manifest.notes,
        f"Skipped {manifest.skipped_count:,}": _first(
            list(map(str, manifest.skipped)), _MOST_SKIPPED, manifest.skipped_count, FILE_NAME
        ),
        "Load it with": [_load_line(builder, with_data_dir)],
    }
    return in_sections(sections)


def in_sections(sections: Mapping[str, list[str]]) -> str:
    return "".join(
        f"\n{title}\n" + "".join(f"  {_printable(line)}\n" for line in lines)
        for title, lines in sections.items()
        if lines
    ).rstrip()


def aligned(rows: Mapping[str, str]) -> list[str]:
    names = [*map(_printable, rows)]
    width = min(max(map(len, names), default=0), 40)
    return [f"{name:<{width}}  {text}" for name, text in zip(names, rows.values(), strict=True)]


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _first(lines: list[str], most: int, total: int, file: str) -> list[str]:
    return lines if total <= most else [*lines[:most], f"... and {total - most:,} more in {file}"]


def _load_line(builder: Any, with_data_dir: bool) -> str:
    arguments = [json.dumps(builder.name), f"split={json.dumps(next(iter(builder.info.splits)))}"]
    if with_data_dir:
        folder = paths.absolute(builder.data_dir_root)
        arguments.append(f"data_dir={json.dumps(folder, ensure_ascii=False)}")
    function = "data_source" if builder.info.file_format.value == "array_record" else "load"
    return f"tfds.{function}({', '.join(arguments)})"
