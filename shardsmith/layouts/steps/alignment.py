"""Checks that paired grids show the same ground, the same way up."""

import itertools
from collections.abc import Mapping, Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError
from shardsmith.layouts.examples import MediaColumn
from shardsmith.layouts.steps.opening import ArrayFile
from shardsmith.sources.media.grid import GridMedia

_SYNONYMS = {"latitude": "lat", "longitude": "lon"}
_NORTHWARD = ("lat", "y", "rlat")
_NORTH_UP_SUFFIXES = (".tif", ".tiff", ".asc", ".grd")


def check_ground(files: Sequence[ArrayFile], findings: Findings) -> None:
    """Compares the axes that the array files of an example share."""
    for one, other in itertools.combinations(files, 2):
        ours, theirs = _map_axes(one), _map_axes(other)
        names = f"{one.file.name} and {other.file.name}"
        if list(ours) != list(theirs) and set(ours) == set(theirs):
            raise DataError(
                f"{names} have their axes in another order: {', '.join(ours)} against "
                f"{', '.join(theirs)}. Save them in one order, as with xarray's transpose."
            )
        for axis in [axis for axis in ours if axis in theirs]:
            (ends, cells), (other_ends, other_cells) = ours[axis], theirs[axis]
            if ends is None or other_ends is None:
                continue
            spans = "{:g} to {:g} against {:g} to {:g}".format(*ends, *other_ends)
            lengths = ends[1] - ends[0], other_ends[1] - other_ends[0]
            if lengths[0] * lengths[1] < 0:
                raise DataError(
                    f"In {names}, {axis} runs in opposite directions: {spans}. Save them the same "
                    "way round, as with xarray's sortby."
                )
            cell = max(abs(lengths[0]) / (cells - 1), abs(lengths[1]) / (other_cells - 1))
            if max(abs(a - b) for a, b in zip(ends, other_ends, strict=True)) >= 0.99 * cell:
                findings.warn(
                    f"The paired files cover different ground: {axis} goes from {spans}. No grid "
                    "is cropped or shifted, so cut them to one area if their cells must align."
                )


def warn_of_maps_upside_down(
    file: ArrayFile, others: Mapping[str, MediaColumn], findings: Findings
) -> None:
    """Warns if an array begins in the south, and its partner's format in the north."""
    axis, (ends, _) = next(iter(_map_axes(file).items()), ("", (None, 0)))
    if axis not in _NORTHWARD or ends is None or ends[0] > ends[1]:
        return
    for name, column in others.items():
        if column.files[0].suffix in _NORTH_UP_SUFFIXES:
            findings.warn(
                f"The first row of {file.file.name} is its southernmost, and in files such as "
                f"those of {name!r} it is usually the northernmost. No grid is flipped, so if "
                f"they differ, save the arrays with {axis} descending."
            )


def refuse_stacks_of_steps(file: ArrayFile, others: Mapping[str, MediaColumn]) -> None:
    """Asks about a grid that every step would get whole, and that seems to have steps itself."""
    for name, column in others.items():
        shape: Sequence[int] = next((facts.shape for facts in column.facts if facts), ())
        is_open = isinstance(column.media, GridMedia) and not column.media.shape
        if is_open and len(shape) > 2 and shape[0] == file.series.length:
            raise DataError(
                f"{column.files[0].name} has {shape[0]} entries, as {file.file.name} has steps. To "
                "pair them one by one, save it with np.savez and set along to 0. To give all of "
                f"it to each step, set features to {name}=float32[{','.join(map(str, shape))}]."
            )


def _map_axes(file: ArrayFile) -> dict[str, tuple[tuple[float, float] | None, int]]:
    """Returns the first and last coordinate, and the length, of the two axes of a file's grid."""
    grids = [field.variables[0] for field in file.fields.values() if len(field.shape) > 1]
    if not grids or not grids[0].array.has_named_axes:
        return {}
    return {
        _SYNONYMS.get(axis.lower(), axis.lower()): (file.series.ends.get(axis), cells)
        for axis, cells in zip(grids[0].axes[:2], grids[0].shape, strict=False)
    }
