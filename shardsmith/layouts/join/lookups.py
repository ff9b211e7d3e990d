"""Joins further tables on a column of the metadata, such as class names on their ids."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.join import key_column, key_matching
from shardsmith.layouts.join.candidates import Candidate, named_tables
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.python.joins import lookup_settings
from shardsmith.options import Options, make_options
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.labels.from_joins import lookup_labels
from shardsmith.schema.labels.ids import to_class_ids
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table

# The other options describe the layout of the metadata alone.
_OPTIONS_FOR_EVERY_TABLE = (
    *("encoding", "decimal", "date_format", "na_values", "list_separator"),
    *("features", "class_names"),
)


@dataclasses.dataclass(frozen=True)
class LookupSpec:
    """A lookup table that has not been read yet.

    Attributes:
        column: The metadata's column whose values it explains.
        tables: Its files or frame.
        options: How to read them.
        key: Its own column with those values. By default, it is found.
        values: The columns that it adds. By default, it adds all.
    """

    column: str
    tables: list[Table]
    options: Options
    key: str | None = None
    values: list[str] | None = None


@dataclasses.dataclass(frozen=True)
class LookupResult:
    """What came of looking up a column.

    Attributes:
        table: The metadata, with the lookup's columns added.
        column: The column that was looked up.
        lookup_file: What messages call the lookup table.
        rows_with_no_entry: The metadata's rows whose value is not in the lookup.
        mapping: What to store for `shardsmith.Lookup`.
    """

    table: WholeTable
    column: str
    lookup_file: str
    rows_with_no_entry: np.ndarray
    mapping: dict[str, list[Any]]

    def no_entry_problems(self, rows: np.ndarray) -> list[Problem]:
        """Returns the problems of some of the rows with no entry."""
        reason = f"{{}} is not in {self.lookup_file}."
        return self.table.problems_at(rows, self.column, reason, ProblemKind.NO_ENTRY)


def given_lookups(listing: Listing, options: Options) -> list[LookupSpec]:
    """Returns the lookups that the `lookups` option names."""
    specs = []
    for column, given in (options.lookups or {}).items():
        settings = lookup_settings(given)
        if "table" not in settings:
            raise DataError(f"lookups: {column!r} needs a table, and may have a key and values.")
        tables = named_tables(listing, settings.pop("table"), f"the table for {column}", options)
        key = settings.pop("key", None)
        values = settings.pop("values", None)
        if isinstance(values, str):
            values = [values]
        reading = make_options(_options_for_every_table(options), settings)
        specs.append(LookupSpec(column, tables, reading, key, values))
    return specs


def find_lookups(
    metadata: WholeTable, others: Sequence[Candidate], options: Options, workspace: Workspace
) -> dict[str, LookupSpec]:
    """Returns, by name, the tables that explain a column of the metadata.

    Such a table shares exactly one column with the metadata, and has each value of it once.
    """
    reading = make_options(_options_for_every_table(options))
    specs = {}
    for candidate in others:
        with contextlib.suppress(DataError):
            columns = WholeTable.read(candidate.tables, reading, None, workspace).texts
            shared = [name for name in columns if name in metadata.columns]
            if len(shared) == 1 and len(columns) > 1 and columns[shared[0]].is_unique:
                specs[candidate.name] = LookupSpec(shared[0], candidate.tables, reading, shared[0])
    return specs


def look_up(spec: LookupSpec, metadata: WholeTable, workspace: Workspace) -> LookupResult:
    """Reads a lookup table, and adds its columns to a copy of the metadata."""
    lookup = WholeTable.read(spec.tables, spec.options, None, workspace)
    workspace.findings.merge(lookup.findings)
    column = metadata.resolve_column(spec.column, "lookups")
    values = key_matching.tidy(metadata.texts.get(column, key_matching.texts([])))
    distinct = values.drop_duplicates()
    if spec.key:
        key = lookup.resolve_column(spec.key, "lookups")
    else:
        key = _find_key(lookup, column, distinct)

    matches = _match_entries(distinct, column, lookup, key, workspace)
    entry_of_value = pd.Series(matches.right.to_numpy(), distinct[matches.left].array)
    entries = values.map(entry_of_value).astype("Int64")
    entry_of_row = pa.array(entries.reindex(range(len(metadata))))

    names = [lookup.resolve_column(name, "lookups") for name in spec.values or lookup.columns]
    names = [name for name in names if name != key]
    lookup = _with_labels(lookup, key, names, spec)
    table = metadata
    for name in names:
        if name in table.columns:
            reason = f"{table.file} has this column too. Rename one, or set the lookup's values."
            raise DataError(Problem(lookup.file, reason, line=1, column=name))
        looked_up = lookup.columns[name].take(entry_of_row)
        table = table.with_column(name, looked_up, lookup.features[name])

    # At load time, keys come as the dataset spells them.
    keys = lookup.texts[key].copy()
    keys[matches.right] = metadata.texts[column][matches.left].array
    key_type = metadata.features[column]
    stored_keys, _ = conform(Column(pa.array(keys, arrays.TEXT)), key_type, loose=True)
    mapping = stored_mapping(lookup.with_column(key, stored_keys, key_type), key, names, column)
    return LookupResult(table, column, lookup.file, entries.index[entries.isna()], mapping)


def stored_mapping(
    table: WholeTable, key: str, names: Sequence[str], key_name: str
) -> dict[str, list[Any]]:
    """Returns the rows whose key is unique, by column, as a dataset would give their values.

    Args:
        table: The table to store.
        key: Its key column, which comes first.
        names: Its other columns to store.
        key_name: The name to store the key under.
    """
    keys = table.texts[key]
    rows = np.flatnonzero(keys.notna() & ~keys.duplicated(keep=False))
    mapping = {}
    for name in (key, *names):
        if name in table.texts:
            values = _as_loaded(table.columns[name].take(rows), table.features[name])
            mapping[key_name if name == key else name] = values
    return mapping


def _options_for_every_table(options: Options) -> dict[str, Any]:
    given = options.given()
    return {name: given[name] for name in _OPTIONS_FOR_EVERY_TABLE if name in given}


def _find_key(lookup: WholeTable, column: str, values: pd.Series) -> str:
    """Returns the lookup's column of the same name, or else the one with most of the values."""
    if column in lookup.texts:
        return column

    def merit(name: str) -> tuple[int, bool, bool]:
        keys = lookup.texts[name]
        match_count = key_matching.match_keys(values, key_matching.tidy(keys)).left.nunique()
        return match_count, keys.is_unique, key_column.is_key_name(name)

    return max(lookup.texts, key=merit)


def _match_entries(
    values: pd.Series, column: str, lookup: WholeTable, key: str, workspace: Workspace
) -> pd.DataFrame:
    """Matches distinct values (`left`) with their only entry (`right`), and reports doubles."""
    keys = lookup.texts[key]
    matches = key_matching.best_matches(key_matching.match_keys(values, key_matching.tidy(keys)))
    if matches.empty:
        raise DataError(
            f"No value of {column!r} is in column {key!r} of {lookup.file}.\n"
            f"  values: {list_some(values[:6], 5)}\n"
            f"  keys: {list_some(keys[:6], 5)}\n"
            "Set the lookup's key to the right column."
        )
    is_doubled = matches.left.duplicated(keep=False)
    reason = "{} is in more than one row."
    workspace.findings.add_problems(
        lookup.problems_at(matches.right[is_doubled], key, reason, ProblemKind.DUPLICATE)
    )
    return matches[~is_doubled]


def _with_labels(lookup: WholeTable, key: str, names: list[str], spec: LookupSpec) -> WholeTable:
    declared = {*(spec.options.features or {}), *(spec.options.class_names or {})}
    columns = {name: lookup.features[name] for name in names}
    labels = lookup_labels(columns, lookup.texts, declared, key, were_asked_for=bool(spec.values))
    return lookup.with_features(labels)


def _as_loaded(values: pa.Array, feature: Feature) -> list[Any]:
    if types.is_label(feature):
        values = to_class_ids(values, feature)
    return values.to_pylist()
