"""Finds the files that a source names, and the split that each belongs to."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from shardsmith.errors import DataError

_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `DATA.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def natural_order(text: object) -> list[tuple[int, str]]:
    """A sort key that puts `part-2` before `part-10`."""
    parts = re.split(r"([0-9]{1,18})", str(text))
    return [(int(part), part) if index % 2 else (-1, part) for index, part in enumerate(parts)]


def files_under(folder: Path, pattern: str | None = None) -> list[Path]:
    """The files in a folder at any depth, or those that match a glob, without hidden ones."""
    found = glob.glob(pattern or "**", root_dir=folder, recursive=True)  # noqa: PTH207
    paths = (folder / name for name in sorted(set(found), key=natural_order))
    return [path for path in paths if "__MACOSX" not in path.parts and not path.is_dir()]


def expand(source: str | os.PathLike[str]) -> tuple[Path, list[Path]]:
    """The files that a file name or a glob stands for, and the folder that they are in."""
    if "://" in os.fspath(source):
        raise DataError(f"{source} is not a local path. Copy or mount the files first.")
    path = Path(source).expanduser()
    if path.is_file():
        return path.parent, [path]
    fixed = next((parent for parent in path.parents if parent.is_dir()), Path())
    if found := files_under(fixed, str(path.relative_to(fixed))):
        return fixed, found
    raise DataError(f"No file matches {source}.")


def split_named_by(path: Path, root: Path) -> str | None:
    """The split in the outermost name below `root` that has exactly one."""
    for name in path.relative_to(root).parts:
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
        splits = {_SPLIT_WORDS.get(word.lower()) for word in words} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def in_usual_order(splits: Iterable[str]) -> list[str]:
    usual = ["train", "validation", "test"]
    return sorted(splits, key=lambda split: usual.index(split) if split in usual else len(usual))
