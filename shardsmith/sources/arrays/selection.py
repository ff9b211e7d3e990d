"""Decides which variables of a file make features, and along which axis examples lie."""

from collections.abc import Iterable, Mapping, Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import UnreadableFile, list_some, suggestion
from shardsmith.option_values import parse_variables
from shardsmith.sources.arrays.decoding import has_time_units
from shardsmith.sources.arrays.stored import StoredArray

WHOLE_FILE = "none"  # As `along`, it makes one example of each file.

Arrays = Mapping[str, StoredArray]  # By name.


def named_arrays(variables: Sequence[str], arrays: Arrays) -> dict[str, list[StoredArray]]:
    """Returns the arrays of each feature that `variables` names."""
    chosen = {}
    for feature, spelled in parse_variables(variables).items():
        names = [spelled] if spelled in arrays else spelled.removesuffix("+").split("+")
        chosen[feature] = [_named_array(name.strip().lstrip("/"), arrays) for name in names]
    return chosen


def _named_array(name: str, arrays: Arrays) -> StoredArray:
    if name not in arrays:
        raise UnreadableFile(f"it has no variable {name!r}. {suggestion(name, arrays)}")
    if fault := arrays[name].fault:
        raise UnreadableFile(f"{name!r} {fault}, or leave it out of variables.")
    return arrays[name]


def data_arrays(arrays: Arrays) -> list[StoredArray]:
    """Returns the variables that do more than label an axis, or the edges of its steps."""
    edges = {str(array.attributes.get("bounds")) for array in arrays.values()}
    data = [each for each in arrays.values() if not each.is_coordinate and each.name not in edges]
    if not data:
        raise UnreadableFile("it holds no arrays of data. Fill it, or leave it out.")
    return data


def arrays_along(along: str, arrays: Arrays, findings: Findings) -> dict[str, list[StoredArray]]:
    """Returns the features of a file for which `variables` is not set."""
    chosen: list[StoredArray] = []
    others: list[StoredArray] = []
    for array in data_arrays(arrays):
        is_chosen = along == WHOLE_FILE or axis_of(array, along) is not None
        if is_chosen:
            chosen.append(array)
        else:
            others.append(array)
    for array in [*chosen, *others]:
        if array.fault and (array in chosen or array.dtype.hasobject):
            raise UnreadableFile(f"{array.name!r} {array.fault}, or set variables to the others.")
    # NetCDF has single values that only carry attributes, such as a map's projection.
    has_named_axes = any(array.has_named_axes for array in chosen)
    if lost := [array.name for array in others if array.shape or not has_named_axes]:
        findings.warn(
            f"Left out the variables that lack the axis {along!r}: {list_some(lost)}. "
            "Set variables to choose. Those without the axis are repeated in every example."
        )
    return {array.name: [array] for array in chosen}


def axis_of(array: StoredArray, along: str) -> int | None:
    """Returns the place in an array of the axis that is given by name or number, if it has it."""
    if along in array.axes:
        return array.axes.index(along)
    if along.removeprefix("-").isdecimal() and -len(array.axes) <= int(along) < len(array.axes):
        return int(along) % len(array.axes)
    return None


def settle_axis(along: str | None, wanted: Sequence[StoredArray], arrays: Arrays) -> str:
    """Returns the axis whose steps are examples, by its name if it has one."""
    if along == WHOLE_FILE:
        return along
    if along is None:
        return _certain_axis(wanted, arrays)
    places = [(array, axis_of(array, along)) for array in wanted]
    names = {array.axes[axis] for array, axis in places if axis is not None}
    if not names:
        raise UnreadableFile(f"no variable has the axis {along!r}. {_ask_for_axis(wanted)}")
    if along in names or all(name.isdecimal() for name in names):
        return along
    if len(names) > 1:
        raise UnreadableFile(
            f"axis {along} is not the same one in every variable. {_ask_for_axis(wanted)}"
        )
    return names.pop()


def _certain_axis(wanted: Sequence[StoredArray], arrays: Arrays) -> str:
    axes = {axis for array in wanted for axis in array.axes if not axis.isdecimal()}
    clocks = {
        each.axes[0] for each in arrays.values() if each.is_coordinate and has_time_units(each)
    }
    times = {axis for axis in axes if axis in clocks or axis.lower() == "time"}
    unlimited = {axis for array in wanted for axis in array.unlimited_axes} & axes
    if len(times or unlimited) == 1:
        return min(times or unlimited)
    # As in inputs and their labels. Grids alone may as well be the parts of one example.
    shapes = [array.shape for array in wanted if array.shape]
    if not axes and len({shape[0] for shape in shapes}) == 1 and min(map(len, shapes)) == 1:
        return "0"
    raise UnreadableFile(f"it does not say which axis counts examples. {_ask_for_axis(wanted)}")


def _ask_for_axis(arrays: Iterable[StoredArray]) -> str:
    return (
        f"It has {describe_arrays(arrays)}. Set along to an axis's name or number, "
        f"or to {WHOLE_FILE} for one example from each file."
    )


def describe_arrays(arrays: Iterable[StoredArray]) -> str:
    """Lists arrays with their axes, as in 'tas[time=12,y=33]'."""
    described = []
    for array in arrays:
        sizes = zip(array.axes, array.shape, strict=True)
        axes = [str(size) if axis.isdecimal() else f"{axis}={size}" for axis, size in sizes]
        described.append(f"{array.name}[{','.join(axes)}]")
    return list_some(described, width=100)
