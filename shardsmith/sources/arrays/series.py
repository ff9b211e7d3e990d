"""Opens a file of arrays as a series of steps, which tasks can read a few at a time."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from shardsmith.core.findings import Findings
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind, UnreadableFile, bad_file
from shardsmith.option_values import parse_variables
from shardsmith.sources.archives import shown_name
from shardsmith.sources.arrays import selection
from shardsmith.sources.arrays.decoding import has_time_units
from shardsmith.sources.arrays.fields import ArrayField, Variable
from shardsmith.sources.arrays.files import list_arrays
from shardsmith.sources.arrays.selection import WHOLE_FILE, Arrays
from shardsmith.sources.arrays.stored import DamagedFile
from shardsmith.sources.media.size_limit import MAX_BYTES

STEP = "step"  # The coordinate of an axis that has none in the file. It counts from 0.


class SkippableDamage(DataError):
    """Names a file of arrays that is cut short or damaged, and that `bad_rows` may skip."""


@dataclasses.dataclass(frozen=True)
class Series:
    """The chosen variables of a file, as steps of one axis.

    Attributes:
        file: What messages call the file.
        along: The axis's name, or else its number.
        length: How many steps it has.
        coordinate: The name of the values that label the steps. It is in `fields` too, unless
            those are only counted.
        fields: The source of each feature.
        piece_steps: How many steps to read at once.
        notes: Sentences about what was decided.
        warnings: Sentences about what is lost.
        ends: The first and the last coordinate of each other axis that has numbers.
    """

    file: str
    along: str
    length: int
    coordinate: str
    fields: Mapping[str, ArrayField]
    piece_steps: int
    notes: Sequence[str]
    warnings: Sequence[str]
    ends: Mapping[str, tuple[float, float]]

    def read(self, name: str, start: int, stop: int) -> np.ndarray:
        """Returns some steps of a field, or of the coordinate."""
        if name not in self.fields and name == self.coordinate:
            return np.arange(start, stop)
        with _naming_file(self.file):
            return self.fields[name].read(start, stop)


def open_series(
    location: str, variables: Sequence[str] | None, along: str | None, scratch: Path
) -> Series:
    """Opens a file as the options `variables` and `along` say.

    Whatever must be unpacked first goes to paths that begin with `scratch`.

    Raises:
        DataError: If the file cannot be read so.
    """
    return series_of(location, arrays_in(location, scratch), variables, along, scratch)


def arrays_in(location: str, scratch: Path) -> Arrays:
    """Returns the variables of a file by name. If it is gzipped, it is unpacked to `scratch`."""
    with _naming_file(shown_name(location)):
        return {array.name: array for array in list_arrays(location, scratch)}


def series_of(
    location: str, arrays: Arrays, variables: Sequence[str] | None, along: str | None, scratch: Path
) -> Series:
    """Returns some of a file's arrays as a series, as `variables` and `along` say."""
    file, findings = shown_name(location), Findings()
    with _naming_file(file):
        axis, fields = _choose_fields(arrays, variables, along, findings)
        length = _count_steps(axis, fields)
        coordinate, fields = _with_coordinate(axis, fields, arrays, length)
        ends = _ends_of_axes(fields, arrays)
        piece_steps = _steps_to_read_at_once(fields)
        fields = _prepared(fields, piece_steps, scratch)
    if along is None:
        findings.note(f"Read the arrays along axis {axis!r}. For another axis, set along.")
    for variable in _variables_of(fields):
        _report(variable, findings)
    return Series(
        file, axis, length, coordinate, fields, piece_steps, findings.notes, findings.warnings, ends
    )


@contextlib.contextmanager
def _naming_file(file: str) -> Iterator[None]:
    """Turns an `UnreadableFile` into an error that names the file."""
    try:
        yield
    except DamagedFile as fault:
        raise SkippableDamage(Problem(file, str(fault), kind=ProblemKind.BAD_FILE)) from None
    except UnreadableFile as fault:
        raise bad_file(file, str(fault)) from None


def _variables_of(fields: Mapping[str, ArrayField]) -> list[Variable]:
    return [variable for field in fields.values() for variable in field.variables]


def _choose_fields(
    arrays: Arrays, variables: Sequence[str] | None, along: str | None, findings: Findings
) -> tuple[str, dict[str, ArrayField]]:
    """Returns the axis of the steps, and the fields by the names of their features."""
    if variables:
        chosen = selection.named_arrays(variables, arrays)
        axis = selection.settle_axis(along, list(itertools.chain(*chosen.values())), arrays)
    else:
        axis = selection.settle_axis(along, selection.data_arrays(arrays), arrays)
        chosen = selection.arrays_along(axis, arrays, findings)
    spellings = parse_variables(variables or ())
    fields = {}
    for name, parts in chosen.items():
        spelled = spellings.get(name, name)
        feature = name.strip("/").replace("/", "_")  # To TFDS, a slash means a nested feature.
        if name == spelled and "+" in name and name not in arrays:
            raise UnreadableFile(f"the channels {name} need a name, as in input={name}.")
        if feature in fields:
            raise UnreadableFile(
                f"two features would be named {feature!r}. Rename one in variables, as in "
                f"other={spelled}."
            )
        fields[feature] = ArrayField.of(parts, axis, "+" in spelled and spelled not in arrays)
    return axis, fields


def _count_steps(along: str, fields: Mapping[str, ArrayField]) -> int:
    variables = _variables_of(fields)
    lengths = {each.array.shape[each.axis] for each in variables if each.axis is not None}
    if len(lengths) > 1:
        raise UnreadableFile(
            f"its variables differ in the length of axis {along!r}: "
            f"{selection.describe_arrays(each.array for each in variables)}. "
            "Set variables to those that belong together."
        )
    return lengths.pop() if lengths else 1


def _with_coordinate(
    along: str, fields: dict[str, ArrayField], arrays: Arrays, length: int
) -> tuple[str, dict[str, ArrayField]]:
    """Adds the variable that labels the steps: the one in the nearest group that has one."""
    first = _variables_of(fields)[0].array.name
    labels = [
        array
        for array in arrays.values()
        if array.is_coordinate and not array.fault and array.axes[0] == along
        if array.shape[0] == length and first.startswith(array.name.removesuffix(along))
    ]
    if along == WHOLE_FILE or not labels:
        return STEP, fields
    nearest = max(labels, key=lambda array: len(array.name))
    if along in fields and fields[along].variables[0].array is not nearest:
        raise UnreadableFile(f"{along!r} is the coordinate's name. Choose another in variables.")
    return along, {along: ArrayField.of([nearest], along, is_stacked=False)} | fields


def _ends_of_axes(
    fields: Mapping[str, ArrayField], arrays: Arrays
) -> dict[str, tuple[float, float]]:
    axes = {axis for variable in _variables_of(fields) for axis in variable.axes}
    ends = {}
    for axis in axes & arrays.keys():
        array = arrays[axis]
        if array.axes == (axis,) and array.shape[0] > 1 and not array.fault:
            values = Variable.of(array, axis).read(0, array.shape[0])
            if values.dtype.kind in "iuf":
                ends[axis] = float(values[0]), float(values[-1])
    return ends


def _steps_to_read_at_once(fields: Mapping[str, ArrayField]) -> int:
    """Returns a whole number of the file's chunks, unless even one would take too much memory."""
    step_bytes = sum(field.step_bytes for field in fields.values())
    if step_bytes > MAX_BYTES:
        raise UnreadableFile(
            f"one example would take {step_bytes:,} bytes, and the limit is 2 GB. "
            "Set along to another axis, or variables to fewer."
        )
    largest = max(fields.values(), key=lambda field: field.step_bytes)
    chunk = max(
        1 if variable.axis is None else variable.array.chunk_steps(variable.axis)
        for variable in largest.variables
    )
    if chunk * step_bytes > tuning.array_chunk_bytes:
        chunk = 1
    return chunk * max(1, tuning.piece_bytes // (chunk * step_bytes))


def _prepared(fields: Mapping[str, ArrayField], steps: int, scratch: Path) -> dict[str, ArrayField]:
    unused_paths = (scratch.with_name(f"{scratch.name}-{number}") for number in itertools.count())

    def prepare(variable: Variable) -> Variable:
        array = variable.array.prepared(variable.axis, steps, next(unused_paths))
        return dataclasses.replace(variable, array=array)

    return {
        name: dataclasses.replace(field, variables=tuple(map(prepare, field.variables)))
        for name, field in fields.items()
    }


def _report(variable: Variable, findings: Findings) -> None:
    """Tells where a variable's values are not what the file's description leads one to expect."""
    array = variable.array
    if list(variable.order) != sorted(variable.order):
        findings.note(f"The axes of {array.name!r} are stored as {', '.join(variable.axes)}.")
    if has_time_units(array) and not variable.decoder.clock:
        findings.note(
            f"{array.name!r} stays a number of {array.attributes['units']!r}, "
            "since its calendar gives no dates for that unit."
        )
