"""Corner columns as TFDS's boxes: ymin, xmin, ymax and xmax, from 0 to 1."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts.join.whole_table import WholeTable

_SPELLINGS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)


def corner_columns(table: WholeTable, given: Sequence[str] | None) -> list[str]:
    """Left, top, right and bottom, or none."""
    if given is not None:
        corners = [table.column_named(name, "box_columns") for name in given]
        for name in filter(lambda name: not _is_numeric(table.columns[name]), corners):
            reason = (
                "a corner must be a number. Declare it float32 in features to see which is not."
            )
            raise DataError(Problem(table.file, reason, column=name))
        return corners
    plain = {_plain(name): name for name, values in table.columns.items() if _is_numeric(values)}
    return next(([plain[name] for name in each] for each in _SPELLINGS if {*each} <= {*plain}), [])


def relative_boxes(
    table: WholeTable, corners: list[str], rows: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, list[Problem]]:
    """The boxes of some rows, given each one's image's height and width. A bad box is NaN."""
    left, top, right, bottom = (
        arrays.to_numpy(table.columns[name]).astype(float) for name in corners
    )
    if [*map(_plain, corners[2:])] in (["w", "h"], ["width", "height"]):
        right, bottom = left + right, top + bottom
    boxes = np.stack([top, left, bottom, right], axis=1)
    is_whole = all(pa.types.is_integer(table.columns[name].type) for name in corners)
    are_fractions = not is_whole and not (boxes >= 2).any()
    boxes = boxes[rows] / (1 if are_fractions else np.tile(shapes, 2))
    faults = {
        "a corner of the box is missing.": np.isnan(boxes) & ~np.isnan(boxes).all(1, keepdims=True),
        "{} is outside the image. Mend the box.": (boxes < 0) | (boxes > 1),
        "{} is past the opposite corner. Mend it, or set box_columns.": boxes[:, :2] > boxes[:, 2:],
    }
    problems = []
    is_bad = np.zeros(len(rows), bool)
    sides = {"height": bottom - top, "width": right - left}
    for name, axis in [] if are_fractions else _size_columns(table, corners, sides):
        stated = arrays.to_numpy(table.columns[name])[rows]
        is_other = (stated > 0) & (stated != shapes[:, axis]) & ~is_bad
        reason = "the upright image is not {} pixels that way. Scale its boxes, and mend this."
        problems += table.problems_at(rows[is_other], name, reason, ProblemKind.BAD_ROW)
        is_bad |= is_other
    for reason, is_wrong in faults.items():
        for side, corner in zip(is_wrong.T, (1, 0, 3, 2), strict=False):
            problems += table.problems_at(
                rows[side & ~is_bad], corners[corner], reason, ProblemKind.BAD_ROW
            )
            is_bad |= side
    boxes[is_bad] = np.nan
    return boxes.astype(np.float32), problems


def _size_columns(
    table: WholeTable, corners: list[str], sides: dict[str, np.ndarray]
) -> list[tuple[str, int]]:
    """Those that give the image's size and not the box's, each with its axis."""
    return [
        (name, axis)
        for axis, (word, side) in enumerate(sides.items())
        for name, values in table.columns.items()
        if re.fullmatch(f"(image|img)?{word}", _plain(name))
        and name not in corners
        and _is_numeric(values)
        and (abs(arrays.to_numpy(values) - side) > 1).any()
    ]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]|b?box", "", name.lower())


def _is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
