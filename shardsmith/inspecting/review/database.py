"""Notes every label of a dataset on disk, so that they can be compared in little memory."""

import collections
import sqlite3
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xxhash

from shardsmith.inspecting.accumulators import count_integers
from shardsmith.inspecting.review.labels import Example, ExampleLabels, LabelScheme, ObjectSet
from shardsmith.inspecting.review.suspects import View
from shardsmith.sources.media.near_copies import search
from shardsmith.sources.media.near_copies.signatures import SIGNATURE_BYTES, pixel_signature

# A mark is one use of a class: an image's label, an object, or a value within a mask.
# Its focus is the object's row or the value. An outline is a class id and four corners in pixels.
# An answer is all that one feature says of one example.
# An example's content is a digest. Its original is the first example that it is a near copy of.
_TABLES = """
    CREATE TABLE examples
        (example INTEGER PRIMARY KEY, split, name, content, original, height, width);
    CREATE TABLE marks (feature, example, class_id, focus, size, inner_pixels, outline);
    CREATE TABLE answers (example, feature, digest, summary, sketch);
"""
_ADD_EXAMPLE = "INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?, ?)"
# The update ties together identical images that are too flat for a signature.
_FINISH = """
    CREATE INDEX by_class ON marks (feature, class_id, size);
    CREATE INDEX by_example ON marks (example, feature);
    CREATE INDEX by_answer ON answers (example, feature);
    CREATE INDEX by_content ON examples (content, original);
    UPDATE examples SET original =
        (SELECT min(original) FROM examples AS same WHERE same.content = examples.content);
    CREATE INDEX by_original ON examples (original);
"""
_SCATTERED = "(example * 2654435761 + ifnull(focus, 0) * 1640531527) % 4294967296"
_MOST_CLASSES_IN_SUMMARY = 5
_SKETCH_SIDE = 16
_LONGEST_QUOTE = 240

_Answers: TypeAlias = dict[str, tuple[bytes, str, bytes | None]]  # A digest, a summary, a sketch.


class _Mark(NamedTuple):
    class_id: int
    focus: int | None = None
    size: float | None = None
    inner_pixels: int | None = None
    outline: bytes | None = None


class LabelDatabase:
    """Keeps examples and their labels in a temporary SQLite file."""

    def __init__(self, scheme: LabelScheme) -> None:
        self.scheme = scheme
        self._connection = sqlite3.connect("")  # With no name, it is a file that closing deletes.
        self._connection.executescript(_TABLES)
        self._signatures = bytearray()

    def add(self, example: int, split: str, position: int, labels: ExampleLabels) -> None:
        """Notes an example, which has a number among all those read and a position in its split."""
        content = _digest(*labels.photos.values()) if labels.photos else None
        original = example if content else None
        name = labels.name or f"example {position:,}"
        self.query(_ADD_EXAMPLE, example, split, name, content, original, *labels.size)
        for feature in self.scheme.photos:
            self._signatures += _signature(labels.photos.get(feature))

        answers = self._class_answers(labels)
        for feature, ids in labels.classes.items():
            self._mark(feature, example, map(_Mark, ids.tolist()))
        for feature, mask in labels.masks.items():
            self._mark(feature, example, _mask_marks(mask))
            answers[feature] = _digest(mask), "", _sketch(mask)
        for feature, objects in labels.objects.items():
            marks = _object_marks(objects, labels.size)
            self._mark(feature, example, marks)
            outlines = np.sort(np.array([mark.outline for mark in marks]))
            answers[feature] = _digest(outlines), self._summary(feature, objects), None
        if content:
            self._answer(example, answers)

    def add_text(
        self, number: int, split: str, position: int, example: Example, original: int
    ) -> None:
        """Notes an example with no images, given the first example that it is a copy of."""
        labels = self.scheme.read(example)
        values = [example.get(name) for name in self.scheme.contents]
        plain = [each.tolist() if isinstance(each, np.ndarray) else each for each in values]
        content = xxhash.xxh3_128_digest(repr(plain).encode())
        quote = b" ".join(_strings([example.get(name) for name in self.scheme.texts]))
        text = quote.decode(errors="backslashreplace")
        text = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
        name = f"{labels.name or f'example {position:,}'}: “{text}”"
        self.query(_ADD_EXAMPLE, number, split, name, content, original, *labels.size)
        self._answer(number, self._class_answers(labels))

    def finish(self) -> None:
        """Ties the copies of an image together and prepares for queries, after the last example."""
        if self._signatures:
            width = len(self.scheme.photos) * SIGNATURE_BYTES
            signatures = np.frombuffer(self._signatures, np.uint8).reshape(-1, width)
            originals = search.find_originals(signatures, search.group_copies(signatures))
            copies = np.flatnonzero(originals != np.arange(len(originals)))
            self._connection.executemany(
                "UPDATE examples SET original = ? WHERE example = ?",
                np.c_[originals[copies], copies].tolist(),
            )
        self._connection.executescript(_FINISH)

    def close(self) -> None:
        """Deletes the database."""
        self._connection.close()

    def query(self, statement: str, *values: Any) -> sqlite3.Cursor:
        """Runs a statement, and returns its rows one by one."""
        return self._connection.execute(statement, values)

    def caption(self, example: int) -> str:
        """Names an example and its split."""
        query = "SELECT name, split FROM examples WHERE example = ?"
        name, split = self.query(query, example).fetchone()
        return f"{name} ({split})"

    def class_ids(self, feature: str) -> list[int]:
        """Returns the classes that occur."""
        query = "SELECT DISTINCT class_id FROM marks WHERE feature = ? ORDER BY class_id"
        return [class_id for (class_id,) in self.query(query, feature)]

    def outlines(self, view: View) -> np.ndarray:
        """Returns the outline of each of an example's objects, as a row of five integers."""
        query = "SELECT outline FROM marks WHERE example = ? AND feature = ? ORDER BY focus"
        rows = self.query(query, view.example, view.feature)
        return np.frombuffer(b"".join(each for (each,) in rows), np.int32).reshape(-1, 5)

    def samples(self, feature: str, class_id: int, count: int) -> list[View]:
        """Returns some uses of a class from all over the dataset, and the same each time."""
        rows = self.query(
            "SELECT example, focus FROM marks WHERE feature = ? AND class_id = ? "
            f"ORDER BY {_SCATTERED} LIMIT ?",
            feature,
            class_id,
            count,
        )
        return [View(example, feature, () if row is None else (row,)) for example, row in rows]

    def _class_answers(self, labels: ExampleLabels) -> _Answers:
        answers: _Answers = {}
        for feature, ids in labels.classes.items():
            names = [self.scheme.class_name(feature, each) for each in ids]
            answers[feature] = _digest(ids), ", ".join(names) or "no class", None
        return answers

    def _answer(self, example: int, answers: _Answers) -> None:
        self._connection.executemany(
            "INSERT INTO answers VALUES (?, ?, ?, ?, ?)",
            [(example, feature, *answer) for feature, answer in answers.items()],
        )

    def _mark(self, feature: str, example: int, marks: Iterable[_Mark]) -> None:
        self._connection.executemany(
            "INSERT INTO marks VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((feature, example, *mark) for mark in marks),
        )

    def _summary(self, feature: str, objects: ObjectSet) -> str:
        counts = collections.Counter(objects.class_ids.tolist())
        parts = [
            f"{count} {self.scheme.class_name(feature, class_id)}"
            for class_id, count in counts.most_common(_MOST_CLASSES_IN_SUMMARY)
        ]
        if len(counts) > len(parts):
            parts.append("...")
        return ", ".join(parts) or "no objects"


def _mask_marks(mask: np.ndarray) -> list[_Mark]:
    """Returns each value, with its number of pixels and how many of them it surrounds."""
    middle = mask[1:-1, 1:-1]
    is_inner = (middle == mask[:-2, 1:-1]) & (middle == mask[2:, 1:-1])
    is_inner &= (middle == mask[1:-1, :-2]) & (middle == mask[1:-1, 2:])
    inner = count_integers(middle[is_inner])
    counts = count_integers(mask)
    return [_Mark(value, value, pixels, inner.get(value, 0)) for value, pixels in counts.items()]


def _object_marks(objects: ObjectSet, image_size: tuple[int, ...]) -> list[_Mark]:
    """Returns each object, with the side of a square of its area. A crowd has no size."""
    sizes = np.sqrt(objects.sides(image_size).clip(0).prod(axis=1))
    sizes[objects.is_crowd] = np.nan  # SQLite stores it as NULL.
    corners = np.rint(objects.corners * (image_size * 2))
    outlines = np.c_[objects.class_ids, corners].astype(np.int32)
    return [
        _Mark(int(outline[0]), row, size, outline=outline.tobytes())
        for row, (outline, size) in enumerate(zip(outlines, sizes.tolist(), strict=True))
    ]


def _signature(pixels: np.ndarray | None) -> bytes:
    """Returns an image's signature. One that is absent, or that holds floats, counts as blank."""
    if pixels is None or pixels.dtype.kind != "u":
        return bytes(SIGNATURE_BYTES)
    return pixel_signature(pixels).tobytes()


def _sketch(mask: np.ndarray) -> bytes:
    """Returns a mask's values on a coarse grid, which is the same at any size."""
    centres = (np.arange(_SKETCH_SIDE) + 0.5) / _SKETCH_SIDE
    rows, columns = np.outer(mask.shape, centres).astype(int)
    return mask[np.ix_(rows, columns)].astype(np.int32).tobytes()


def _strings(value: Any) -> list[bytes]:
    if isinstance(value, list | np.ndarray):
        return [string for item in value for string in _strings(item)]
    return [value] if value else []


def _digest(*arrays: np.ndarray) -> bytes:
    digest = xxhash.xxh3_128()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(array.tobytes())
    return digest.digest()
