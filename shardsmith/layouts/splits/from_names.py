"""Reads splits from the names of files and folders."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import counted, list_some
from shardsmith.schema.labels.from_folders import Folder
from shardsmith.sources.listing import SourceFile

DEFAULT_SPLIT = "train"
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
_USUAL_ORDER = {"train": 0, "validation": 1, "test": 2}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@functools.lru_cache(maxsize=1024)
def split_named_by(path: str) -> str | None:
    """Returns the split of the outermost part of a path that names exactly one."""
    for part in path.split("/"):
        splits = {SPLIT_WORDS.get(word.lower()) for word in _WORD.findall(part)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def without_split_words(name: str) -> str:
    """Returns what is left of a name without words such as `train`."""
    return _WORD.sub(lambda word: "" if word[0].lower() in SPLIT_WORDS else word[0], name)


def splits_of_tables(
    files: Sequence[SourceFile], were_chosen: bool
) -> dict[SourceFile, str | None]:
    """Returns the split of each table that belongs to the dataset.

    Beside a `train` table, a table that was found in a folder and names no split is something
    else, such as a list of classes.

    Args:
        files: The tables of a source.
        were_chosen: Whether the user chose these with the `files` option.
    """
    splits = {file: file.split or split_named_by(file.name) for file in files}
    if were_chosen or "train" not in splits.values():
        return splits
    return {file: split for file, split in splits.items() if split or file.is_named}


def doubtful_split_notes(splits: dict[SourceFile, str | None]) -> list[str]:
    """Returns a note if names gave splits, but not `train`: such a name may be an accident."""
    names = [file.name for file, split in splits.items() if split and not file.split]
    if not names or "train" in splits.values():
        return []
    return [f"Took splits from the names {list_some(names)}. Rename those that mean none."]


def splits_of_metadata_files(files: Sequence[SourceFile]) -> list[str | None]:
    """Returns the split of each file of a joined table.

    The names count only if they differ, since a lone `test.csv` may well describe every example.
    """
    splits = [file.split or split_named_by(file.name) for file in files]
    return splits if len(set(splits)) > 1 else [file.split for file in files]


def splits_of_examples(files: Sequence[SourceFile]) -> list[str | None]:
    """Returns the split of each file, for files that are one example each.

    There, `train` may be a class, or a word in a name. So one such folder among other folders
    gives no split, and file names count only if every one of them has a split.
    """
    folders = [file.name.rpartition("/")[0] for file in files]
    split_of_folder = {folder: split_named_by(folder) for folder in set(folders)}
    if _folders_are_splits(split_of_folder):
        splits = [split_of_folder[folder] for folder in folders]
    elif all(split_named_by(file.name) for file in files):
        splits = [split_named_by(file.name) for file in files]
    else:
        splits = [None] * len(files)
    return [file.split or split for file, split in zip(files, splits, strict=True)]


def _folders_are_splits(split_of_folder: dict[str, str | None]) -> bool:
    splits = set(split_of_folder.values())
    is_above_others = any(split_named_by(folder.rpartition("/")[0]) for folder in split_of_folder)
    return None not in splits or is_above_others or len(splits - {None}) > 1


def names_below_split(folder: Folder, folders: Collection[Folder]) -> tuple[str, ...]:
    """Returns the names in a folder's path that come after the one that gave its split."""
    names = tuple(folder.path.split("/")) if folder.path else ()
    splits = [split_named_by(name) for name in names]
    if not folder.split or folder.split not in splits:
        return names
    depth = splits.index(folder.split) + 1
    if depth < len(names) and names[depth] == names[depth - 1]:
        # Unpacking often doubles a folder. Beside others, train/train is the class of trains.
        doubled = "/".join(names[: depth + 1])
        if all(other.path.startswith(doubled) for other in folders if other.split == folder.split):
            depth += 1
    return names[depth:]


def with_default_split(splits: Sequence[str | None], findings: Findings) -> list[str]:
    """Puts the examples that nothing gave a split in `train`."""
    count = splits.count(None)
    if 0 < count < len(splits):
        findings.note(f"Put {counted(count, 'example')} with no split in {DEFAULT_SPLIT}.")
    return [split or DEFAULT_SPLIT for split in splits]


def in_usual_order(splits: Iterable[str]) -> list[str]:
    """Returns train, validation and test first, and the others as they come."""
    return sorted(splits, key=lambda split: _USUAL_ORDER.get(split, len(_USUAL_ORDER)))
