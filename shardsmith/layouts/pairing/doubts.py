"""Asks or warns where files that were paired by their usual names may mean something else."""

import collections
import posixpath
import re
from collections.abc import Mapping

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, list_some
from shardsmith.layouts.labelling import warn_of_unused_folders
from shardsmith.layouts.pairing.grouping import Groups
from shardsmith.layouts.pairing.patterns import ID
from shardsmith.layouts.pairing.usual_names import is_usual_role
from shardsmith.layouts.splits.from_names import other_words, split_named_by
from shardsmith.sources.listing import SourceFile

# Folders whose names are as usual for a class as for a feature.
_ROLE_OR_CLASS = re.compile(r"(mask|clean|target|output|hr|y)/", re.IGNORECASE)
_MOST_VARIABLES_SHOWN = 6


def warn_of_class_folders(patterns: Mapping[str, str], groups: Groups, findings: Findings) -> None:
    """Warns if a folder such as `clean` was paired with one whose name shows no role."""
    lead, *others = patterns.values()
    folder = groups.files[groups.lead][0].folder
    if lead.startswith(f"{ID}.") and other_words(folder) and any(map(_ROLE_OR_CLASS.match, others)):
        findings.warn(
            f"Paired the files in {folder!r} with {others[0]}. If those folders are classes, set "
            f"images to '*'. If they are pairs, set pairs to {_as_flag(patterns)!r}."
        )


def warn_of_grids_named_as_their_folders(
    patterns: Mapping[str, str], groups: Groups, findings: Findings
) -> None:
    """Warns if grids such as `walk/walk1.npy` and `run/run1.npy` were paired."""
    firsts = {name: files[0] for name, files in groups.files.items()}
    are_in_own_folders = all(name in other_words(file.folder) for name, file in firsts.items())
    if len(firsts) > 1 and are_in_own_folders and not any(map(is_usual_role, firsts)):
        as_classes = f"grid={ID}{firsts[groups.lead].suffix}"
        findings.warn(
            f"Paired {list_some(file.name for file in firsts.values())}. If their folders are "
            f"classes, set pairs to {as_classes!r} and label_pattern to '([^/]+)/[^/]+$'. "
            f"If they are pairs, set pairs to {_as_flag(patterns)!r}."
        )


def question_variables(patterns: Mapping[str, str], groups: Groups, findings: Findings) -> None:
    """Asks about grids that may be several variables, such as `Hs/1.csv` and `Dir/1.csv`.

    Raises:
        DataError: If pairs repeat their ids in folders that have different words as their names.
    """
    files = groups.files[groups.lead]
    if len(groups.files) == 1:
        warn_of_unused_folders(groups.path_splits.folders(), findings)
        return
    words_of_folder = {folder: other_words(folder) for folder in {file.folder for file in files}}
    kinds = [words_of_folder[file.folder] for file in files]
    if first_examples := _kinds_that_share_ids(groups, kinds):
        folders = list_some(files[index].folder for index in first_examples)
        raise DataError(
            f"The same ids are in the folders {folders}, which may hold different quantities. "
            + _advise_on_variables(patterns, groups, first_examples)
        )
    kinds = [other_words(file.stem) if re.search(r"\d", file.stem) else () for file in files]
    if first_examples := _kinds_that_share_ids(groups, kinds):
        names = list_some((files[index].name for index in first_examples), 4)
        findings.warn(
            f"Made {names} examples of one feature, but they may hold different quantities. "
            + _advise_on_variables(patterns, groups, first_examples)
        )


def _kinds_that_share_ids(groups: Groups, kinds: list[tuple[str, ...]]) -> list[int]:
    """Returns an example of each kind, if most ids occur in several kinds within a split."""
    if len(set(kinds)) < 2:
        return []
    kinds_of_id = collections.defaultdict(set)
    first_examples: dict[tuple[str, ...], int] = {}
    for index, file in enumerate(groups.files[groups.lead]):
        numbers = tuple(re.findall(r"\d+", file.stem))
        kinds_of_id[groups.splits[index], numbers or file.stem].add(kinds[index])
        first_examples.setdefault(kinds[index], index)
    shared_count = sum(len(shared) > 1 for shared in kinds_of_id.values())
    return list(first_examples.values()) if 2 * shared_count > len(kinds_of_id) else []


def _advise_on_variables(
    patterns: Mapping[str, str], groups: Groups, first_examples: list[int]
) -> str:
    separate = {}
    for name, files in groups.files.items():
        for index in first_examples[:_MOST_VARIABLES_SHOWN]:
            pattern = _pattern_of(files[index])
            words = other_words(pattern.partition(ID)[0])
            separate["_".join(dict.fromkeys([name, *words]))] = pattern
    more = ",..." if len(first_examples) > _MOST_VARIABLES_SHOWN else ""
    return (
        f"To make a feature of each, set pairs to '{_as_flag(separate)}{more}'. "
        f"If they are all alike, set it to '{_as_flag(patterns)}'."
    )


def _pattern_of(file: SourceFile) -> str:
    """Returns a pattern for a file and its like in any split: `LR/Hs/Hs_{id}.csv`."""
    folders = ["*" if split_named_by(name) else name for name in file.folder.split("/")]
    prefix = re.match(r"\D*(?=\d)", file.stem)
    ending = posixpath.basename(file.name).removeprefix(file.stem)
    return posixpath.join(*folders, f"{prefix[0] if prefix else ''}{ID}{ending}")


def _as_flag(patterns: Mapping[str, str]) -> str:
    return ",".join(f"{name}={pattern}" for name, pattern in patterns.items())
