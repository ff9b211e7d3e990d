"""Reads classes from the folders that files lie in."""

import collections
import os
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

Names: TypeAlias = tuple[str, ...]  # Of nested folders, outermost first.

_NO_CLASS = re.compile(r"(test[_ -]?)?(images?|imgs?)|unknown|unlabell?ed|no[_ -]?labels?", re.I)


class Folder(NamedTuple):
    """A folder that holds examples."""

    path: str
    split: str | None


def classes_of_folders(names: Mapping[Folder, Names]) -> dict[Folder, str]:
    """Returns the class of each folder that has one.

    A class is a folder's path, less its split and less what all the folders share. The last name
    of that path is enough, unless two paths end alike.

    Args:
        names: The names in each folder's path that lie below its split's folder.
    """
    names = _without_classes_outside_splits(_without_unlabelled_splits(names))
    distinct = list(set(names.values()) - {()})
    if len(distinct) < 2:
        return {}
    shared_start = len(os.path.commonprefix(distinct))
    shared_end = len(os.path.commonprefix([path[::-1] for path in distinct]))
    own = {folder: path[shared_start : len(path) - shared_end] for folder, path in names.items()}
    last_names = collections.Counter(path[-1] for path in set(own.values()) if path)
    if all(count == 1 for count in last_names.values()):
        own = {folder: path[-1:] for folder, path in own.items()}
    classes = {folder: "/".join(path).strip() for folder, path in own.items()}
    return {folder: name for folder, name in classes.items() if name}


def _without_unlabelled_splits(names: Mapping[Folder, Names]) -> dict[Folder, Names]:
    """Takes no class from `test/unknown`, if that is all of its split and no class of another."""
    folder_counts = collections.Counter(folder.split for folder in names)
    name_counts = collections.Counter(path[-1] for path in names.values() if path)
    result = dict(names)
    for folder, path in names.items():
        is_alone = folder.split and folder_counts[folder.split] == 1
        if is_alone and path and name_counts[path[-1]] == 1 and _NO_CLASS.fullmatch(path[-1]):
            result[folder] = ()
    return result


def _without_classes_outside_splits(names: Mapping[Folder, Names]) -> dict[Folder, Names]:
    """Where the splits have classes, a folder outside them brings no class of its own."""
    in_splits = {path[-1]: path for folder, path in names.items() if folder.split and path}
    result = dict(names)
    if len(in_splits) > 1:
        for folder, path in names.items():
            if path and not folder.split:
                result[folder] = in_splits.get(path[-1], ())
    return result
