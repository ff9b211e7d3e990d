"""Finds the listed file that an annotation means. It compares names, and opens nothing."""

import collections
import functools
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.errors import DataError
from shardsmith.sources.listing import SourceFile

# The folders in which an image's path differs from that of its annotations.
_ROLE = re.compile(r"(jpeg|png)?images?|imgs?|labels?|annotations?|annots?|xmls?|\.?")


class FileIndex:
    """Looks files up by their stems, in any case."""

    def __init__(self, files: Iterable[SourceFile]) -> None:
        self._by_stem: dict[str, list[SourceFile]] = collections.defaultdict(list)
        self._places: set[tuple[str, ...]] = set()
        for file in files:
            self._by_stem[file.stem.casefold()].append(file)
            self._places.add(_place(file.folder))

    def namesakes(self, name: str) -> list[SourceFile]:
        """Returns the files, in any folder, that a name with or without a suffix may mean."""
        name = name.casefold()
        return self._by_stem.get(name) or self._by_stem.get(posixpath.splitext(name)[0], [])

    def named_like(self, annotation: SourceFile, name: str) -> SourceFile | None:
        """Returns the image of this name that lies where an annotation file's image should."""
        place = _place(annotation.folder)
        if place not in self._places:
            return self.at(f"{annotation.folder}/{name}", annotation)
        mirrored = [file for file in self.namesakes(name) if _place(file.folder) == place]
        return _single_best(mirrored, lambda file: (_has_exact_name(file, name),))

    def at(self, path: str, origin: SourceFile) -> SourceFile | None:
        """Returns the file that best fits a path in `origin`, which may be another machine's."""
        folder, _, name = path.replace("\\", "/").rpartition("/")
        beside = posixpath.normpath(posixpath.join(origin.folder, folder))
        split = split_of_folder(folder)

        def fit(file: SourceFile) -> tuple[int, ...]:
            place = _place(file.folder)
            return (
                (file.folder or ".") == beside,
                len(os.path.commonprefix([place[::-1], _place(folder)[::-1]])),
                len(os.path.commonprefix([place, _place(origin.folder)])),
                _has_exact_name(file, name),
            )

        # Splits often number their files alike, so one must not stand in for another's.
        files = self.namesakes(name)
        files = [file for file in files if not split or split_of_folder(file.folder) in ("", split)]
        return _single_best(files, fit)


def refuse_rivals(files: Sequence[SourceFile], images: Sequence[SourceFile | None]) -> None:
    """Asks which annotations are meant, if two folders have a file for one image."""
    claims: dict[str, SourceFile] = {}
    for file, image in zip(files, images, strict=True):
        if image and (rival := claims.setdefault(image.name, file)).folder != file.folder:
            raise DataError(
                f"Both {rival.name} and {file.name} annotate {image.name}. "
                "Set metadata to the folder, or to a glob, of the files to read."
            )


@functools.lru_cache(maxsize=1024)
def split_of_folder(folder: str) -> str:
    """Returns the split that the last two parts of a path name, as in `val2017/images`, or ""."""
    words = re.findall("[a-z]+", " ".join(folder.casefold().split("/")[-2:]))
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), "")


@functools.lru_cache(maxsize=1024)
def _place(folder: str) -> tuple[str, ...]:
    """Returns the parts of a path that `train/images` and `labels/train` have in common."""
    return tuple(part for part in folder.casefold().split("/") if not _ROLE.fullmatch(part))


def _has_exact_name(file: SourceFile, name: str) -> bool:
    """Tells whether a file has just this name, which matters if others differ only a little."""
    return name in (file.stem, posixpath.basename(file.name))


def _single_best(
    files: Sequence[SourceFile], fit: Callable[[SourceFile], tuple[int, ...]]
) -> SourceFile | None:
    if len(files) < 2:
        return files[0] if files else None
    best, second, *_ = sorted(files, key=fit, reverse=True)
    return best if fit(best) > fit(second) else None
