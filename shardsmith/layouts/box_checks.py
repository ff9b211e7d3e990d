"""Checks boxes, from tables and annotations alike, and gives them TFDS's form."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.core.tuning import tuning
from shardsmith.errors import counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.options import Options
from shardsmith.sources.media.image_files.opening import MIRRORED, SIDEWAYS, UPRIGHT, UPSIDE_DOWN

# Rounding may put a point outside by half a pixel, which must be a small part of the image.
_ROUNDING_PIXELS = 0.5
_MOST_ROUNDING = 0.01
_ROUNDING_OF_FRACTIONS = 0.001  # They may have as few as three decimals.


class Canvases(NamedTuple):
    """Describes the pictures that some coordinates were drawn on, with a row for each.

    Attributes:
        sizes: Their heights and widths.
        orientations: The EXIF orientation that turns each into the stored image.
    """

    sizes: np.ndarray
    orientations: np.ndarray

    @classmethod
    def of(cls, examples: FileExamples, options: Options) -> Self:
        """Returns the canvas of each example, which is that of its first medium."""
        column = next(iter(examples.media_columns.values()))
        sizes = column.heights_and_widths()
        if options.exif_frame != "stored":
            return cls(sizes, np.full(len(sizes), UPRIGHT))
        orientations = column.orientations()
        is_sideways = np.isin(orientations, SIDEWAYS)[:, None]
        return cls(np.where(is_sideways, sizes[:, ::-1], sizes), orientations)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Returns the canvases at some positions, or where a mask is true."""
        return type(self)(self.sizes[rows], self.orientations[rows])

    def stripes(self, row_bytes: int) -> list[slice]:
        """Cuts the rows into one or more stripes, since a check makes many copies of its own."""
        height = max(1, tuning.stripe_bytes // row_bytes)
        return [slice(top, top + height) for top in range(0, max(1, len(self.sizes)), height)]

    def fractions(self, points: np.ndarray, in_pixels: bool) -> np.ndarray:
        """Turns [canvas, point, (x, y)] into y and x as fractions, and forgives rounding."""
        sizes = self.sizes[:, None]
        slack = np.minimum(_ROUNDING_PIXELS / sizes, _MOST_ROUNDING)
        points = points[..., ::-1]
        if in_pixels:
            points = points / sizes
        else:
            slack = np.maximum(slack, _ROUNDING_OF_FRACTIONS)
        inside = points.clip(0, 1)
        return np.where(abs(points - inside) <= slack, inside, points)

    def upright(self, points: np.ndarray) -> np.ndarray:
        """Moves [canvas, point, (y, x)], in fractions, to where EXIF turns them."""
        orientations = self.orientations[:, None, None]
        points = np.where(np.isin(orientations, SIDEWAYS), points[..., ::-1], points)
        axes = [np.isin(orientations, UPSIDE_DOWN), np.isin(orientations, MIRRORED)]
        return np.where(np.concatenate(axes, axis=2), 1 - points, points)


class BoxFault(NamedTuple):
    """Says what is wrong with some boxes.

    Attributes:
        is_at_fault: Whether each box has this fault.
        side: 0 to 3, for left, top, right and bottom.
        reason: What is wrong, with `{}` for the value of that side.
    """

    is_at_fault: np.ndarray
    side: int
    reason: str


class CheckedBoxes(NamedTuple):
    """Holds boxes as they are stored, and what was found in checking them.

    Attributes:
        boxes: The ymin, xmin, ymax and xmax of each in the upright image, from 0 to 1.
        faults: The first fault of each bad box. Its image must be left out.
        is_clipped: Whether `outside_boxes` cut a box.
        is_dropped: Whether `outside_boxes` leaves a box out.
    """

    boxes: np.ndarray
    faults: list[BoxFault]
    is_clipped: np.ndarray
    is_dropped: np.ndarray


def check_boxes(
    corners: np.ndarray, in_pixels: bool, canvases: Canvases, options: Options
) -> CheckedBoxes:
    """Checks rows of left, top, right and bottom against the canvas of each."""
    parts = [
        _check_stripe(corners[rows], in_pixels, canvases.take(rows), options)
        for rows in canvases.stripes(corners.itemsize * 4)
    ]
    boxes, faults, is_clipped, is_dropped = zip(*parts, strict=True)
    joined_faults = [
        alike[0]._replace(is_at_fault=np.concatenate([each.is_at_fault for each in alike]))
        for alike in zip(*faults, strict=True)
    ]
    return CheckedBoxes(
        np.concatenate(boxes), joined_faults, np.concatenate(is_clipped), np.concatenate(is_dropped)
    )


def _check_stripe(
    corners: np.ndarray, in_pixels: bool, canvases: Canvases, options: Options
) -> CheckedBoxes:
    points = canvases.fractions(corners.reshape(-1, 2, 2), in_pixels)
    faults = []
    is_bad = np.zeros(len(points), bool)
    for fault in _faults(points[..., ::-1].reshape(-1, 4), options):
        faults.append(fault._replace(is_at_fault=fault.is_at_fault & ~is_bad))
        is_bad |= fault.is_at_fault

    inside = points.clip(0, 1)
    is_outside = (inside != points).any(axis=(1, 2)) & ~is_bad
    is_dropped = is_outside
    if options.outside_boxes == "clip":
        is_dropped = is_outside & (inside[:, 0] == inside[:, 1]).any(axis=1)
    boxes = np.sort(canvases.upright(inside), axis=1).reshape(-1, 4).astype(np.float32)
    return CheckedBoxes(boxes, faults, is_outside & ~is_dropped, is_dropped)


def _faults(sides: np.ndarray, options: Options) -> Iterator[BoxFault]:
    for side in range(4):
        yield BoxFault(~np.isfinite(sides[:, side]), side, "a corner of the box is missing.")
    if options.outside_boxes == "error":
        reason = "{} is outside the image. Mend the box, or set outside_boxes to clip or drop."
        for side in (1, 0, 3, 2):
            yield BoxFault((sides[:, side] < 0) | (sides[:, side] > 1), side, reason)
    for side in (1, 0):
        reason = "{} is past the opposite corner. Mend the box."
        yield BoxFault(sides[:, side] > sides[:, side + 2], side, reason)


def warn_of_changed_boxes(
    checked: CheckedBoxes,
    owners: np.ndarray,
    examples: FileExamples,
    options: Options,
    findings: Findings,
) -> None:
    """Warns of the boxes that were cut or dropped, or that EXIF may have left behind.

    Args:
        checked: The boxes.
        owners: The example that each belongs to.
        examples: The examples, less those with bad boxes.
        options: The build's options.
        findings: Where the warnings go.
    """
    is_kept = examples.is_kept[owners]
    for verb, is_changed in (("Clipped", checked.is_clipped), ("Dropped", checked.is_dropped)):
        if len(changed := owners[is_changed & is_kept]):
            boxes = "1 box" if len(changed) == 1 else f"{len(changed):,} boxes"
            findings.warn(
                f"{verb} {boxes} that lay partly or wholly outside {some_images(examples, changed)}"
                ". If that is more than you expect, check the boxes' units and format."
            )
    if options.exif_frame is None:
        orientations = next(iter(examples.media_columns.values())).orientations()
        if len(turned := owners[is_kept & (orientations[owners] != UPRIGHT)]):
            findings.warn(
                f"EXIF turns {some_images(examples, turned)}. Their boxes were taken to be drawn "
                "on the upright picture. Set exif_frame to upright if so, or to stored if they "
                "were drawn on the pixels as the file stores them."
            )


def some_images(examples: FileExamples, indices: np.ndarray) -> str:
    """Counts the distinct examples at some positions, and names a few."""
    distinct = np.unique(indices)
    names = list_some((examples.files[index].name for index in distinct[:4]), 3, width=200)
    return f"{counted(len(distinct), 'image')}: {names}"
