"""Recognises pairs by usual names: `input_1.csv` and `label_1.csv`, or `images/` and `masks/`."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from shardsmith.layouts.pairing.patterns import ID
from shardsmith.layouts.splits.from_names import SPLIT_WORDS, last_part
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import registry
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.image import ImageMedia

_FILES_SAMPLED = 500
_FIRST_FILES_SAMPLED = 8

# A role is the word in a name that says which feature the file is.
_NO_ROLE = ""
_INPUT_ROLES = ("input", "image", "img", "x", "lr", "noisy", "source")
_ROLES = (
    *_INPUT_ROLES,
    *("label", "mask", "target", "y", "hr", "clean", "output", "gt", "seg", "segmentation"),
    "annotation",
)
_SYNONYMS = {
    "jpegimage": "image",
    "segmentationclass": "mask",
    "ground_truth": "gt",
    "groundtruth": "gt",
    "ground-truth": "gt",
}
_ROLE = f"(?P<role>{'|'.join(sorted([*_ROLES, *_SYNONYMS], key=len, reverse=True))})s?"
_ROLE_AS_FOLDER = re.compile(rf"(?:(?P<split>[a-z]+)[_ -])?(?P<word>{_ROLE})", re.IGNORECASE)
_ROLE_BEFORE_ID = re.compile(rf"(?P<prefix>{_ROLE}(?:[_ .-]|(?=\d)))(?P<id>.+)", re.IGNORECASE)
_ROLE_AFTER_ID = re.compile(rf"(?P<id>.+)(?P<ending>[_ .-]{_ROLE})", re.IGNORECASE)
_WORD_BEFORE_ID = re.compile(r"(?P<prefix>(?P<role>[a-z]+)[_ -]?)(?P<id>\d.*)", re.IGNORECASE)
_LETTER = re.compile(r"[a-z]", re.IGNORECASE)


class _Name(NamedTuple):
    """A file's path, taken apart."""

    role: str
    stem: str  # Of the pattern that it would fit.
    id: str
    suffix: str  # In lower case.
    folder: str


def recognise_patterns(files: Sequence[SourceFile]) -> dict[str, str] | None:
    """Returns a pattern for each feature, or None if the names show no pairs."""
    names_by_role = _names_by_role(files)
    if len(names_by_role) < 2:
        return None
    ids = [{name.id.lower().lstrip("0") for name in names} for names in names_by_role.values()]
    if not set.intersection(*ids):
        return None
    roles = sorted(names_by_role, key=_rank_of_role)
    patterns = {role: _commonest_pattern(names_by_role[role]) for role in roles}
    has_images = any(names[0].suffix in ImageMedia.suffixes for names in names_by_role.values())
    if has_images and any(pattern.endswith(".txt") for pattern in patterns.values()):
        return None  # Text beside images is annotations, as in YOLO's labels/, and no grid.
    return patterns


def is_usual_role(word: str) -> bool:
    """Tells whether a word is a usual name for one file of a pair, as `input` and `mask` are."""
    return word in _ROLES


def _names_by_role(files: Sequence[SourceFile]) -> dict[str, list[_Name]]:
    suffixes = registry.media_suffixes() | registry.shared_suffixes()
    step = len(files) // _FILES_SAMPLED
    if step % 2 == 0:
        step += 1  # An even step would meet only one of two roles that alternate.
    sample = [*files[::step], *files[:_FIRST_FILES_SAMPLED]]
    if not any(name.role for name in _parse_names(sample, suffixes)):
        return {}
    by_role = collections.defaultdict(list)
    for name in _parse_names(files, suffixes):
        by_role[name.role].append(name)

    plain = by_role.pop(_NO_ROLE, [])
    if plain and _are_class_folders(by_role, plain):
        return {}
    if plain and len(by_role) == 1 and by_role.keys().isdisjoint(_INPUT_ROLES):
        # As with 1.jpg beside 1_mask.png, the files with no role are the inputs.
        by_role["image" if plain[0].suffix in ImageMedia.suffixes else "input"] = plain
    return by_role


def _are_class_folders(by_role: dict[str, list[_Name]], plain: list[_Name]) -> bool:
    """Tells whether folders of examples are classes, some of which have the names of roles.

    So are `mask` and `no_mask`, and `x` and `y` among the folders of an alphabet.
    """
    in_folders = [name for names in by_role.values() for name in names if "/" in name.stem]
    if not in_folders or in_folders[0].suffix not in registry.standalone_suffixes():
        return False
    other_folders = {last_part(folder) for folder in {name.folder for name in plain}}
    if by_role.keys() <= {"x", "y"} and any(map(_LETTER.fullmatch, other_folders)):
        return True
    if len(by_role) > 1:
        return False
    (role,) = by_role
    if role == "mask" and any(name.suffix == ".jpg" for name in in_folders):
        return True  # A JPEG would blur the classes of a mask.
    negation = re.compile(rf"(no|non|not|un|without)[_ -]?{role}", re.IGNORECASE)
    return any(map(negation.match, other_folders))


def _parse_names(files: Sequence[SourceFile], suffixes: frozenset[str]) -> list[_Name]:
    names = []
    for file in files:
        if file.suffix not in suffixes:
            continue
        name = _parse_name(file)
        if name.id.lower() in SPLIT_WORDS:  # x_train.csv and y_train.csv are tables.
            continue
        may_be_table = file.suffix in GridMedia.shared_suffixes
        if name.role or not may_be_table or re.search(r"\d", name.id):
            names.append(name)
    return names


def _parse_name(file: SourceFile) -> _Name:
    """Finds a role in the file's name. One in a folder's name overrides it."""
    *folders, base_name = file.name.split("/")
    suffix_start = base_name.lower().rindex(file.suffix)
    role, stem, file_id = _parse_stem(base_name[:suffix_start], file.suffix in GridMedia.suffixes)
    for depth, folder in enumerate(reversed(folders)):
        match = _ROLE_AS_FOLDER.fullmatch(folder)
        if match and (not match["split"] or match["split"].lower() in SPLIT_WORDS):
            any_split = "*" if match["split"] else ""
            between = "" if stem.startswith(ID) else "*/" * depth  # An id takes in folders.
            role, stem = match["role"], f"{any_split}{match['word']}/{between}{stem}"
            break
    role = _SYNONYMS.get(role.lower(), role.lower())
    return _Name(role, stem, file_id, base_name[suffix_start:].lower(), file.folder)


def _parse_stem(stem: str, takes_any_word: bool) -> tuple[str, str, str]:
    """Returns the role, the pattern and the id in a name without its suffix."""
    if match := _ROLE_AFTER_ID.fullmatch(stem):
        return match["role"], ID + match["ending"], match["id"]
    match = _ROLE_BEFORE_ID.fullmatch(stem)
    if not match and takes_any_word:
        match = _WORD_BEFORE_ID.fullmatch(stem)
    if match:
        return match["role"], match["prefix"] + ID, match["id"]
    return _NO_ROLE, ID, stem


def _commonest_pattern(names: list[_Name]) -> str:
    ((stem, _),) = collections.Counter(name.stem for name in names).most_common(1)
    suffixes = {name.suffix for name in names if name.stem == stem}
    if suffixes & ImageMedia.suffixes:
        suffixes.discard(".txt")  # Captions lie beside their images.
    return stem + (suffixes.pop() if len(suffixes) == 1 else ".*")


def _rank_of_role(role: str) -> int:
    """Puts inputs before targets, and unknown words last."""
    return _ROLES.index(role) if role in _ROLES else len(_ROLES)
