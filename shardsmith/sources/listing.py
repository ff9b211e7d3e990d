"""Finds the files that a source names."""

import collections
import dataclasses
import glob
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from shardsmith.errors import DataError, counted, list_some
from shardsmith.option_values import check_split_name
from shardsmith.storage import paths, remembered
from shardsmith.storage.interface import Entry

_LITTER = re.compile(
    r"\.|~\$|(?i:__MACOSX|Thumbs\.db|desktop\.ini)$"
    r"|(_temporary|_SUCCESS|_(started|committed)_\d+)$"  # Spark's attempts and markers.
)
_FILES_OF_A_DATASET = frozenset({"dataset_info.json", "features.json"})
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_MAX_DIGITS = 18  # A longer run of digits is sorted as several numbers.
_NUMBER = re.compile(rf"([0-9]{{1,{_MAX_DIGITS}}})")
_GLOB_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]/]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclasses.dataclass(unsafe_hash=True, slots=True)
class SourceFile:
    """One file of a source.

    Attributes:
        name: Its path below the source's folder, with "/" between the parts.
        location: Where to read it.
        split: The split that the user gave it, if any.
        is_named: Whether the user named it, and not just a folder that holds it.
        is_outside: Whether it was reached through a link that leaves the folder.
        split_folder: The start of its name that is the source of that split, such as "a/b/".
        suffix: The suffix that tells its format.
    """

    name: str
    location: str
    split: str | None = None
    is_named: bool = False
    is_outside: bool = False
    split_folder: str = ""
    suffix: str = dataclasses.field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.suffix = suffix_of(self.name)

    @property
    def folder(self) -> str:
        """Its name without the last part."""
        return self.name.rpartition("/")[0]

    @property
    def stem(self) -> str:
        """The last part of its name, without the suffix."""
        base_name = self.name.rpartition("/")[2]
        suffix_count = base_name.lower().endswith(".gz") + bool(self.suffix)
        return base_name.rsplit(".", suffix_count)[0]


@dataclasses.dataclass(frozen=True)
class Listing:
    """The files of a source, and the folder that their names start from."""

    root: str
    files: list[SourceFile]

    def with_suffix(self, suffixes: Collection[str]) -> list[SourceFile]:
        """Returns the files that have one of these suffixes."""
        return [file for file in self.files if file.suffix in suffixes]

    def matching(self, pattern: paths.Location) -> list[SourceFile]:
        """Returns the files that a name, folder or glob stands for, here or else at any depth."""
        text = os.fspath(pattern).removeprefix(f"{self.root}/").removeprefix("./").rstrip("/")
        for regex in (re.escape(text), glob_regex(text), f".*/{glob_regex(text)}"):
            file_or_folder = re.compile(f"{regex}(?:/.*)?", re.DOTALL)
            matches = [file for file in self.files if file_or_folder.fullmatch(file.name)]
            if matches:
                return matches
        return []

    def resolve(self, pattern: paths.Location) -> list[SourceFile]:
        """Returns the files that an option names: in the source, or from the working folder."""
        if matches := self.matching(pattern):
            return matches
        from_root = posixpath.join(self.root, pattern)
        return list_files(from_root if paths.exists(from_root) else pattern).files


def list_files(source: object) -> Listing:
    """Lists a file, a folder, a glob, a list of those, or a mapping from split names to them."""
    if isinstance(source, Listing):
        return source
    if isinstance(source, Mapping):
        for split in source:
            check_split_name(split)
        return _merge([(split, list_files(part)) for split, part in source.items()])
    if isinstance(source, list | tuple):
        return _merge([(None, list_files(part)) for part in source])
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"A source cannot be a {type(source).__name__}. Give a file, a folder, a glob, "
            "a table, an iterable of dicts, or a mapping from split names to those."
        )
    path = paths.as_path(source)
    if paths.is_folder(path):
        return Listing(str(path), files_under(str(path)))
    if paths.exists(path):
        return Listing(str(path.parent), [SourceFile(path.name, str(path), is_named=True)])
    listing = _list_glob(path)
    if not listing.files:
        raise DataError(f"No file matches {source}.")
    return listing


def _list_glob(path: Path) -> Listing:
    """Lists the files that match a glob, from the deepest of its folders that exists."""
    folder = next((parent for parent in path.parents if paths.is_folder(parent)), path.parent)
    pattern = "/".join(path.parts[len(folder.parts) :])
    if not glob.has_magic(pattern) or not paths.is_folder(folder):
        return Listing(str(folder), [])
    depth = None if "**" in pattern else pattern.count("/")
    regex = re.compile(glob_regex(pattern), re.DOTALL)
    matches = [file for file in files_under(str(folder), depth) if regex.fullmatch(file.name)]
    return Listing(str(folder), [dataclasses.replace(file, is_named=True) for file in matches])


def _merge(parts: list[tuple[str | None, Listing]]) -> Listing:
    """Joins listings, each with its split. Names then start from the folder that all share."""
    roots = [paths.absolute(listing.root).split("/") for _, listing in parts]
    shared_root = os.path.commonprefix(roots)
    files = []
    for (split, listing), root in zip(parts, roots, strict=True):
        prefix = "".join(f"{folder}/" for folder in root[len(shared_root) :])
        for file in listing.files:
            split_folder = prefix if split else prefix + file.split_folder
            files.append(
                dataclasses.replace(
                    file,
                    name=prefix + file.name,
                    split=split or file.split,
                    split_folder=split_folder,
                )
            )
    return Listing("/".join(shared_root), files)


def files_under(root: str, depth: int | None = None) -> list[SourceFile]:
    """Lists a folder in natural order, down through at most `depth` levels of subfolders.

    It leaves out hidden files, the litter of file managers, and datasets that were built there.
    """
    storage = paths.storage_for(root)
    stamps = storage.list_files(root, recursive=depth != 0)
    entries_of = paths.entries if stamps is None else _folders_of(root, stamps).__getitem__
    real_root = os.path.realpath(root)

    def walk(
        folder: str, prefix: str, folder_is_outside: bool, ancestors: set[str]
    ) -> Iterator[SourceFile]:
        entries = entries_of(folder)
        if prefix and _FILES_OF_A_DATASET.issubset(entry.name for entry in entries):
            return
        may_descend = depth is None or prefix.count("/") < depth
        for name, is_folder, is_link in sorted(entries, key=lambda item: natural_order(item.name)):
            if is_litter(name):
                continue
            location = name if folder == "." else f"{folder.rstrip('/')}/{name}"
            is_outside = folder_is_outside
            if is_link:
                is_outside = not os.path.realpath(location).startswith(real_root + os.sep)
            if not is_folder:
                yield SourceFile(prefix + name, location, is_outside=is_outside)
                continue
            target = os.path.realpath(location)
            if may_descend and target not in ancestors:  # A link to an ancestor would never end.
                yield from walk(location, f"{prefix}{name}/", is_outside, ancestors | {target})

    files = list(walk(root, prefix="", folder_is_outside=False, ancestors={real_root}))
    if stamps is not None:
        listed = {file.location: stamps[file.name] for file in files}
        remembered.add_listing(storage, root, depth != 0, listed)
    return files


def _folders_of(root: str, names: Iterable[str]) -> dict[str, set[Entry]]:
    """Returns the entries of each folder by its path, given the names of all the files."""
    folders = collections.defaultdict(set)
    for name in names:
        folder = root
        *parents, last = name.split("/")
        for parent in parents:
            folders[folder].add(Entry(parent, is_folder=True, is_link=False))
            folder = f"{folder}/{parent}"
        folders[folder].add(Entry(last, is_folder=False, is_link=False))
    return folders


def refuse_links_out(files: Iterable[SourceFile]) -> None:
    """Raises a `DataError` if links lead out of the source to files that the user did not name."""
    names = [file.name for file in files if file.is_outside and not file.is_named]
    if names:
        raise DataError(
            f"Links lead out of the source folder for {counted(len(names), 'file')}: "
            f"{list_some(names)}. Copy the files in, or set follow_links if you trust them."
        )


def refuse_undecodable_names(files: Iterable[SourceFile]) -> None:
    """Raises a `DataError` for names that are not text, and so cannot be labels or ids."""
    names = [os.fsencode(file.name) for file in files if _UNDECODED_BYTE.search(file.name)]
    if names:
        raise DataError(
            f"The names of {counted(len(names), 'file')} are not UTF-8: {list_some(names)}. "
            "Rename them, for example with convmv."
        )


def is_litter(name: str) -> bool:
    """Tells whether a file or folder is hidden, or was left by a file manager, Office or Spark."""
    return _LITTER.match(name) is not None


def suffix_of(name: str) -> str:
    """Returns the suffix that tells the format: `.csv` for `DATA.CSV.gz`."""
    _, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix if dot and "/" not in suffix else ""


def natural_order(text: str) -> str:
    """Returns a sort key that puts `part-2` before `part-10`."""
    parts = _NUMBER.split(text)
    parts[1::2] = [number.zfill(_MAX_DIGITS) for number in parts[1::2]]
    return "\1".join(parts) + "\0" + text  # The text itself breaks the tie of `1` and `01`.


def glob_regex(pattern: str) -> str:
    """Translates a glob to a regular expression. Only `**` reaches across folders."""
    return "".join(map(_translate_glob_token, _GLOB_TOKEN.findall(pattern)))


def _translate_glob_token(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if len(token) > 1:  # A set of characters, in brackets.
        return token.replace("[!", "[^")
    return re.escape(token)


def parts_of_names(files: list[SourceFile], pattern: str) -> list[str | None]:
    """Returns what a regular expression's first group finds in each name, or None for nothing.

    The expression sees the folders only if it has a "/".
    """
    names = [file.name for file in files]
    if "/" not in pattern:
        names = [name.rpartition("/")[2] for name in names]
    matches = map(re.compile(pattern).search, names)
    return [match[1] if match and match[1] else None for match in matches]
