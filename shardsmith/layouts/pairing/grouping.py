"""Groups the files of several features into examples, by the ids in their names."""

import dataclasses
import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
import pandas as pd

from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.pairing.patterns import ID, id_regex
from shardsmith.layouts.splits.from_names import without_split_words
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.image import ImageMedia

_ABSENT = -1  # In place of a file's position.


@dataclasses.dataclass(frozen=True)
class Groups:
    """Examples and the file that each has for every feature.

    Attributes:
        lead: The feature whose files give the examples their ids and their order.
        ids: Each example's id.
        splits: Each example's split, if its path shows one.
        files: Each example's file, by feature.
        problems: The files that are in no example.
        path_splits: How the splits were read from the paths of the lead's files.
        absent: For each feature that some examples lack, which those are. The lead's file stands
            in its place.
    """

    lead: str
    ids: list[str]
    splits: list[str | None]
    files: dict[str, list[SourceFile]]
    problems: list[Problem]
    path_splits: PathSplits
    absent: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class _ParsedNames:
    """The files of one pattern, and what each one's path says."""

    files: list[SourceFile]
    ids: list[str]
    folders: list[str]  # What comes before the pattern.
    path_splits: PathSplits

    @classmethod
    def parse(cls, files: list[SourceFile], pattern: str, options: Options) -> Self:
        find_ids = re.compile(id_regex(pattern), re.DOTALL).findall
        ids = [find_ids(file.name)[0] for file in files]
        folders = []
        for file, file_id in zip(files, ids, strict=True):
            depth_of_pattern = 1 + pattern.count("/") + file_id.count("/")
            folders.append("/".join(file.name.split("/")[:-depth_of_pattern]))
        return cls(files, ids, folders, PathSplits.of(files, options))

    def without_common_folder(self) -> Self:
        if len(set(self.folders)) > 1:
            return self
        return dataclasses.replace(self, folders=[""] * len(self.folders))

    def keys(self, with_splits: bool = True) -> pd.Series:
        """Returns, for each file, a text that its partners share."""
        splits = self.path_splits.splits
        # A split's word is no part of the key, where it gave the split.
        folders = [
            without_split_words(folder) if split else folder
            for folder, split in zip(self.folders, splits, strict=True)
        ]
        parts = zip(splits if with_splits else [None] * len(splits), folders, self.ids, strict=True)
        return key_matching.texts([f"{split}/{folder}/{id_}" for split, folder, id_ in parts])


def group_files(
    files: dict[str, list[SourceFile]],
    patterns: Mapping[str, str],
    optional: Collection[str],
    options: Options,
) -> Groups:
    """Makes examples of the files that share an id.

    A pattern with no `{id}` gives its one file to every example. An example may lack the files
    of the `optional` features, unless one is the lead.
    """
    parsed = {
        name: _ParsedNames.parse(files[name], pattern, options)
        for name, pattern in patterns.items()
        if ID in pattern
    }
    if not parsed:
        lead_name = next(iter(files))
        only_id = posixpath.splitext(files[lead_name][0].name)[0]
        firsts = {name: files[name][:1] for name in files}
        path_splits = PathSplits(firsts[lead_name], [None])
        return Groups(lead_name, [only_id], [None], firsts, [], path_splits)
    lead_folders, *other_folders = (set(names.folders) for names in parsed.values())
    if not all(folders <= lead_folders for folders in other_folders):
        # Such as inputs/input_1.csv and labels/label_1.csv, under patterns with no folder.
        parsed = {name: names.without_common_folder() for name, names in parsed.items()}

    complete, duplicates = _match_ids(parsed, optional)
    lead_name, lead = next(iter(parsed.items()))
    lead_indices = complete[lead_name].tolist()
    grouped = {}
    for name in files:
        indices = complete[name].tolist() if name in parsed else [0] * len(complete)
        grouped[name] = [
            lead.files[lead_index] if index == _ABSENT else files[name][index]
            for index, lead_index in zip(indices, lead_indices, strict=True)
        ]
    is_absent = complete == _ABSENT
    absent = {name: is_absent[name].to_numpy() for name in parsed if is_absent[name].any()}

    ids = [lead.ids[index] for index in lead_indices]
    splits = [lead.path_splits.splits[index] for index in lead_indices]
    if len(set(zip(ids, splits, strict=True))) < len(ids):
        ids = [posixpath.join(lead.folders[index], lead.ids[index]) for index in lead_indices]
    problems = _list_leftovers(parsed, patterns, complete, duplicates)
    return Groups(lead_name, ids, splits, grouped, problems, lead.path_splits, absent)


def _match_ids(
    parsed: dict[str, _ParsedNames], optional: Collection[str]
) -> tuple[pd.DataFrame, dict[str, set[int]]]:
    """Matches the first feature's files with those of each other feature.

    Returns:
        A row for each complete example, with the position of its file in each feature; and for
        each feature, the positions of the files that share their id with another.
    """
    (lead_name, lead), *others = parsed.items()
    lead_keys = lead.keys()
    table = pd.DataFrame({lead_name: range(len(lead.files))})
    duplicates = {lead_name: set(lead_keys.index[lead_keys.duplicated(keep=False)])}
    for name, other in others:
        # One folder of masks may serve the images of every split.
        keys = lead_keys if any(other.path_splits.splits) else lead.keys(with_splits=False)
        matches = key_matching.best_matches(key_matching.match_keys(keys, other.keys()))
        if matches.empty:
            advice = "Set pairs to patterns in which {id} stands for the same text."
            if other.files[0].suffix in ImageMedia.suffixes:
                advice += " If the folders are classes, set images to '*' instead."
            raise DataError(
                f"No file of {lead_name!r} has a partner in {name!r}.\n"
                f"  ids of {lead_name}: {list_some(lead.ids[:6], 5)}\n"
                f"  ids of {name}: {list_some(other.ids[:6], 5)}\n{advice}"
            )
        duplicates[name] = set(matches.right[matches.left.duplicated(keep=False)])
        duplicates[lead_name] |= set(matches.left[matches.right.duplicated(keep=False)])
        table = table.merge(matches.set_axis([lead_name, name], axis=1), how="left")
    table = table.fillna(dict.fromkeys(optional, _ABSENT))
    is_complete = table.notna().all(axis=1)
    for name, indices in duplicates.items():
        is_complete &= ~table[name].isin(indices)
    return table[is_complete].astype(int), duplicates


def _list_leftovers(
    parsed: dict[str, _ParsedNames],
    patterns: Mapping[str, str],
    complete: pd.DataFrame,
    duplicates: dict[str, set[int]],
) -> list[Problem]:
    problems = []
    for name, names in parsed.items():
        partners = [patterns[other] for other in parsed if other != name]
        for index in sorted(set(range(len(names.files))) - set(complete[name])):
            file, file_id = names.files[index].name, names.ids[index]
            if index in duplicates[name]:
                reason = f"another file has the id {file_id!r} too."
                problems.append(Problem(file, reason, kind=ProblemKind.DUPLICATE))
            else:
                needed = " and one ".join(pattern.replace(ID, file_id) for pattern in partners)
                reason = f"it needs one {needed}."
                problems.append(Problem(file, reason, kind=ProblemKind.NO_PARTNER))
    return problems
