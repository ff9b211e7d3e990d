"""Opens the array files of pairs, each as the one feature that its pattern names."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.errors import DataError, Problem, UnreadableFile, list_some, suggestion
from shardsmith.layouts.media_columns import size_of
from shardsmith.option_values import parse_variables
from shardsmith.options import Options
from shardsmith.sources.arrays.comparing import warn_of_other_meanings
from shardsmith.sources.arrays.doubts import doubts_at_ends
from shardsmith.sources.arrays.fields import ArrayField, Variable
from shardsmith.sources.arrays.selection import WHOLE_FILE
from shardsmith.sources.arrays.series import Series, open_series
from shardsmith.sources.listing import SourceFile


class ArrayFile(NamedTuple):
    """An opened file of arrays.

    Attributes:
        file: Where it lies.
        series: Its steps. A file that lacks their axis has one, which serves every example.
        scalars: The coordinate, and each feature that has one value for a step.
    """

    file: SourceFile
    series: Series
    scalars: dict[str, np.ndarray]

    @property
    def has_steps(self) -> bool:
        return self.series.along != WHOLE_FILE

    @property
    def labels(self) -> np.ndarray:
        """The coordinate of each step."""
        return self.scalars[self.series.coordinate]

    @property
    def fields(self) -> dict[str, ArrayField]:
        """The source of each feature but the coordinate."""
        return {
            name: at for name, at in self.series.fields.items() if name != self.series.coordinate
        }


def variables_by_feature(names: Collection[str], options: Options) -> dict[str, list[str] | None]:
    """Returns `variables` for each feature. Those given no name are the channels of the rest."""
    spellings = parse_variables(options.variables or ())
    shared = [spelled for name, spelled in spellings.items() if name not in names]
    for name, spelled in spellings.items():
        if name not in names and (name != spelled or spellings.keys() >= set(names)):
            raise DataError(
                f"variables names {name!r}, which is none of the array files in pairs. Write "
                f"each as in {next(iter(names))}=A+B. {suggestion(name, names)}"
            )
    channels = {name: spellings.get(name) or "+".join(shared) for name in names}
    return {name: [f"{name}={spelled}"] if spelled else None for name, spelled in channels.items()}


def open_files(
    files: Iterable[SourceFile],
    name: str | None,
    variables: Sequence[str] | None,
    options: Options,
    workspace: Workspace,
) -> dict[str, ArrayFile]:
    """Opens the files of one pattern, and returns them by location.

    Args:
        files: The files.
        name: The feature that they give, or None if each variable is a feature.
        variables: What to read of them.
        options: The build's options.
        workspace: What runs the tasks.
    """
    open_file = partial(_open, name, variables, options.along, options.nodata)
    tasks = [
        Task(
            partial(open_file, file, workspace.new_path("source")),
            size_of(file, workspace),
        )
        for file in dict.fromkeys(files)
    ]
    opened = run_bundled(workspace.run, f"Opening {name or 'arrays'}", tasks)
    for each in opened:
        _refuse_other_variables(opened[0], each)
        for feature in each.fields:
            warn_of_other_meanings(feature, opened[0].series, each.series, workspace)
        for note in each.series.notes:
            workspace.findings.note(note)
        for warning in each.series.warnings:
            workspace.findings.warn(warning)
    return {each.file.location: each for each in opened}


def _open(
    name: str | None,
    variables: Sequence[str] | None,
    along: str | None,
    nodata: float | None,
    file: SourceFile,
    scratch: Path,
) -> ArrayFile:
    series = _open_steps_or_map(file.location, variables, along, scratch)
    if name is not None and variables is None:
        series = _as_one_feature(series, name)
    scalars = [series.coordinate, *(key for key, field in series.fields.items() if not field.shape)]
    values = {key: series.read(key, 0, series.length) for key in scalars}
    if values[series.coordinate].ndim > 1:
        reason = f"its coordinate {series.coordinate!r} has several values for a step. Rename it."
        raise DataError(Problem(file.name, reason))
    warnings = [*series.warnings, *doubts_at_ends(series, nodata)]
    return ArrayFile(file, dataclasses.replace(series, warnings=warnings), values)


def _open_steps_or_map(
    location: str, variables: Sequence[str] | None, along: str | None, scratch: Path
) -> Series:
    """Opens a file as steps. One that has only maps, such as depths, is opened whole."""
    try:
        return open_series(location, variables, along, scratch)
    except DataError as error:
        try:
            whole = open_series(location, variables, WHOLE_FILE, scratch)
        except DataError:
            raise error from None
        maps = {
            name: field
            for name, field in whole.fields.items()
            if variables or field.shape  # A single value only carries the map's projection.
        }
        ranks = {len(each.shape) for field in maps.values() for each in field.variables}
        if ranks != {2}:
            raise
        note = f"{list_some(maps)} has no steps, so each of its files is one grid."
        return dataclasses.replace(whole, fields=maps, notes=[*whole.notes, note])


def _as_one_feature(series: Series, name: str) -> Series:
    """Names a file's one variable after the feature, or stacks several in the order of names."""
    fields = dict(series.fields)
    parts = {key: fields.pop(key) for key in sorted(series.fields) if key != series.coordinate}
    field, *others = parts.values()
    if not others:
        return dataclasses.replace(series, fields=fields | {name: field})
    try:
        arrays = [part.variables[0].array for part in parts.values()]
        field = ArrayField.of(arrays, series.along, is_stacked=True)
    except UnreadableFile:
        reason = (
            f"{list_some(parts)} cannot all be channels of {name!r}. Set variables to those that "
            f"are, as in {name}={min(parts)}."
        )
        raise DataError(Problem(series.file, reason)) from None
    note = f"The channels of {name!r} are {', '.join(parts)}. Set variables to choose."
    return dataclasses.replace(series, fields=fields | {name: field}, notes=[*series.notes, note])


def _refuse_other_variables(first: ArrayFile, other: ArrayFile) -> None:
    ours, theirs = (
        sorted(f"{each.array.name}[{','.join(each.axes)}]" for each in _variables(file))
        for file in (first, other)
    )
    if ours != theirs or first.series.along != other.series.along:
        raise DataError(
            f"{first.file.name} has {list_some(ours)} along {first.series.along}, and "
            f"{other.file.name} has {list_some(theirs)} along {other.series.along}. Set variables "
            "to what all these files have, or give each kind of file its own pattern in pairs."
        )


def _variables(file: ArrayFile) -> list[Variable]:
    return [variable for field in file.fields.values() for variable in field.variables]
