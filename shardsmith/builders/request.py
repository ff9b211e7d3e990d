"""What a build is asked to make, and how a manifest records that."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith import upstream
from shardsmith.core.inherited import InheritedClasses
from shardsmith.options import FIELDS, Options
from shardsmith.schema import types
from shardsmith.sources.listing import Listing
from shardsmith.storage import paths

if TYPE_CHECKING:  # Loading a dataset checks its staleness, and should not import every reader.
    from shardsmith.layouts.detection import Source
    from shardsmith.layouts.layout import Layout

_A_TABLE = "a table"  # Its content is among the fingerprints.


@dataclasses.dataclass(frozen=True)
class BuildRequest:
    """Holds all that the result of a build depends on.

    Attributes:
        source: The source, as the user named it.
        layout: The files and tables that the source stands for, and the way to open them.
        options: The options, merged from every place that can set them.
        take_definitions: Returns the digests of what is defined in Python, such as the hook.
        has_hook: Whether `transform` is overridden. Its digest misses what it reads as it runs.
        has_default_name: Whether the dataset is named after its source, and not by the user.
        warnings: What the builder has to tell the user, whatever the source holds.
        inherited: The classes whose ids an earlier dataset has settled.
    """

    source: Source
    layout: Layout
    options: Options
    take_definitions: Callable[[], dict[str, str]]
    has_hook: bool
    has_default_name: bool = False
    warnings: Sequence[str] = ()
    inherited: InheritedClasses = dataclasses.field(default_factory=InheritedClasses)

    @property
    def trial_size(self) -> int | None:
        """The most examples that a split may have, or None if the full dataset is wanted."""
        return self.options.max_examples_per_split


def recorded_options(options: Options) -> dict[str, Any]:
    """Returns, as JSON values, the options that are set and that shape the result."""
    return recorded_values(options.given())


def recorded_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Does the work of `recorded_options` for the values of some options, by their names."""
    recorded = {
        name: _to_json(_without_rows(name, value))
        for name, value in values.items()
        if FIELDS[name].metadata["group"] not in ("running", "versions")
    }
    if recorded.get("file_format") == "tfrecord":  # The same as setting none.
        del recorded["file_format"]
    return recorded


def recorded_source(source: object) -> Any:
    """Returns a source as a JSON value, with absolute paths."""
    from shardsmith.layouts.python.recognising import is_python_source  # Only a build gets here.

    if is_python_source(source):
        return _A_TABLE
    if isinstance(source, str | os.PathLike):
        return paths.absolute(paths.as_path(source))
    if isinstance(source, Listing):
        return [file.name for file in source.files]
    if isinstance(source, Mapping):
        return {str(split): recorded_source(part) for split, part in source.items()}
    if isinstance(source, list | tuple):
        return [recorded_source(part) for part in source]
    return _to_json(source)


def _without_rows(option: str, value: Any) -> Any:
    """Returns an option's value with a word in place of each table that Python holds."""
    if option == "metadata":
        return value if isinstance(value, str | os.PathLike | None) else _A_TABLE
    if option != "lookups" or not value:
        return value
    return {
        column: {**given, "table": _without_rows("metadata", given["table"])}
        if isinstance(given, Mapping) and "table" in given
        else _without_rows("metadata", given)
        for column, given in value.items()
    }


def _to_json(value: Any) -> Any:
    """Returns an option's value in a form that JSON can hold, and that differs if it does."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping) or types.is_record(value):
        return {str(name): _to_json(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index):
        return [_to_json(item) for item in value]
    if types.is_label(value):
        return {"label": value.names}
    if types.is_sequence(value):
        return {"list": _to_json(value.feature), "length": upstream.sequence_length(value)}
    if isinstance(value, pd.DataFrame | pa.Table | pa.RecordBatch):
        return _A_TABLE
    return str(value)
