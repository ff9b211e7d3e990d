"""Finds the copies of an image or a text that have other labels, or lie in other splits."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.object_checks import SLACK_PIXELS
from shardsmith.inspecting.review.suspects import Suspect, Suspicion, View

_SLACK_SHARE_OF_MASK = 0.05  # Resizing moves the edges of a mask.


class _Answer(NamedTuple):
    """Holds what one feature says of one copy."""

    example: int
    content: bytes
    height: int
    width: int
    summary: str
    sketch: bytes | None


def copies_in_two_splits(database: LabelDatabase) -> Iterator[Suspect]:
    """Yields each image or text that several splits have, as it is or nearly."""
    for copies, *views in _straddling(database, "content"):
        reason = f"{copies:,} examples are identical"
        yield Suspect(Suspicion.TWO_SPLITS, reason, tuple(map(View, views)), copies)

    how = "look the same" if database.scheme.photos else "differ at most in case or spacing"
    for copies, original, _ in _straddling(database, "original"):
        if pair := _unequal_pair(database, original):
            yield Suspect(Suspicion.NEAR_TWO_SPLITS, f"{copies:,} examples {how}", pair, copies)


def copies_with_two_labels(database: LabelDatabase) -> Iterator[Suspect]:
    """Yields each image or text whose copies are labelled differently."""
    rows = database.query(
        "SELECT original, feature FROM answers JOIN examples USING (example) "
        "GROUP BY original, feature HAVING count(DISTINCT digest) > 1 ORDER BY original"
    )
    for _, of_one_original in itertools.groupby(rows, key=lambda row: row[0]):
        disputes = (each for row in of_one_original for each in _disputes(database, *row))
        yield from itertools.islice(disputes, 1)


def _straddling(database: LabelDatabase, column: str) -> Iterator[tuple[int, int, int]]:
    """Yields the size, the first example and the last of each group that is in several splits."""
    return database.query(
        f"SELECT count(*), min(example), max(example) FROM examples WHERE {column} IS NOT NULL "
        f"GROUP BY {column} HAVING count(DISTINCT split) > 1"
    )


def _unequal_pair(database: LabelDatabase, original: int) -> tuple[View, ...]:
    """Returns two of an example's copies that differ in both split and content, if any do."""
    copies = database.query(
        "SELECT min(example), split, content FROM examples WHERE original = ? "
        "GROUP BY split, content ORDER BY 1",
        original,
    ).fetchall()
    _, first_split, _ = copies[0]
    ours = [each for each in copies if each[1] == first_split]
    for one, other in itertools.product(ours, copies[len(ours) :]):
        if one[2] != other[2]:
            return View(one[0]), View(other[0])
    return ()


def _disputes(database: LabelDatabase, original: int, feature: str) -> Iterator[Suspect]:
    """Yields the copies whose labels differ from the first one's by more than rounding."""
    rows = database.query(
        "SELECT min(example), content, height, width, summary, sketch "
        "FROM examples JOIN answers USING (example) WHERE original = ? AND feature = ? "
        "GROUP BY digest ORDER BY 1",
        original,
        feature,
    )
    first, *others = map(_Answer._make, rows)
    for other in others:
        views = View(first.example, feature), View(other.example, feature)
        is_near = first.content != other.content
        if feature in database.scheme.objects:
            ours, theirs = _outlines_at_one_size(database, feature, first, other)
            views = (
                View(first.example, feature, _unmatched(ours, theirs)),
                View(other.example, feature, _unmatched(theirs, ours)),
            )
            if len(ours) == len(theirs) and not any(view.focus for view in views):
                continue
        elif is_near and first.sketch and other.sketch:
            ours, theirs = (np.frombuffer(each.sketch or b"", np.int32) for each in (first, other))
            if np.mean(ours != theirs) <= _SLACK_SHARE_OF_MASK:
                continue
        is_plain = first.summary != other.summary  # Such a dispute is shown first.
        reason = (
            f"{first.summary} against {other.summary}"
            if is_plain
            else f"the copies differ in {feature}"
        )
        if is_near:
            reason += ", in near copies"
        yield Suspect(Suspicion.TWO_LABELS, reason, views, is_plain)


def _outlines_at_one_size(
    database: LabelDatabase, feature: str, *copies: _Answer
) -> list[np.ndarray]:
    """Returns the outlines of each copy's objects, in the pixels of the smallest."""
    sizes = np.array([(each.height, each.width) for each in copies])
    return [
        database.outlines(View(each.example, feature)) * [1, *scales, *scales]
        for each, scales in zip(copies, sizes.min(axis=0) / sizes, strict=True)
    ]


def _unmatched(outlines: np.ndarray, others: np.ndarray) -> tuple[int, ...]:
    """Returns the rows of the objects that have no other of their class in their place."""
    slack = [0, *[SLACK_PIXELS] * 4]
    is_matched = [(np.abs(others - each) <= slack).all(axis=1).any() for each in outlines]
    return tuple(np.flatnonzero(np.logical_not(is_matched)).tolist())
