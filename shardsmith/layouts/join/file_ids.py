"""Reads the id of a file from its path, and proposes the ways to do so."""

import os
import re
from typing import NamedTuple

import pandas as pd

SAMPLE_SIZE = 500

_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{1,4}$"
_WORD = r"[^_ .-]+"
_SEPARATOR = r"[_ .-]+"
_MAX_PARTS = 6  # Words or numbers of a name that may be its id.
_MAX_DEPTHS = 16


class IdRule(NamedTuple):
    """A way to read an id from a file's path.

    Attributes:
        pattern: A regex whose first group is the id. It sees folders only if it has a "/".
            With None, the id is the name or the path itself, with or without its suffix.
        rank: The lower it is, the more believable is a match by this rule.
    """

    pattern: str | None
    rank: int = 0

    def ids(self, file_paths: pd.Series, row_keys: pd.Series) -> pd.Series:
        """Returns the ids, by the index of their file. A file may have several, or none.

        Args:
            file_paths: The files' absolute paths.
            row_keys: The table's keys. A path has an id for each number of folders that they show.
        """
        if self.pattern is not None:
            names = file_paths if "/" in self.pattern else base_names(file_paths)
            return names.str.extract(self.pattern).iloc[:, 0].dropna()
        depths = row_keys.str.count("/").unique()[:_MAX_DEPTHS].tolist() or [0]
        endings = [
            file_paths.str.replace(rf"^.*/((?:[^/]*/){{{depth}}}[^/]*)$", r"\1", regex=True)
            if depth
            else base_names(file_paths)  # Several times quicker, since it captures nothing.
            for depth in depths
        ]
        with_suffix = pd.concat(endings).str.lstrip("/")
        return pd.concat([with_suffix, with_suffix.str.replace(_SUFFIX, "", regex=True)])


def base_names(file_paths: pd.Series) -> pd.Series:
    """Returns the paths without their folders."""
    return file_paths.str.replace(r"^.*/", "", regex=True)


def sample(file_paths: pd.Series) -> pd.Series:
    """Returns some hundreds of paths, evenly spread."""
    return file_paths.iloc[:: max(1, len(file_paths) // SAMPLE_SIZE)]


def likely_id_rules(file_paths: pd.Series) -> list[IdRule]:
    """Returns a rule for the name itself, and one for each part of it that could be an id."""
    stems = base_names(sample(file_paths)).str.replace(_SUFFIX, "", regex=True).tolist()
    rules = [IdRule(None)]

    # What is left between the start and the end that all names share.
    start = _shared_start(stems)
    end = _shared_start([stem[::-1] for stem in stems])[::-1]
    if start or end:
        rules.append(IdRule(rf"^{re.escape(start)}(.+){re.escape(end)}\.\w+$", rank=1))

    # One word, or the words up to it.
    word_count = _count_parts(_WORD, stems)
    if word_count > 1:
        for count in range(word_count):
            words_before = f"(?:{_WORD}{_SEPARATOR}){{{count}}}"
            rules.append(IdRule(f"^{words_before}({_WORD})", rank=2))
            rules.append(IdRule(f"^({words_before}{_WORD})", rank=3))

    # One number, counted from the end.
    for count in range(_count_parts(r"\d+", stems)):
        rules.append(IdRule(rf"(?:^|\D)(\d+)(?:\D+\d+){{{count}}}\D*\.\w+$", rank=4))
    return rules


def _shared_start(stems: list[str]) -> str:
    """Returns what all the stems begin with, up to the last separator."""
    return re.sub(r"[^\W_]+$", "", os.path.commonprefix(stems))


def _count_parts(pattern: str, stems: list[str]) -> int:
    return min(max(len(re.findall(pattern, stem)) for stem in stems), _MAX_PARTS)
