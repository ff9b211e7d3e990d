"""Chooses the files of a source that hold its prose."""

import re
from collections.abc import Sequence

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile

_SUFFIXES = frozenset({".txt", ".text", ".md", ".markdown", ".rst", ".raw", ".tokens"})
_ABOUT_THE_DATA = re.compile(r"read_?me|licen[cs]e|copying|citation|changelog|notice", re.I)
_CONLL_SPLITS = {"testa": "validation", "testb": "test"}


def prose_among(files: Sequence[SourceFile], options: Options) -> list[SourceFile]:
    """Returns the files whose names suit prose, without a README, a licence or a list of classes.

    Files with no suffix, as mail and news archives have them, count if they are the greater part.
    """
    class_files = {names for names in (options.class_names or {}).values() if type(names) is str}
    candidates = [
        file
        for file in files
        if file.location not in class_files and not is_about_the_data(file, files)
    ]
    marked = [file for file in candidates if file.suffix in _SUFFIXES]
    bare = [file for file in candidates if not file.suffix]
    if len(bare) <= len(marked):
        return marked
    return [file for file in candidates if file.suffix in _SUFFIXES or not file.suffix]


def conll_split_of(file: SourceFile) -> str | None:
    """Returns the split of a name such as `eng.train`, `eng.testa` or `testb.txt`."""
    ending = file.suffix.removeprefix(".")
    if file.suffix in _SUFFIXES:
        return _CONLL_SPLITS.get(file.stem.lower().rpartition(".")[2])
    return SPLIT_WORDS.get(ending) or _CONLL_SPLITS.get(ending)


def is_about_the_data(file: SourceFile, files: Sequence[SourceFile]) -> bool:
    """Tells whether a file is a README or the like, at the top or in a folder that holds all."""
    if not _ABOUT_THE_DATA.fullmatch(file.stem):
        return False
    ends = (files[0].name, files[-1].name)  # A listing is sorted, so these two stand for all.
    return not file.folder or all(name.startswith(f"{file.folder}/") for name in ends)
