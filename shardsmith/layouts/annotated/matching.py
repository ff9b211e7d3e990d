"""Finds the image that each annotation means. A stated path is compared, and never opened."""

import collections
import functools
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.errors import Problem, ProblemKind, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join.row_matching import is_another_file
from shardsmith.layouts.splits.from_names import last_part, split_named_by

NO_IMAGE = -1
_WORD = re.compile(r"[^\W\d_]+|\d+")


class Matches(NamedTuple):
    """Says which examples some annotations describe.

    Attributes:
        examples: For each row of images, its example, or `NO_IMAGE`.
        contested: The examples that are in doubt, and must be left out.
        problems: Why a row has no example.
    """

    examples: np.ndarray
    contested: list[int]
    problems: list[Problem]


class _Stated(NamedTuple):
    """Holds what an annotation says of its image."""

    file: str
    origin: str
    other_file: str | None
    split: str | None


class _Evidence(NamedTuple):
    """Says how well an image fits a stated path. Earlier fields count for more."""

    is_exact: int  # 2 from the annotation's folder, and 1 from the source's.
    shared_end: int
    is_in_split: bool
    shared_words: int  # Of its folder and the annotation file's path.
    has_same_case: bool


def match_images(images: pa.Table, examples: FileExamples, root: str) -> Matches:
    """Matches each row of `Annotations.images` with at most one example, and the reverse."""
    index = _ImageIndex(examples, root)
    rows = list(map(_Stated, *(images[name].to_pylist() for name in _Stated._fields)))
    claims = collections.defaultdict(list)
    contested, problems = [], []
    for row, stated in enumerate(rows):
        found = index.best(stated.file, stated) or index.best(stated.other_file, stated)
        if len(found) == 1:
            claims[found[0]].append(row)
        elif found:
            contested += found
            problems.append(_ambiguity(stated, [examples.files[each].name for each in found]))
        else:
            problems.append(_absence(stated))

    matched = np.full(len(rows), NO_IMAGE)
    for example, rivals in claims.items():
        if len(rivals) > 1:
            fits = {row: index.evidence(example, rows[row].file, rows[row]) for row in rivals}
            best = max(fits.values())
            problems += [_absence(rows[row]) for row in rivals if fits[row] < best]
            rivals = [row for row in rivals if fits[row] == best]
        if len(rivals) == 1:
            matched[rivals[0]] = example
        else:
            contested.append(example)
            problems.append(_repetition(examples.files[example].name, [rows[i] for i in rivals]))
    return Matches(matched, contested, problems)


class _ImageIndex:
    """Looks images up by the end of their path, with or without its suffix."""

    def __init__(self, examples: FileExamples, root: str) -> None:
        self._files, self._splits, self._root = examples.files, examples.splits, root
        self._by_path = {file.name: index for index, file in enumerate(self._files)}
        self._folder_of = [file.folder for file in self._files]
        self._folders = set(self._folder_of)
        self._folder_names = {_folded(last_part(folder)) for folder in self._folders} - {""}

    @functools.cached_property
    def _by_end(self) -> dict[str, list[int]]:
        return _by_each_end(file.name for file in self._files)

    @functools.cached_property
    def _by_end_without_suffix(self) -> dict[str, list[int]]:
        return _by_each_end(file.name.rpartition(".")[0] for file in self._files)

    def best(self, path: str | None, stated: _Stated) -> list[int]:
        """Returns the images that fit a path best."""
        if not path:
            return []
        home = stated.origin.rpartition("/")[0]
        if home and f"{home}/{path}" in self._by_path:
            return [self._by_path[f"{home}/{path}"]]
        if path in self._by_path and ("/" in path or not home):
            return [self._by_path[path]]
        path = _with_slashes(path)
        found = self._namesakes(path, home)
        if len(found) > 1:
            fits = [self.evidence(index, path, stated) for index in found]
            best = max(fits)
            found = [index for index, fit in zip(found, fits, strict=True) if fit == best]
        return [
            index
            for index in found
            if not is_another_file(path, home, self._files[index].name, self._root)
        ]

    def evidence(self, index: int, path: str, stated: _Stated) -> _Evidence:
        """Weighs an image as the one that a path means."""
        folder, _, name = _with_slashes(path).rpartition("/")
        split = stated.split or split_named_by(stated.origin)
        is_exact, shared_end, shared_words = _compare_folders(
            self._folder_of[index], folder, stated.origin
        )
        is_in_split = split is not None and split == self._splits[index]
        has_same_case = self._files[index].name.endswith(name)
        return _Evidence(is_exact, shared_end, is_in_split, shared_words, has_same_case)

    def _namesakes(self, path: str, home: str) -> list[int]:
        """Returns the images that share most of a path's end, unless it means a missing one."""
        ends = _ends(path)
        names_a_folder = len(ends) > 1 and ends[-2].partition("/")[0] in self._folder_names
        if names_a_folder:  # An image in another folder is no stand-in.
            ends.pop()
        found = _first_found(self._by_end, ends) or _first_found(self._by_end_without_suffix, ends)
        if home and home in self._folders and not names_a_folder:
            return [index for index in found if self._files[index].name.startswith(f"{home}/")]
        return found


@functools.lru_cache(maxsize=1 << 16)
def _compare_folders(folder: str, stated: str, origin: str) -> tuple[int, int, int]:
    """Returns the `_Evidence` that depends only on the folder of an image, and the stated one."""
    from_home = posixpath.normpath(posixpath.join(posixpath.dirname(origin), stated))
    is_exact = 2 if (folder or ".") == from_home else int(folder == stated)
    words, origin_words = (set(_WORD.findall(_folded(each))) for each in (folder, origin))
    return is_exact, len(set(_ends(folder)) & set(_ends(stated))), len(words & origin_words)


def _ends(path: str) -> list[str]:
    """Returns a folded path, and then what is left without each of its folders in turn."""
    parts = _folded(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_each_end(paths: Iterable[str]) -> dict[str, list[int]]:
    indices = collections.defaultdict(list)
    for index, path in enumerate(paths):
        for end in _ends(path):
            indices[end].append(index)
    return indices


def _first_found(indices: dict[str, list[int]], ends: Sequence[str]) -> list[int]:
    return next((indices[end] for end in ends if end in indices), [])


def _with_slashes(path: str) -> str:
    return path.strip().replace("\\", "/")


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _absence(stated: _Stated) -> Problem:
    reason = f"the source has no image {stated.file!r}."
    return Problem(stated.origin, reason, kind=ProblemKind.NO_IMAGE)


def _ambiguity(stated: _Stated, names: Sequence[str]) -> Problem:
    reason = (
        f"{stated.file!r} matches {len(names)} images: {list_some(names, width=200)}. "
        "Write the path of one, or set images to choose."
    )
    return Problem(stated.origin, reason, kind=ProblemKind.DUPLICATE)


def _repetition(name: str, rows: Sequence[_Stated]) -> Problem:
    origins = list_some(dict.fromkeys(row.origin for row in rows), width=200)
    reason = f"it is described {len(rows)} times, in {origins}. Keep one."
    return Problem(name, reason, kind=ProblemKind.DUPLICATE)
