"""Turns columns of corners into TFDS's boxes: ymin, xmin, ymax and xmax, from 0 to 1."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts.join.whole_table import WholeTable

_USUAL_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
_USUAL_SIZES = (("w", "h"), ("width", "height"))


class _Fault(NamedTuple):
    """Something that is wrong with some boxes."""

    is_at_fault: np.ndarray  # For each box.
    column: str
    reason: str  # With `{}` for the column's value.


def corner_columns(table: WholeTable, given: Sequence[str] | None) -> list[str]:
    """Returns the columns for left, top, right and bottom, or none if there are no boxes."""
    if given is not None:
        corners = [table.resolve_column(name, "box_columns") for name in given]
        for name in corners:
            if not _is_numeric(table.columns[name]):
                reason = (
                    "a corner must be a number. Declare it float32 in features to see which is not."
                )
                raise DataError(Problem(table.file, reason, column=name))
        return corners
    numeric = {_bare(name): name for name, values in table.columns.items() if _is_numeric(values)}
    for usual in _USUAL_CORNERS:
        if all(name in numeric for name in usual):
            return [numeric[name] for name in usual]
    return []


def relative_boxes(
    table: WholeTable, corners: list[str], rows: np.ndarray, image_sizes: np.ndarray
) -> tuple[np.ndarray, list[Problem]]:
    """Returns the boxes of some rows, and the problems of the bad ones, whose boxes are NaN.

    Args:
        table: The metadata.
        corners: Its columns for left, top, right and bottom, or left, top, width and height.
        rows: The rows to make boxes of.
        image_sizes: The height and width of each one's image.
    """
    all_boxes = _read_boxes(table, corners)
    are_integers = all(pa.types.is_integer(table.columns[name].type) for name in corners)
    are_pixels = are_integers or (all_boxes >= 2).any()
    boxes = all_boxes[rows]
    faults: list[_Fault] = []
    if are_pixels:
        boxes = boxes / np.tile(image_sizes, 2)
        faults += _size_faults(table, corners, all_boxes, rows, image_sizes)
    faults += _corner_faults(boxes, corners)

    problems = []
    is_bad = np.zeros(len(rows), bool)
    for is_at_fault, column, reason in faults:  # Only a box's first fault is reported.
        new_rows = rows[is_at_fault & ~is_bad]
        problems += table.problems_at(new_rows, column, reason, ProblemKind.BAD_ROW)
        is_bad |= is_at_fault
    boxes[is_bad] = np.nan
    return boxes.astype(np.float32), problems


def _read_boxes(table: WholeTable, corners: list[str]) -> np.ndarray:
    """Returns every row's top, left, bottom and right, in the table's units."""
    left, top, right, bottom = (
        arrays.to_numpy(table.columns[name]).astype(float) for name in corners
    )
    if tuple(map(_bare, corners[2:])) in _USUAL_SIZES:
        right, bottom = left + right, top + bottom
    return np.stack([top, left, bottom, right], axis=1)


def _corner_faults(boxes: np.ndarray, corners: list[str]) -> Iterator[_Fault]:
    left, top, right, bottom = corners
    columns = (top, left, bottom, right)  # In the order of a box.
    is_missing = np.isnan(boxes)
    has_some_corner = ~is_missing.all(axis=1)
    for side, column in enumerate(columns):
        reason = "a corner of the box is missing."
        yield _Fault(is_missing[:, side] & has_some_corner, column, reason)
    for side, column in enumerate(columns):
        is_outside = (boxes[:, side] < 0) | (boxes[:, side] > 1)
        yield _Fault(is_outside, column, "{} is outside the image. Mend the box.")
    for side, column in enumerate(columns[:2]):
        reason = "{} is past the opposite corner. Mend it, or set box_columns."
        yield _Fault(boxes[:, side] > boxes[:, side + 2], column, reason)


def _size_faults(
    table: WholeTable,
    corners: list[str],
    all_boxes: np.ndarray,
    rows: np.ndarray,
    image_sizes: np.ndarray,
) -> Iterator[_Fault]:
    """Finds the boxes that the table says were drawn on an image of another size."""
    reason = "the upright image is not {} pixels that way. Scale its boxes, and mend this."
    for axis, word in enumerate(("height", "width")):
        box_sizes = all_boxes[:, axis + 2] - all_boxes[:, axis]
        for name, values in table.columns.items():
            is_size = re.fullmatch(f"(image|img)?{word}", _bare(name)) and _is_numeric(values)
            if not is_size or name in corners:
                continue
            stated = arrays.to_numpy(values)
            if (abs(stated - box_sizes) > 1).any():  # Or else it is the size of the box.
                differs = (stated[rows] > 0) & (stated[rows] != image_sizes[:, axis])
                yield _Fault(differs, name, reason)


def _bare(name: str) -> str:
    """Returns a column's name without case, punctuation, "box" or "bbox"."""
    return re.sub(r"[\W_]|b?box", "", name.lower())


def _is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
