"""Groups files into examples by patterns with `{id}`, given or recognised from usual names."""

import collections
import dataclasses
import posixpath
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.splits.from_names import (
    SPLIT_WORDS,
    splits_of_examples,
    without_split_words,
)
from shardsmith.sources.listing import Listing, SourceFile, glob_regex
from shardsmith.sources.media.grid_files.reading import GRID_SUFFIXES, TEXT_GRID_SUFFIXES
from shardsmith.sources.media.image_files.decoding import IMAGE_SUFFIXES

_FILES_SAMPLED = 500
_INPUTS = ("input", "image", "img", "x", "lr", "noisy", "source")
_ROLES = (
    *_INPUTS,
    *("label", "mask", "target", "y", "hr", "clean", "output", "gt", "seg", "segmentation"),
    "annotation",
)
_SYNONYMS = {
    "jpegimage": "image",
    "segmentationclass": "mask",
    **dict.fromkeys(("ground_truth", "groundtruth", "ground-truth"), "gt"),
}
_ROLE = f"({'|'.join(sorted([*_ROLES, *_SYNONYMS], key=len, reverse=True))})s?"
_ROLE_FOLDER = re.compile(rf"(?:([a-z]+)[_ -])?({_ROLE})", re.IGNORECASE)
_ROLE_FIRST = re.compile(rf"({_ROLE}(?:[_ .-]|(?=\d)))(.+)", re.IGNORECASE)
_ROLE_LAST = re.compile(rf"(.+)([_ .-]{_ROLE})", re.IGNORECASE)
_WORD_FIRST = re.compile(r"(([a-z]+)[_ -]?)(\d.*)", re.IGNORECASE)


@dataclasses.dataclass
class Groups:
    """Examples, each with one file for every feature."""

    ids: list[str]
    splits: list[str | None]
    files: dict[str, list[SourceFile]]
    problems: list[Problem]


def id_regex(pattern: str) -> str:
    """Finds the id in a path that ends with the pattern. Suffixes match in any case."""
    stem, suffix = posixpath.splitext(pattern.removeprefix("./"))
    if "{id}" in suffix:
        stem, suffix = stem + suffix, ""
    first, *rest = map(glob_regex, stem.split("{id}"))
    ids = ["(.+)", *[r"\1"] * (len(rest) - 1)]
    middle = "".join(id_ + text for id_, text in zip(ids, rest, strict=False))
    return f"^(?:.*/)?{first}{middle}(?i:{glob_regex(suffix)})$"


def files_of(listing: Listing, patterns: Mapping[str, str]) -> dict[str, list[SourceFile]]:
    """Each pattern's files. One that fits several, like `1_mask.png`, goes to the longest."""
    found: dict[str, list[SourceFile]] = {}
    taken: set[SourceFile] = set()
    for name in sorted(patterns, key=lambda name: -len(patterns[name].replace("{id}", ""))):
        pattern = patterns[name]
        if ".." in pattern.split("/") or posixpath.isabs(pattern):
            raise DataError(f"pairs: {pattern!r} leaves the source folder. Start it from there.")
        fits = re.compile(id_regex(pattern), re.DOTALL).match
        found[name] = [file for file in listing.files if fits(file.name) and file not in taken]
        if not found[name] or ("{id}" not in pattern and len(found[name]) > 1):
            count = "More than one file" if found[name] else "No file"
            names = list_some(file.name for file in found[name] or listing.files)
            raise DataError(
                f"pairs: {count} in {listing.root} fits {pattern!r}. There are {names}. "
                "Write {id} for the part of the name that varies."
            )
        taken.update(found[name])
    return {name: found[name] for name in patterns}


def group(files: dict[str, list[SourceFile]], patterns: Mapping[str, str]) -> Groups:
    """A pattern with no `{id}` gives its one file to every example."""
    varying = {
        name: _Named(files[name], patterns[name]) for name in files if "{id}" in patterns[name]
    }
    if not varying:
        first = next(iter(files.values()))[0]
        return Groups([posixpath.splitext(first.name)[0]], [None], files, [])
    (lead_name, lead), *others = varying.items()
    if len({frozenset(each.folders) for each in varying.values()}) > 1:
        # Such as inputs/input_1.csv and labels/label_1.csv, under patterns with no folder.
        for each in varying.values():
            each.folders = each.folders if len(set(each.folders)) > 1 else [""] * len(each.folders)
    table = pd.DataFrame({lead_name: range(len(lead.files))})
    twins = {lead_name: set(lead.keys.index[lead.keys.duplicated(keep=False)])}
    for name, other in others:
        pairs = key_matching.closest(key_matching.pair_up(lead.keys, other.keys))
        if pairs.empty:
            raise DataError(
                f"No file of {lead_name!r} has a partner in {name!r}.\n"
                f"  ids of {lead_name}: {list_some(lead.ids[:6], 5)}\n"
                f"  ids of {name}: {list_some(other.ids[:6], 5)}\n"
                "Set pairs to patterns in which {id} stands for the same text."
            )
        twins[name] = set(pairs.right[pairs.left.duplicated(keep=False)])
        twins[lead_name] |= set(pairs.left[pairs.right.duplicated(keep=False)])
        table = table.merge(pairs.set_axis([lead_name, name], axis=1), how="left")
    is_whole = table.notna().all(axis=1)
    for name, indices in twins.items():
        is_whole &= ~table[name].isin(indices)
    whole = table[is_whole].astype(int)
    problems = [
        each.problem(
            index,
            index in twins[name],
            [p for n, p in patterns.items() if n != name and n in varying],
        )
        for name, each in varying.items()
        for index in sorted(set(range(len(each.files))) - set(whole[name]))
    ]
    chosen = {
        name: [files[name][index] for index in whole.get(name, [0] * len(whole))] for name in files
    }
    ids, splits = (
        list(pd.Series(each, dtype=object)[whole[lead_name]]) for each in (lead.ids, lead.splits)
    )
    if len(set(zip(ids, splits, strict=True))) < len(ids):
        ids = [posixpath.join(lead.folders[index], lead.ids[index]) for index in whole[lead_name]]
    return Groups(ids, splits, chosen, problems)


class _Named:
    """The files of one pattern, and what their names say."""

    def __init__(self, files: list[SourceFile], pattern: str) -> None:
        self.files, self.splits = files, splits_of_examples(files)
        find = re.compile(id_regex(pattern), re.DOTALL).findall
        self.ids = [find(file.name)[0] for file in files]
        self.folders = [
            "/".join(file.name.split("/")[: -1 - pattern.count("/") - id_.count("/")])
            for file, id_ in zip(files, self.ids, strict=True)
        ]

    @property
    def keys(self) -> pd.Series:
        parts = zip(self.splits, map(without_split_words, self.folders), self.ids, strict=True)
        return key_matching.texts([f"{split}/{folder}/{id_}" for split, folder, id_ in parts])

    def problem(self, index: int, is_twin: bool, partners: list[str]) -> Problem:
        name, id_ = self.files[index].name, self.ids[index]
        if is_twin:
            return Problem(
                name, f"another file has the id {id_!r} too.", kind=ProblemKind.DUPLICATE
            )
        needed = " and one ".join(pattern.replace("{id}", id_) for pattern in partners)
        return Problem(name, f"it needs one {needed}.", kind=ProblemKind.NO_PARTNER)


def recognise(files: Sequence[SourceFile]) -> dict[str, str] | None:
    """Patterns for names like `input_1.csv` and `label_1.csv`, or `images/` beside `masks/`."""
    spread = files[:: len(files) // _FILES_SAMPLED | 1]  # An odd step meets alternating roles.
    if not any(role[0] for role in map(_role, [*spread, *files[:8]]) if role):
        return None
    found: dict[str, list[tuple[str, str, str]]] = collections.defaultdict(list)
    for file in files:
        if role := _role(file):
            found[role[0]].append(role[1:])
    if any("/" in stem and suffix.lower() == ".jpg" for stem, _, suffix in found.get("mask", ())):
        found.pop("", None)  # Photos in mask/ beside no_mask/ are classes.
    if "" in found and len(found) == 2 and not found.keys() & {*_INPUTS}:  # 1.jpg and 1_mask.png
        found["image" if found[""][0][2].lower() in IMAGE_SUFFIXES else "input"] = found[""]
    found.pop("", None)
    patterns, ids = {}, []
    for name in sorted(found, key=lambda name: (*_ROLES, name).index(name)):
        stem = collections.Counter(stem for stem, _, _ in found[name]).most_common(1)[0][0]
        suffixes = {suffix.lower() for each, _, suffix in found[name] if each == stem}
        patterns[name] = stem + (suffixes.pop() if len(suffixes) == 1 else ".*")
        ids.append({id_.lower().lstrip("0") for _, id_, _ in found[name]})
    if len(ids) < 2 or not set.intersection(*ids):
        return None
    # Text beside images is annotations, as in YOLO's labels/, and no grid.
    has_images = any(each[0][2].lower() in IMAGE_SUFFIXES for each in found.values())
    return None if has_images and any(p.endswith(".txt") for p in patterns.values()) else patterns


def _role(file: SourceFile) -> tuple[str, str, str, str] | None:
    """A file's role ("" if its name has none), the stem of its pattern, its id and its suffix."""
    if not any(file.suffix in each for each in (IMAGE_SUFFIXES, GRID_SUFFIXES, TEXT_GRID_SUFFIXES)):
        return None
    *folders, name = file.name.split("/")
    cut = name.lower().rindex(file.suffix)
    role, stem, id_, suffix = "", "{id}", name[:cut], name[cut:]
    first = _ROLE_FIRST.fullmatch(id_)
    if last := _ROLE_LAST.fullmatch(id_):
        role, stem, id_ = last[3], "{id}" + last[2], last[1]
    elif first := first or (_WORD_FIRST.fullmatch(id_) if file.suffix in GRID_SUFFIXES else None):
        role, stem, id_ = first[2], first[1] + "{id}", first[3]
    for depth, folder in enumerate(reversed(folders)):
        named = _ROLE_FOLDER.fullmatch(folder)
        if named and (not named[1] or named[1].lower() in SPLIT_WORDS):
            role, above = named[3], f"{'*' if named[1] else ''}{named[2]}/"
            stem = above + ("*/" * depth if stem[0] != "{" else "") + stem
            break
    if id_.lower() in SPLIT_WORDS or (
        not role and file.suffix in TEXT_GRID_SUFFIXES and not re.search(r"\d", id_)
    ):
        return None  # x_train.csv and y_train.csv are tables.
    return _SYNONYMS.get(role.lower(), role.lower()), stem, id_, suffix
