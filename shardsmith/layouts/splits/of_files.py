"""Gives splits to files that are examples, in whose paths `train` may also be a class."""

import collections
import dataclasses
import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Self

from shardsmith.core.findings import Findings
from shardsmith.errors import list_some
from shardsmith.layouts.splits import from_names
from shardsmith.layouts.splits.from_names import (
    certain_names,
    last_part,
    split_named_by,
    splits_named_by,
)
from shardsmith.options import Options
from shardsmith.schema.labels.from_folders import Folder, Names
from shardsmith.sources.listing import SourceFile


@dataclasses.dataclass(frozen=True)
class PathSplits:
    """The splits that the user gave some files, or that their paths show.

    Attributes:
        files: The files.
        splits: Each one's split, if it has one.
        split_folders: For each folder that lies in a split's folder, the path of that.
        taken: The names that were guessed to be splits.
        passed_over: The names of folders that have a split's word, and were guessed to be none.
        unused_file_names: File names that name splits, where other files' names do not.
    """

    files: Sequence[SourceFile]
    splits: Sequence[str | None]
    split_folders: Mapping[str, str] = dataclasses.field(default_factory=dict)
    taken: Collection[str] = ()
    passed_over: Collection[str] = ()
    unused_file_names: Collection[str] = ()

    @classmethod
    def of(cls, files: Sequence[SourceFile], options: Options) -> Self:
        """Reads the splits from the folders' names, or else from the files' own."""
        given = [file.split for file in files]
        if options.splits_from_names is False or all(given):
            return cls(files, given)
        is_guess = options.splits_from_names is None
        folders = [file.folder for file in files]
        starts = from_names.naming_parts(set(folders))
        folder_names = set(map(last_part, starts.values()))
        if starts and (not is_guess or _folders_are_splits(starts, set(folders))):
            by_folder = {folder: split_named_by(last_part(starts[folder])) for folder in starts}
            splits = [file.split or by_folder.get(file.folder) for file in files]
            return cls(files, splits, starts, taken=folder_names if is_guess else ())

        if not is_guess or all(split_named_by(file.stem) for file in files):
            splits = [file.split or split_named_by(file.stem) for file in files]
            return cls(files, splits, taken=_kinds_of_name(files) if is_guess else ())
        certain = certain_names(_kinds_of_name(files))
        unused = certain if len(splits_named_by(certain)) > 1 else ()
        return cls(files, given, passed_over=folder_names, unused_file_names=unused)

    def warn_of_doubts(
        self, final_splits: Sequence[str | None], are_folders_classes: bool, findings: Findings
    ) -> None:
        """Warns of the guesses that could be wrong.

        Args:
            final_splits: The examples' splits, once tables have had their say.
            are_folders_classes: Whether the examples got their labels from their folders.
            findings: Where the warnings go.
        """
        from_names.warn_of_doubtful_names(self.taken, None in self.splits, findings)
        if any(final_splits):
            return
        missed = self.unused_file_names
        if self._may_have_missed_folders(are_folders_classes):
            missed = self.passed_over
        if missed:
            findings.warn(
                f"Took no splits from the names {list_some(sorted(missed), 4)}, since others "
                "beside them name none. If there are splits, name each one train, val or test, "
                "and set splits_from_names to true. If there are none, set it to false."
            )

    def _may_have_missed_folders(self, are_folders_classes: bool) -> bool:
        splits, certain = splits_named_by(self.passed_over), certain_names(self.passed_over)
        if not are_folders_classes:
            return bool(certain) or len(splits) > 1
        # Trains are a usual class, but `train` and one other folder may be `train` and `eval`.
        folder_count = len({file.folder for file in self.files})
        return bool(certain) and (splits != {"train"} or folder_count == 2)

    def folders(self) -> list[Folder]:
        """Returns each file's folder."""
        return list(map(Folder, (file.folder for file in self.files), self.splits))

    def names_below_splits(self) -> dict[Folder, Names]:
        """Returns the names in each folder's path that come after the folder of its split."""
        by_split = collections.defaultdict(set)
        for folder in self.folders():
            by_split[folder.split].add(folder)
        sources = _folders_of_given_splits(self.files)
        names = {}
        for split, folders in by_split.items():
            shared = tuple(os.path.commonprefix([_parts(folder.path) for folder in folders]))
            for folder in folders:
                if split in sources:
                    depth = _depth_of_given_split(split, sources[split], shared)
                else:
                    depth = len(_parts(self.split_folders.get(folder.path, "")))
                # Unpacking often doubles a folder. Beside others, train/train is a class.
                if 0 < depth < len(shared) and shared[depth] == shared[depth - 1]:
                    depth += 1
                names[folder] = _parts(folder.path)[depth:]
        return names


def _folders_are_splits(starts: Mapping[str, str], folders: Collection[str]) -> bool:
    """Tells folders of splits from those of classes, such as `bullet_train` and `test_tube`.

    Args:
        starts: For each folder whose path has a split's word, the path up to that word.
        folders: All the folders.
    """
    names = set(map(last_part, starts.values()))
    certain = certain_names(names)
    if len(splits_named_by(certain)) > 1:
        return True
    subfolders = collections.Counter(start for folder, start in starts.items() if folder != start)
    if any(count > 1 or last_part(start) in certain for start, count in subfolders.items()):
        return True
    if len(starts) < len(folders):
        return False
    are_alike = len(set(map(from_names.other_words, names))) == 1
    return len(splits_named_by(names)) > 1 or bool(certain) or are_alike


def _kinds_of_name(files: Sequence[SourceFile]) -> set[str]:
    """Returns one stem that names a split, for each way to do so that differs in its letters."""
    text = "".join(file.name for file in files).lower()
    if not any(word in text for word in from_names.SPLIT_WORDS):  # The usual case, made quick.
        return set()
    by_letters = {re.sub(r"\d+", "0", stem): stem for stem in (file.stem for file in files)}
    return set(filter(split_named_by, by_letters.values()))


def _folders_of_given_splits(files: Sequence[SourceFile]) -> dict[str | None, Names]:
    """Returns the folder that the user gave as each split, or () where splits share folders."""
    folders: dict[str | None, str] = {file.split: file.split_folder for file in files if file.split}
    are_nested = any(a.startswith(b) for a, b in itertools.permutations(folders.values(), 2))
    return {split: () if are_nested else _parts(folder) for split, folder in folders.items()}


def _depth_of_given_split(split: str | None, source: Names, shared: Names) -> int:
    """Returns how many folders lie above the classes of a split that the user gave.

    Args:
        split: The split.
        source: The folder that the user gave as its source.
        shared: The start of the path that all its files share.
    """
    certain = certain_names(shared[len(source) :]) | set(source)
    for depth, name in enumerate(shared, 1):
        if name in certain and split_named_by(name) == split:
            return depth
    return len(source)


def _parts(path: str) -> Names:
    return tuple(filter(None, path.split("/")))
