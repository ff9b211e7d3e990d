"""Finds the image that each annotation means. A stated path is compared, and never opened."""

import collections
import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence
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
    shared_words: int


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
    """Looks images up by the last part of their path, with or without its suffix."""

    def __init__(self, examples: FileExamples, root: str) -> None:
        self._files, self._splits, self._root = examples.files, examples.splits, root
        self._by_path = {file.name: index for index, file in enumerate(self._files)}
        self._by_name = collections.defaultdict(list)
        self._by_stem = collections.defaultdict(list)
        for index, file in enumerate(self._files):
            name = _folded(last_part(file.name))
            self._by_name[name].append(index)
            self._by_stem[name.rpartition(".")[0]].append(index)
        self._folders = {file.folder for file in self._files}
        self._folder_names = {_folded(last_part(folder)) for folder in self._folders} - {""}

    def best(self, path: str | None, stated: _Stated) -> list[int]:
        """Returns the images that fit a path best."""
        if not path:
            return []
        home = stated.origin.rpartition("/")[0]
        for exact in (f"{home}/{path}", path):
            if exact in self._by_path and (home not in self._folders or exact != last_part(exact)):
                return [self._by_path[exact]]
        path = _with_slashes(path)
        name = _folded(last_part(path))
        namesakes = self._by_name.get(name) or self._by_stem.get(name, [])
        found = [index for index in namesakes if self._may_be(index, path, home)]
        if len(found) < 2:
            return found
        fits = [self.evidence(index, path, stated) for index in found]
        best = max(fits)
        return [index for index, fit in zip(found, fits, strict=True) if fit == best]

    def evidence(self, index: int, path: str, stated: _Stated) -> _Evidence:
        """Weighs an image as the one that a path means."""
        file, path = self._files[index], _with_slashes(path or "")
        from_home = posixpath.normpath(posixpath.join(posixpath.dirname(stated.origin), path))
        ends = [_folded(each).split("/")[-2::-1] for each in (file.name, path)]
        split = stated.split or split_named_by(stated.origin)
        words = [set(_WORD.findall(_folded(each))) for each in (file.folder, stated.origin)]
        return _Evidence(
            is_exact=2 if file.name == from_home else int(file.name == path),
            shared_end=len(os.path.commonprefix(ends)),
            is_in_split=split is not None and split == self._splits[index],
            shared_words=len(words[0] & words[1]) if file.folder else 0,
        )

    def _may_be(self, index: int, path: str, home: str) -> bool:
        """Tells an image from a mere namesake of one that is missing."""
        file = self._files[index]
        folder_name = _folded(last_part(posixpath.dirname(path)))
        if is_another_file(path, home, file.name, self._root):
            return False
        if folder_name in self._folder_names:
            return folder_name == _folded(last_part(file.folder))
        lies_with_images = home and home in self._folders
        return not lies_with_images or file.name.startswith(f"{home}/")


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
