"""Parses the lines of many YOLO label files at once, into objects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.errors import Problem, ProblemKind, short_repr
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.model import SHAPE
from shardsmith.sources.tables.annotations.yolo.settings import MAX_CLASSES, YoloSettings

_BOX_VALUES = 5  # A class, a centre and a size.
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_VISIBLE = 2


class ParsedLabels(NamedTuple):
    """Holds what some label files say.

    Attributes:
        objects: The objects of the sound lines. Their `image` is the number of their file.
        problems: What is wrong with the other lines, each with the number of its file.
    """

    objects: pa.Table
    problems: list[tuple[int, Problem]]


class _Lines(NamedTuple):
    """Holds lines as one run of numbers, in which a word that is no number is NaN."""

    file_numbers: np.ndarray
    line_numbers: np.ndarray
    texts: pa.Array
    counts: np.ndarray
    values: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return arrays.offsets_of(self.counts)[:-1]

    @property
    def positions(self) -> np.ndarray:
        """Each value's position in its line."""
        return arrays.positions_in_runs(self.counts)

    def any(self, is_so: np.ndarray) -> np.ndarray:
        """Tells for each line whether something is true of any of its values."""
        return np.logical_or.reduceat(is_so, self.starts)

    def where(self, is_kept: np.ndarray) -> "_Lines":
        return _Lines(
            self.file_numbers[is_kept],
            self.line_numbers[is_kept],
            self.texts.filter(is_kept),
            self.counts[is_kept],
            self.values[np.repeat(is_kept, self.counts)],
        )


def parse_labels(
    settings: YoloSettings,
    encoding: str,
    files: Sequence[SourceFile],
    contents: list[bytes],
    first: int,
) -> ParsedLabels:
    """Parses label files, which are numbered from `first`."""
    texts, problems = [], []
    for number, (file, content) in enumerate(zip(files, contents, strict=True), first):
        try:
            texts.append(content.decode(encoding).removeprefix("\ufeff"))
        except UnicodeError:
            reason = f"this is not {encoding}. Set encoding to what it was saved in, as utf-16."
            problems.append((number, Problem(file.name, reason, kind=ProblemKind.BAD_FILE)))
            texts.append("")
    lines = _split_lines(texts)
    is_bad = np.zeros(len(lines.counts), bool)
    for is_at_fault, reason in _faults(lines, settings):  # Only a line's first fault is reported.
        for row in np.flatnonzero(is_at_fault & ~is_bad):
            number, text = int(lines.file_numbers[row]), short_repr(lines.texts[row].as_py())
            problem = Problem(files[number].name, f"{text} {reason}", int(lines.line_numbers[row]))
            problems.append((first + number, problem))
        is_bad |= is_at_fault
    return ParsedLabels(_objects(lines.where(~is_bad), settings, first), problems)


def _split_lines(texts: list[str]) -> _Lines:
    files = pa.array([text.splitlines() for text in texts], pa.large_list(arrays.TEXT))
    offsets, lines = arrays.unnest(files)
    lines, lengths = pc.utf8_trim_whitespace(lines), np.diff(offsets)
    is_comment = arrays.to_numpy(pc.starts_with(lines, "#"))
    is_kept = arrays.to_numpy(pc.not_equal(lines, "")) & ~is_comment
    lines = lines.filter(is_kept)
    word_offsets, words = arrays.unnest(pc.utf8_split_whitespace(lines))
    try:
        values = words.cast(pa.float64())
    except pa.ArrowInvalid:
        values = pc.if_else(pc.match_substring_regex(words, _NUMBER), words, "nan")
        values = values.cast(pa.float64())
    return _Lines(
        file_numbers=np.repeat(np.arange(len(texts)), lengths)[is_kept],
        line_numbers=arrays.positions_in_runs(lengths)[is_kept] + 1,
        texts=lines,
        counts=np.diff(word_offsets),
        values=arrays.to_numpy(values),
    )


def _faults(lines: _Lines, settings: YoloSettings) -> Iterator[tuple[np.ndarray, str]]:
    """Yields the lines that have each fault, and the end of a sentence about such a line."""
    counts, values, positions = lines.counts, lines.values, lines.positions
    yield (
        lines.any(~np.isfinite(values)),
        "must be numbers with spaces between them, as in 0 0.5 0.5 0.2 0.1.",
    )
    labels = values[lines.starts]
    yield (
        (labels != np.floor(labels)) | (labels < 0) | (labels >= MAX_CLASSES),
        f"must start with a class id, which is a whole number from 0 to {MAX_CLASSES - 1:,}.",
    )
    past_box = positions - _BOX_VALUES
    is_third = (past_box >= 0) & (past_box % 3 == 2)
    is_coordinate = positions > 0
    if layout := settings.keypoint_layout:
        expected = _BOX_VALUES + len(layout.names) * settings.values_per_keypoint
        yield counts != expected, f"must have {expected} numbers, for a box and its kpt_shape."
        if settings.values_per_keypoint == 3:
            is_unknown = is_third & ~np.isin(values, (0, 1, 2))
            yield lines.any(is_unknown), "has a visibility that is not 0, 1 or 2."
            is_coordinate &= ~is_third
    else:
        has_visibilities = ~lines.any(is_third & ~np.isin(values, (0, 1, 2)))
        yield (
            (counts > _BOX_VALUES) & (counts % 3 == 2) & has_visibilities & _is_no_polygon(lines),
            "seems to be a pose. Say so in data.yaml, as kpt_shape: [17, 3] does for 17 keypoints.",
        )
        yield counts == _BOX_VALUES + 1, "has a sixth number, such as a confidence. Take it out."
        yield (
            (counts < _BOX_VALUES) | (counts % 2 == 0),
            "must have a class and then either a box's four numbers or a polygon's x and y pairs.",
        )
    yield (
        lines.any(is_coordinate & (values >= 2) & ((past_box < 0) | (layout is None))),
        "seems to be in pixels. Divide by the image's width and height.",
    )


def _is_no_polygon(lines: _Lines) -> np.ndarray:
    return (lines.counts % 2 == 0) | lines.any((lines.positions > 0) & (lines.values == _VISIBLE))


def _objects(lines: _Lines, settings: YoloSettings, first: int) -> pa.Table:
    starts = lines.starts
    centres, sizes = np.hsplit(lines.values[starts[:, None] + np.arange(1, _BOX_VALUES)], 2)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    columns = {
        "image": lines.file_numbers + first,
        "label": lines.values[starts].astype(np.int64),
        "line": lines.line_numbers,
    }
    is_polygon = lines.counts > _BOX_VALUES
    if settings.keypoint_layout:
        columns["keypoints"] = _keypoints(lines, settings.values_per_keypoint)
    elif is_polygon.any():
        boxes[is_polygon], columns["shape"] = _polygons(lines.where(is_polygon), is_polygon)
    return pa.table({"box": pa.FixedSizeListArray.from_arrays(boxes.ravel(), 4), **columns})


def _keypoints(lines: _Lines, values_per_keypoint: int) -> pa.Array:
    points = lines.values[lines.positions >= _BOX_VALUES].reshape(-1, values_per_keypoint)
    if values_per_keypoint == 2:  # A point that is not labelled is then negative, or at 0, 0.
        is_labelled = (points >= 0).all(axis=1) & points.any(axis=1)
        points = np.column_stack([points, _VISIBLE * is_labelled])
    lengths = (lines.counts - _BOX_VALUES) // values_per_keypoint * 3
    return arrays.nest(arrays.offsets_of(lengths), pa.array(points.ravel()))


def _polygons(lines: _Lines, is_polygon: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Returns the boxes around these lines' polygons, and a shape or null for every line."""
    points = lines.values[lines.positions > 0].reshape(-1, 2)
    offsets = arrays.offsets_of(lines.counts // 2)
    boxes = np.hstack([ufunc.reduceat(points, offsets[:-1]) for ufunc in (np.minimum, np.maximum)])
    outlines = arrays.nest(2 * offsets, pa.array(points.ravel()))
    fields = {field.name: pa.nulls(len(is_polygon), field.type) for field in SHAPE}
    fields["polygons"] = arrays.nest(arrays.offsets_of(is_polygon), outlines)
    return boxes, arrays.struct_array(fields, pa.array(~is_polygon))


def polygons_seem_poses(shapes: pa.Array) -> bool:
    """Tells whether all the polygons could be boxes, each with as many keypoints spread in it."""
    offsets, values = arrays.unnest(shapes.field("polygons").flatten())
    lengths = np.diff(offsets)
    if shapes.null_count or np.ptp(lengths) or lengths[0] < 8:
        return False
    pairs = arrays.to_numpy(values).reshape(len(lengths), -1, 2)
    centres, sizes, points = pairs[:, :1], pairs[:, 1:2], pairs[:, 2:]
    box_fits = (abs(centres - 0.5) + sizes / 2 <= 0.51).all(axis=(1, 2))
    is_inside = (abs(points - centres) <= 0.6 * sizes) | (points <= 0)
    is_spread = (np.ptp(points, axis=1) >= sizes[:, 0] / 3).any(axis=1)
    return (box_fits & is_inside.all(axis=(1, 2)) & is_spread).mean() > 0.8
