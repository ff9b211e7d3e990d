"""Finds the columns of a table that hold boxes, and reads them in their format."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts.box_checks import Canvases, CheckedBoxes, check_boxes
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.options import Options

_USUAL_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
)
_USUAL_SIZES = (("w", "h"), ("width", "height"))
_USUAL_CENTRES = (
    *((f"x{word}", f"y{word}") for word in ("center", "centre", "c", "mid")),
    *((f"{word}x", f"{word}y") for word in ("center", "centre", "c", "mid")),
)
_USUAL_STARTS = (*(corners[:2] for corners in _USUAL_CORNERS), ("x", "y"))
_CENTRES_AND_SIZES = [centre + size for centre in _USUAL_CENTRES for size in _USUAL_SIZES]
_USUAL_COLUMNS: dict[str, Sequence[tuple[str, ...]]] = {
    "xyxy": _USUAL_CORNERS,
    "xywh": [start + size for start in _USUAL_STARTS for size in _USUAL_SIZES],
    "cxcywh": [*_CENTRES_AND_SIZES, *(("x", "y", *size) for size in _USUAL_SIZES)],
}


class TableBoxes(NamedTuple):
    """Holds the boxes of some rows of a table.

    Attributes:
        checked: The boxes.
        is_bad: Whether each has a problem.
        problems: Those problems.
    """

    checked: CheckedBoxes
    is_bad: np.ndarray
    problems: list[Problem]


def corner_columns(table: WholeTable, options: Options) -> list[str]:
    """Returns the four columns of the boxes, or none if there are no boxes."""
    if options.box_columns is not None:
        corners = [table.resolve_column(name, "box_columns") for name in options.box_columns]
        for name in corners:
            if not _is_numeric(table.columns[name]):
                reason = (
                    "a corner must be a number. Declare it float32 in features to see which is not."
                )
                raise DataError(Problem(table.file, reason, column=name))
        return corners
    return _first_present(table, _USUAL_COLUMNS[options.box_format or "xyxy"])


def centre_columns(table: WholeTable) -> list[str]:
    """Returns the columns that are named as a centre and a size, or none."""
    return _first_present(table, _CENTRES_AND_SIZES)


def _first_present(table: WholeTable, choices: Sequence[tuple[str, ...]]) -> list[str]:
    numeric = {_bare(name): name for name, values in table.columns.items() if _is_numeric(values)}
    for usual in choices:
        if all(name in numeric for name in usual):
            return [numeric[name] for name in usual]
    return []


def _format_by_names(corners: Sequence[str]) -> str:
    """Returns the format that the names of four columns imply."""
    names = tuple(map(_bare, corners))
    if names[:2] in _USUAL_CENTRES:
        return "cxcywh"
    return "xywh" if names[2:] in _USUAL_SIZES else "xyxy"


def has_box(table: WholeTable, corners: list[str]) -> np.ndarray:
    """Tells for each row whether it has any corner. One with none marks an empty image."""
    return ~np.isnan(_numbers(table, corners)).all(axis=1)


def read_boxes(
    table: WholeTable, corners: list[str], rows: np.ndarray, canvases: Canvases, options: Options
) -> TableBoxes:
    """Returns the boxes of some rows, given the four columns and the canvas of each row."""
    all_boxes = _as_corners(
        _numbers(table, corners), options.box_format or _format_by_names(corners)
    )
    are_integers = all(pa.types.is_integer(table.columns[name].type) for name in corners)
    are_pixels = are_integers or bool((all_boxes >= 2).any())
    checked = check_boxes(all_boxes[rows], are_pixels, canvases, options)

    faults = []
    if are_pixels:
        reason = f"the {options.exif_frame or 'upright'} image is not {{}} pixels that way."
        advice = "Scale its boxes and mend this, or see exif_frame if EXIF turns it."
        for differs, column in _wrong_sizes(table, corners, all_boxes, rows, canvases.sizes):
            faults.append((differs, column, f"{reason} {advice}"))
    hint = " If the columns are in another order, set box_columns; in another form, set box_format."
    for is_at_fault, side, reason in checked.faults:
        faults.append((is_at_fault, corners[side], reason if options.box_format else reason + hint))

    problems = []
    is_bad = np.zeros(len(rows), bool)
    for is_at_fault, column, reason in faults:  # Only a box's first fault is reported.
        new_rows = rows[is_at_fault & ~is_bad]
        problems += table.problems_at(new_rows, column, reason, ProblemKind.BAD_ROW)
        is_bad |= is_at_fault
    return TableBoxes(checked, is_bad, problems)


def _numbers(table: WholeTable, corners: list[str]) -> np.ndarray:
    return np.stack([arrays.to_numpy(table.columns[name]).astype(float) for name in corners], 1)


def _as_corners(numbers: np.ndarray, box_format: str) -> np.ndarray:
    """Returns each row's left, top, right and bottom."""
    first, second = numbers[:, :2], numbers[:, 2:]
    if box_format == "xywh":
        return np.hstack([first, first + second])
    if box_format == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return numbers


def _wrong_sizes(
    table: WholeTable,
    corners: list[str],
    all_boxes: np.ndarray,
    rows: np.ndarray,
    image_sizes: np.ndarray,
) -> Iterator[tuple[np.ndarray, str]]:
    """Finds the boxes that a column says were drawn on an image of another size."""
    heights_and_widths = (all_boxes[:, 2:] - all_boxes[:, :2])[:, ::-1]
    for axis, word in enumerate(("height", "width")):
        for name, values in table.columns.items():
            is_size = re.fullmatch(f"(image|img)?{word}", _bare(name)) and _is_numeric(values)
            if not is_size or name in corners:
                continue
            stated = arrays.to_numpy(values)
            if (abs(stated - heights_and_widths[:, axis]) > 1).any():  # Or else it is the box's.
                yield (stated[rows] > 0) & (stated[rows] != image_sizes[:, axis]), name


def _bare(name: str) -> str:
    """Returns a column's name without case, punctuation, "box" or "bbox"."""
    return re.sub(r"[\W_]|b?box", "", name.lower())


def _is_numeric(values: pa.Array) -> bool:
    return pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
