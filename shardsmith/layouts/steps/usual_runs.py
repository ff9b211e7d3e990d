"""Recognises paired array files by usual names, such as `coarse.nc` and `fine.nc`."""

import collections
import re
from collections.abc import Sequence

from shardsmith.layouts.pairing.patterns import ID
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import SourceFile

_INPUT_ROLES = ("coarse", "lr", "input")
_ROLES = (*_INPUT_ROLES, "fine", "hr", "label", "target", "output")
_ROLE = f"(?P<role>{'|'.join(_ROLES)})s?"
# Each takes the end of a path without its suffix: the role alone, before an id, or after one.
_FORMS = [
    re.compile(rf"(?:.*/)?(?P<name>{form})", re.IGNORECASE)
    for form in (_ROLE, rf"{_ROLE}[/_-](?P<id>[^/]+)", rf"(?P<id>[^/]+)[_-]{_ROLE}")
]


def recognise_runs(files: Sequence[SourceFile]) -> dict[str, str] | None:
    """Returns a pattern for each feature, if every array file is named as an input or a label."""
    patterns = collections.defaultdict(set)
    for file in (file for file in files if file.suffix in ARRAY_SUFFIXES):
        stem = file.name[: file.name.lower().rindex(file.suffix)]
        match = next(filter(None, (form.fullmatch(stem) for form in _FORMS)), None)
        if match is None:
            return None
        pattern = match["name"]
        if "id" in match.groupdict():
            pattern = stem[match.start("name") : match.start("id")] + ID + stem[match.end("id") :]
        patterns[match["role"].lower()].add(pattern + file.name[len(stem) :])
    inputs = patterns.keys() & set(_INPUT_ROLES)
    if not inputs or inputs == patterns.keys() or any(len(each) > 1 for each in patterns.values()):
        return None
    return {role: patterns[role].pop() for role in _ROLES if role in patterns}
