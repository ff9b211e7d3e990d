"""Reads the split that a name stands for, and judges how certain that is."""

import collections
import functools
import re
from collections.abc import Collection, Iterable, Sequence

from shardsmith.core.findings import Findings
from shardsmith.core.names import SPLIT_WORDS
from shardsmith.errors import counted, list_some

DEFAULT_SPLIT = "train"
_USUAL_ORDER = {"train": 0, "validation": 1, "test": 2}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Words that leave `train` a split, as in `train_set`. With any other, it may be a bullet train.
_NEUTRAL_WORD = re.compile(
    r"(|set|split|data|dataset|file|image|img|photo|mask|label|part|of|v|jpg|png)s?"
)
_CODE = re.compile(r"\d[^\W\d]")  # A digit and then a letter, as in a hash.


@functools.lru_cache(maxsize=1024)
def split_named_by(path: str) -> str | None:
    """Returns the split of the outermost part of a path that names exactly one."""
    for part in path.split("/"):
        splits = {SPLIT_WORDS.get(word.lower()) for word in _WORD.findall(part)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def splits_named_by(names: Iterable[str]) -> set[str]:
    """Returns the distinct splits that some names have."""
    return set(filter(None, map(split_named_by, names)))


def has_split_word(name: str) -> bool:
    """Tells whether a name has a word such as `train`, even beside another such word."""
    return without_split_words(name) != name


def without_split_words(name: str) -> str:
    """Returns what is left of a name without words such as `train`."""
    return _WORD.sub(lambda word: "" if word[0].lower() in SPLIT_WORDS else word[0], name)


def other_words(name: str) -> tuple[str, ...]:
    """Returns what a name or path says besides splits and numbers: `bullet` for `bullet_train`."""
    tokens = re.split(r"[\W_]+", without_split_words(name).casefold())
    words = [re.sub(r"\d", "", token) for token in tokens if not _CODE.search(token)]
    return tuple(word for word in words if not _NEUTRAL_WORD.fullmatch(word))


def certain_names(names: Iterable[str]) -> set[str]:
    """Returns the names that surely mean their split.

    Such a name says nothing else, as `train_2017`, or has a twin, as `cars_train` in `cars_test`.
    """
    alike = collections.defaultdict(set)
    for name in set(filter(split_named_by, names)):
        alike[other_words(name)].add(name)
    certain: set[str] = set()
    for words, twins in alike.items():
        if not words or len(splits_named_by(twins)) > 1:
            certain |= twins
    return certain


def naming_parts(paths: Collection[str]) -> dict[str, str]:
    """Returns each path that names a split, and its start up to the part that does so.

    That is the outermost such part, unless it only holds the splits, as `drug_test` does in
    `drug_test/train` and `drug_test/val`.
    """
    by_start = collections.defaultdict(list)
    for path in paths:
        if start := _start_naming_a_split(path):
            by_start[start].append(path)
    certain = certain_names(map(last_part, by_start))
    starts: dict[str, str] = {}
    for start, inside in by_start.items():
        inner = {path: _start_naming_a_split(path, start.count("/") + 1) for path in inside}
        inner_splits = splits_named_by(certain_names(map(last_part, inner.values())))
        may_be_holder = last_part(start) not in certain or len(inside) == len(paths)
        if may_be_holder and all(inner.values()) and len(inner_splits) > 1:
            starts |= inner
        else:
            starts |= dict.fromkeys(inside, start)
    return starts


def _start_naming_a_split(path: str, skipped_parts: int = 0) -> str:
    parts = path.split("/")
    for depth in range(skipped_parts, len(parts)):
        if split_named_by(parts[depth]):
            return "/".join(parts[: depth + 1])
    return ""


def last_part(path: str) -> str:
    """Returns a path without its folders."""
    return path.rpartition("/")[2]


def warn_of_doubtful_names(names: Collection[str], has_unnamed: bool, findings: Findings) -> None:
    """Warns if names divided the examples, and none of them is certain.

    Args:
        names: The names that gave splits.
        has_unnamed: Whether some examples got no split from them.
        findings: Where the warning goes.
    """
    divide = len(splits_named_by(names)) + has_unnamed > 1
    # Corpora put the split between dots, as in `eng.train`, where no class's name would have it.
    is_dotted = any(part in SPLIT_WORDS for name in names for part in name.split(".")[1:])
    if divide and not is_dotted and not certain_names(names):
        findings.warn(
            f"Took splits from the names {list_some(sorted(names), 4)}, which may mean something "
            "else. Set splits_from_names to false if they do, or to true if they are splits."
        )


def with_default_split(
    splits: Sequence[str | None], names: Sequence[str], noun: str, findings: Findings
) -> list[str]:
    """Puts in `train` what nothing gave a split. If `train` has its own, that may be a leak.

    Args:
        splits: The split of each example or table, if it has one.
        names: What messages call each of them.
        noun: What messages call any one of them.
        findings: Where the note or the warning goes.
    """
    unplaced = [name for name, split in zip(names, splits, strict=True) if split is None]
    sentence = f"Put {counted(len(unplaced), noun)} with no split in {DEFAULT_SPLIT}"
    if unplaced and DEFAULT_SPLIT in splits:
        advice = f"Give each {noun} a split, or leave it out."
        if set(splits) == {None, DEFAULT_SPLIT}:
            advice += " If train is a class in their paths, set splits_from_names to false."
        findings.warn(f"{sentence}: {list_some(unplaced, 4)}. {advice}")
    elif 0 < len(unplaced) < len(splits):
        findings.note(f"{sentence}.")
    return [split or DEFAULT_SPLIT for split in splits]


def in_usual_order(splits: Iterable[str]) -> list[str]:
    """Returns train, validation and test first, and the others as they come."""
    return sorted(splits, key=lambda split: _USUAL_ORDER.get(split, len(_USUAL_ORDER)))
