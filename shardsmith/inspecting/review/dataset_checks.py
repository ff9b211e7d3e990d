"""Finds the suspects that only show when examples are compared."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from shardsmith.errors import counted, list_some
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.object_checks import TINY_SIDE
from shardsmith.inspecting.review.suspects import Suspect, Suspicion, View

_LEAST_BOXES_FOR_A_NORM = 20
_ODD_SPREADS = 3  # How many interquartile ranges beyond a quartile an odd size lies, in logs.
_LEAST_ODD_FACTOR = 2

_IGNORED_ID = 255  # By custom, it marks the pixels that have no class.
_LEAST_MASKS_FOR_RARITY = 5
_RARE_SHARE_OF_MASKS = 0.02
_SPECK_PIXELS = 16
_SMALL_SHARE_OF_PIXELS = 0.01
_THIN_INNER_SHARE = 0.2


class _ValueUse(NamedTuple):
    """Sums up one value over all masks."""

    value: int
    masks: int
    pixels: int
    inner_pixels: int


def size_quantiles(
    database: LabelDatabase, feature: str, class_id: int, *shares: float
) -> list[float]:
    """Returns the sizes below which these shares of a class's boxes lie, if it has any."""
    boxes = "FROM marks WHERE feature = ? AND class_id = ? AND size > 0"
    (count,) = database.query(f"SELECT count(*) {boxes}", feature, class_id).fetchone()
    query = f"SELECT size {boxes} ORDER BY size LIMIT 1 OFFSET ?"
    offsets = [round(share * (count - 1)) for share in shares] if count else []
    return [database.query(query, feature, class_id, offset).fetchone()[0] for offset in offsets]


def boxes_of_odd_size(database: LabelDatabase, feature: str) -> Iterator[Suspect]:
    """Yields the boxes that are far larger or smaller than the rest of their class."""
    common = database.query(
        "SELECT class_id FROM marks WHERE feature = ? AND size > 0 "
        "GROUP BY class_id HAVING count(*) >= ?",
        feature,
        _LEAST_BOXES_FOR_A_NORM,
    )
    for (class_id,) in common:
        low, median, high = size_quantiles(database, feature, class_id, 0.25, 0.5, 0.75)
        factor = max((high / low) ** _ODD_SPREADS, _LEAST_ODD_FACTOR)
        odd = database.query(
            "SELECT example, focus, size FROM marks WHERE feature = ? AND class_id = ? "
            "AND size >= ? AND size NOT BETWEEN ? AND ?",
            feature,
            class_id,
            TINY_SIDE,
            low / factor,
            high * factor,
        )
        name = database.scheme.class_name(feature, class_id)
        for example, row, size in odd:
            reason = f"{name} is {size:,.0f} pixels across, where {median:,.0f} is usual"
            weight = abs(math.log(size / median))
            yield Suspect(Suspicion.ODD_SIZE, reason, (View(example, feature, (row,)),), weight)


def stray_values(database: LabelDatabase, feature: str, mask_count: int) -> set[int]:
    """Returns the values of a mask that seem to be no class."""
    rows = database.query(
        "SELECT class_id, count(*), sum(size), sum(inner_pixels) FROM marks WHERE feature = ? "
        "GROUP BY class_id ORDER BY class_id",
        feature,
    )
    uses = list(map(_ValueUse._make, rows))
    small_area = _SMALL_SHARE_OF_PIXELS * sum(use.pixels for use in uses)
    names = database.scheme.names_of(feature)

    def is_stray(use: _ValueUse) -> bool:
        is_rare = mask_count >= _LEAST_MASKS_FOR_RARITY and (
            use.masks <= max(1, _RARE_SHARE_OF_MASKS * mask_count)
        )
        if names:
            return use.value >= len(names) and (use.value != _IGNORED_ID or is_rare)
        if is_rare and use.value >= len(uses):  # A rare class would continue the run of ids.
            return True
        is_speck = use.pixels <= _SPECK_PIXELS * use.masks
        # Smooth resizing and JPEG leave thin lines of the values between two classes.
        is_thin = use.inner_pixels < _THIN_INNER_SHARE * use.pixels
        is_blend = is_thin and uses[0].value < use.value < uses[-1].value
        return use.pixels < small_area and (is_speck or is_blend)

    return {use.value for use in uses if is_stray(use)}


def masks_with_values(database: LabelDatabase, feature: str, strays: set[int]) -> Iterator[Suspect]:
    """Yields each mask that has any of the stray values."""
    rows = database.query(
        "SELECT example, class_id, size FROM marks WHERE feature = ? "
        f"AND class_id IN ({', '.join(map(str, strays))}) ORDER BY example, class_id",
        feature,
    )
    for example, marks in itertools.groupby(rows, key=lambda row: row[0]):
        _, values, sizes = zip(*marks, strict=True)
        reason = f"{feature} has {counted(sum(sizes), 'pixel')} of {list_some(values)}"
        yield Suspect(Suspicion.STRAY_VALUE, reason, (View(example, feature, values),), sum(sizes))
