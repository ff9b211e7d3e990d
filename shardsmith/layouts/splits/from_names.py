"""Reads splits from the names of files and folders."""

import functools
import re
from collections.abc import Iterable, Sequence

from shardsmith.sources.listing import SourceFile

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}
SPLIT_COLUMNS = ("split", "subset", "set", "partition")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@functools.lru_cache(maxsize=1024)
def split_named_by(name: str) -> str | None:
    """The split in the outermost part of a name that has exactly one."""
    for part in name.split("/"):
        splits = {SPLIT_WORDS.get(word.lower()) for word in _WORD.findall(part)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def without_split_words(name: str) -> str:
    return _WORD.sub(lambda word: "" if word[0].lower() in SPLIT_WORDS else word[0], name)


def splits_of_examples(files: Sequence[SourceFile]) -> list[str | None]:
    """For files that are one example each, where `train` may be a class or a word in a name."""
    folders = [file.name.rpartition("/")[0] for file in files]
    named = {folder: split_named_by(folder) for folder in set(folders)}
    is_above_others = any(split_named_by(folder.rpartition("/")[0]) for folder in named)
    if all(named.values()) or is_above_others or len(set(named.values()) - {None}) > 1:
        found = [named[folder] for folder in folders]
    elif all(split_named_by(file.name) for file in files):
        found = [split_named_by(file.name) for file in files]
    else:
        found = [None] * len(files)
    return [file.split or split for file, split in zip(files, found, strict=True)]


def in_usual_order(splits: Iterable[str]) -> list[str]:
    usual = ["train", "validation", "test"]
    return sorted(splits, key=lambda split: usual.index(split) if split in usual else len(usual))
