"""Finds the outlines that cannot be drawn, before any of them reaches the C code that draws."""

import enum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.layouts.annotated.masks.run_lengths import Runs, plain_runs, unpacked_runs

FEWEST_NUMBERS = 6  # A polygon of under three points encloses nothing.
_LONGEST_OUTLINE = 5_000_000  # In pixels. Tracing one takes 80 bytes for each.
_SHAPES_AT_ONCE = 2048


class Verdict(enum.IntEnum):
    """Lists what checking an outline can find."""

    SOUND = 0
    ABSENT = enum.auto()
    NOT_POINTS = enum.auto()
    FAR_OUTSIDE = enum.auto()
    TOO_LONG = enum.auto()
    GARBLED_RUNS = enum.auto()
    OTHER_SIZE = enum.auto()


REASONS = {
    Verdict.NOT_POINTS: "its polygon is not pairs of numbers.",
    Verdict.FAR_OUTSIDE: "its polygon has a point that lies far outside the image.",
    Verdict.TOO_LONG: f"its outline is longer than the limit of {_LONGEST_OUTLINE:,} pixels.",
    Verdict.GARBLED_RUNS: "its mask's counts are not run lengths.",
    Verdict.OTHER_SIZE: "its mask's run lengths do not add up to the pixels of the image.",
}


class Polygons(NamedTuple):
    """Holds the polygons of several objects.

    Attributes:
        of_objects: Where each object's polygons start.
        offsets: Where each polygon's numbers start.
        numbers: The x and y of each point in turn, in pixels.
    """

    of_objects: np.ndarray
    offsets: np.ndarray
    numbers: np.ndarray


def polygons_in_pixels(lists: pa.Array, sizes: np.ndarray, in_pixels: bool) -> Polygons:
    """Opens each object's list of polygons, given the height and width of its image."""
    of_objects, polygons = arrays.unnest(lists)
    offsets, values = arrays.unnest(polygons)
    numbers = arrays.to_numpy(values)
    if not in_pixels:
        owners = _owners(offsets[of_objects])
        numbers = numbers * sizes[owners, 1 - arrays.positions_in_runs(np.diff(offsets)) % 2]
    return Polygons(of_objects, offsets, numbers)


def check_shapes(shapes: pa.ChunkedArray, sizes: np.ndarray, in_pixels: bool) -> np.ndarray:
    """Returns a `Verdict` for each outline, given the height and width of its image."""
    verdicts = np.full(len(shapes), Verdict.ABSENT, np.uint8)
    for start in range(0, len(shapes), _SHAPES_AT_ONCE):
        rows = slice(start, start + _SHAPES_AT_ONCE)
        fields = arrays.fields_of(arrays.single_array(shapes[rows]))
        _judge_runs(verdicts[rows], plain_runs(fields["run_lengths"]), sizes[rows])
        _judge_runs(verdicts[rows], unpacked_runs(fields["packed_run_lengths"]), sizes[rows])
        with np.errstate(over="ignore", invalid="ignore"):
            polygons = polygons_in_pixels(fields["polygons"], sizes[rows], in_pixels)
            _judge_polygons(verdicts[rows], polygons, sizes[rows])
    return verdicts


def _judge_runs(verdicts: np.ndarray, runs: Runs, sizes: np.ndarray) -> None:
    owners = _owners(runs.offsets)
    covered = np.bincount(owners, runs.lengths, len(sizes))  # As floats, they cannot overflow.
    has_runs = np.diff(runs.offsets) > 0
    verdicts[has_runs] = Verdict.SOUND
    verdicts[has_runs & (covered != sizes.prod(axis=1))] = Verdict.OTHER_SIZE
    verdicts[owners[runs.lengths < 0]] = Verdict.GARBLED_RUNS


def _judge_polygons(verdicts: np.ndarray, polygons: Polygons, sizes: np.ndarray) -> None:
    counts = np.diff(polygons.offsets)
    polygon_owners = _owners(polygons.of_objects)
    verdicts[polygon_owners[counts >= FEWEST_NUMBERS]] = Verdict.SOUND

    is_paired = counts % 2 == 0
    points = polygons.numbers[np.repeat(is_paired, counts)].reshape(-1, 2)
    owners = np.repeat(polygon_owners, counts * is_paired // 2)
    steps = np.where(owners[1:] == owners[:-1], np.hypot(*np.diff(points, axis=0).T), 0)
    lengths = np.bincount(owners[1:], steps, len(sizes))
    verdicts[lengths > _LONGEST_OUTLINE] = Verdict.TOO_LONG
    # Tools do let a polygon overhang, and the mask is then cut at the edge.
    reach = sizes.max(axis=1)[owners, None]
    verdicts[owners[((points < -reach) | (points > 2 * reach)).any(axis=1)]] = Verdict.FAR_OUTSIDE
    verdicts[owners[np.isnan(points).any(axis=1)]] = Verdict.NOT_POINTS
    verdicts[polygon_owners[~is_paired]] = Verdict.NOT_POINTS


def _owners(offsets: np.ndarray) -> np.ndarray:
    """Returns the list that each item is in."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
