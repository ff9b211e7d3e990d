"""Finds the files that a source names."""

import dataclasses
import glob
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from shardsmith.errors import DataError, counted, list_some
from shardsmith.options import check_split_name
from shardsmith.storage import paths

_LITTER = re.compile(r"\.|~\$|(__MACOSX|Thumbs\.db|desktop\.ini)$", re.IGNORECASE)
_DIGITS = re.compile(r"([0-9]{1,18})")
_GLOB_PARTS = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]/]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclasses.dataclass(unsafe_hash=True, slots=True)
class SourceFile:
    name: str  # Below the source's folder, with "/" between the parts.
    location: str
    split: str | None = None  # If the user gave one.
    is_named: bool = False  # By the user, as opposed to found in a folder.
    is_outside: bool = False  # Reached through a link that leaves the folder.
    suffix: str = dataclasses.field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.suffix = suffix_of(self.name)


@dataclasses.dataclass(frozen=True)
class Listing:
    root: str
    files: list[SourceFile]

    def with_suffix(self, suffixes: Collection[str]) -> list[SourceFile]:
        return [file for file in self.files if file.suffix in suffixes]

    def matching(self, pattern: paths.Location) -> list[SourceFile]:
        """The files that a name, a folder or a glob stands for, here or else at any depth."""
        text = os.fspath(pattern).removeprefix(f"{self.root}/").removeprefix("./").rstrip("/")
        for regex in (re.escape(text), glob_regex(text), f".*/{glob_regex(text)}"):
            fits = re.compile(f"{regex}(?:/.*)?", re.DOTALL).fullmatch
            if found := [file for file in self.files if fits(file.name)]:
                return found
        return []

    def resolve(self, pattern: paths.Location) -> list[SourceFile]:
        """Files that an option names: within the source, or else from the working folder."""
        beside = posixpath.join(self.root, pattern)
        elsewhere = beside if paths.exists(beside) else pattern
        return self.matching(pattern) or list_files(elsewhere).files

    def left_out(
        self, used: Iterable[SourceFile], why: str, tables: Iterable[str] = ()
    ) -> list[str]:
        """A note on the other files."""
        locations = {*tables, *(file.location for file in used)}
        others = [file.name for file in self.files if file.location not in locations]
        return [f"Left out {counted(len(others), 'file')} {why}: {list_some(others)}."] * bool(
            others
        )


def list_files(source: Any) -> Listing:
    """Takes a file, a folder, a glob, a list of those, or a mapping from split names to them."""
    if isinstance(source, Listing):
        return source
    if isinstance(source, Mapping):
        for split in source:
            check_split_name(split)
        return _merged([(split, list_files(part)) for split, part in source.items()])
    if isinstance(source, list | tuple):
        return _merged([(None, list_files(part)) for part in source])
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"A source cannot be a {type(source).__name__}. Give a file, a folder, a glob, "
            "a DataFrame, an Arrow table, or a mapping from split names to those."
        )
    path = paths.as_path(source)
    if paths.is_folder(path):
        return Listing(str(path), files_under(str(path)))
    if paths.exists(path):
        return Listing(str(path.parent), [SourceFile(path.name, str(path), is_named=True)])
    fixed = next((parent for parent in path.parents if paths.is_folder(parent)), path.parent)
    pattern = "/".join(path.parts[len(fixed.parts) :])
    if glob.has_magic(pattern) and paths.is_folder(fixed):
        depth = None if "**" in pattern else pattern.count("/")
        fits = re.compile(glob_regex(pattern), re.DOTALL).fullmatch
        if found := [file for file in files_under(str(fixed), depth) if fits(file.name)]:
            return Listing(str(fixed), [dataclasses.replace(file, is_named=True) for file in found])
    raise DataError(f"No file matches {source}.")


def files_under(folder: str, depth: int | None = None) -> list[SourceFile]:
    """Without hidden files, the litter of file managers, and datasets that were built there."""
    real = os.path.realpath(folder)

    def walk(place: str, prefix: str, is_outside: bool, above: set[str]) -> Iterator[SourceFile]:
        found = paths.entries(place)
        if prefix and {"dataset_info.json", "features.json"} <= {name for name, _, _ in found}:
            return
        for name, is_folder, is_link in sorted(found, key=lambda entry: natural_order(entry[0])):
            if is_litter(name):
                continue
            location = name if place == "." else f"{place.rstrip('/')}/{name}"
            target = os.path.realpath(location) if is_link or is_folder else location
            leaves = not target.startswith(real + os.sep) if is_link else is_outside
            if not is_folder:
                yield SourceFile(prefix + name, location, None, False, leaves)
            elif target not in above and (depth is None or prefix.count("/") < depth):
                yield from walk(location, f"{prefix}{name}/", leaves, above | {target})

    return list(walk(folder, "", False, {real}))


def refuse_links_out(files: Iterable[SourceFile]) -> None:
    if names := [file.name for file in files if file.is_outside and not file.is_named]:
        raise DataError(
            f"Links lead out of the source folder for {counted(len(names), 'file')}: "
            f"{list_some(names)}. Copy the files in, or set follow_links if you trust them."
        )


def is_litter(name: str) -> bool:
    return _LITTER.match(name) is not None


def suffix_of(name: str) -> str:
    """The suffix that tells the format: `.csv` for `DATA.CSV.gz`."""
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix if dot and "/" not in suffix else ""


def natural_order(text: str) -> str:
    """A sort key that puts `part-2` before `part-10`."""
    parts = _DIGITS.split(text)
    parts[1::2] = [digits.zfill(18) for digits in parts[1::2]]
    return "\1".join(parts) + "\0" + text


def glob_regex(pattern: str) -> str:
    return "".join(
        _WILDCARDS.get(part) or (part.replace("[!", "[^") if len(part) > 1 else re.escape(part))
        for part in _GLOB_PARTS.findall(pattern)
    )


def _merged(parts: list[tuple[str | None, Listing]]) -> Listing:
    """Names start from the folder that all the parts share."""
    roots = [paths.absolute(listing.root).split("/") for _, listing in parts]
    shared = os.path.commonprefix(roots)
    files = [
        dataclasses.replace(
            file, name="/".join([*root[len(shared) :], file.name]), split=split or file.split
        )
        for (split, listing), root in zip(parts, roots, strict=True)
        for file in listing.files
    ]
    return Listing("/".join(shared), files)


def parts_of_names(files: list[SourceFile], pattern: str) -> list[str | None]:
    """The pattern's first group. It sees the folders only if it has a "/"."""
    names = (file.name if "/" in pattern else file.name.rpartition("/")[2] for file in files)
    return [(found and found[1]) or None for found in map(re.compile(pattern).search, names)]
