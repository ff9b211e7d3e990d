"""Checks that several files of arrays continue one another."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.errors import DataError, counted, list_some
from shardsmith.options import Options
from shardsmith.sources.arrays.series import Series

_TO_PAIR = "To join files step by step, set pairs, as in coarse=a.nc,fine=b.nc."


def compare_files(files: Sequence[Series], options: Options, workspace: Workspace) -> None:
    """Refuses files whose features differ in shape, and warns of other signs of a mismatch."""
    first = max(files, key=lambda series: len(series.fields))  # A test set may lack the labels.
    others = [series for series in files if series is not first]
    for other in others:
        if not other.fields.keys() <= first.fields.keys():
            raise DataError(
                f"{first.file} has {list_some(first.fields)}, and {other.file} has "
                f"{list_some(other.fields)}. Files are read one after another, so set variables "
                f"to those that all have. {_TO_PAIR}"
            )
        for name in other.fields:
            if name not in (options.features or {}):
                _refuse_other_shape(name, first, other)
            warn_of_other_meanings(name, first, other, workspace)
        _warn_of_mirrored_axes(first, other, workspace)
    coordinates = [(series, series.fields.get(series.coordinate)) for series in files]
    labelled = [series for series, field in coordinates if field and not field.shape]
    if len(labelled) > 1:
        _warn_of_repeated_steps(labelled, workspace)


def _refuse_other_shape(name: str, first: Series, other: Series) -> None:
    field, shape = first.fields[name], other.fields[name].shape
    if shape == field.shape:
        return
    advice = _TO_PAIR
    if len(shape) == len(field.shape):
        sizes = [str(a) if a == b else "?" for a, b in zip(field.shape, shape, strict=True)]
        advice += f" For any size, set features to {name}={field.dtype}[{','.join(sizes)}]."
    raise DataError(
        f"{name!r} has the shape {list(field.shape)} in {first.file}, and {list(shape)} in "
        f"{other.file}. {advice}"
    )


def warn_of_other_meanings(name: str, first: Series, other: Series, workspace: Workspace) -> None:
    """Warns if two files give a feature in other units, or with its axes in another order."""
    for ours, theirs in zip(
        first.fields[name].variables, other.fields[name].variables, strict=True
    ):
        units = [str(each.array.attributes.get("units", "")) for each in (ours, theirs)]
        if all(units) and units[0] != units[1] and not ours.decoder.clock:
            workspace.findings.warn(
                f"{ours.array.name!r} is in {units[0]!r} in {first.file}, and in {units[1]!r} in "
                "other files. No unit is converted, so save them all in one."
            )
        if ours.axes != theirs.axes and sorted(ours.axes) == sorted(theirs.axes):
            workspace.findings.warn(
                f"{ours.array.name!r} has the axes {list_some(ours.axes)} in {first.file}, and "
                f"{list_some(theirs.axes)} in other files. Save them all in one order."
            )


def _warn_of_mirrored_axes(first: Series, other: Series, workspace: Workspace) -> None:
    for axis in sorted(first.ends.keys() & other.ends.keys()):
        (start, end), (other_start, other_end) = first.ends[axis], other.ends[axis]
        if (start < end) != (other_start < other_end):
            workspace.findings.warn(
                f"{axis!r} runs from {start:g} to {end:g} in {first.file}, and the other way in "
                "other files, whose maps are then mirrored. Sort them all alike along that axis."
            )


def _warn_of_repeated_steps(files: Sequence[Series], workspace: Workspace) -> None:
    tasks = [Task(partial(_distinct_steps, each), each.length, is_io_bound=True) for each in files]
    labels = list(run_bundled(workspace.run, "Comparing", tasks))
    owners = np.repeat(np.arange(len(files)), list(map(len, labels)))
    steps = pd.Series(np.concatenate(labels))
    repeats = np.flatnonzero(steps.duplicated())
    if len(repeats):
        label = steps[repeats[0]]
        one, another = owners[steps == label][:2]
        workspace.findings.warn(
            f"Files repeat {counted(len(repeats), 'step')} of {files[0].along!r}, such as {label} "
            f"in {files[one].file} and {files[another].file}. Each copy is an example. If they "
            "are the same data, set files to leave one out."
        )


def _distinct_steps(series: Series) -> np.ndarray:
    return pd.Series(series.read(series.coordinate, 0, series.length)).dropna().unique()
