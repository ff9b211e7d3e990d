"""Further tables, chained on a column of the metadata."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.join import key_matching, metadata
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.options import Options, make_options
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.types import Feature, features
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table


@dataclasses.dataclass(frozen=True)
class Chain:
    """A lookup table, and the column whose values it explains."""

    column: str
    tables: list[Table]
    options: Options
    key: str | None = None
    values: list[str] | None = None


def given_chains(listing: Listing, options: Options) -> list[Chain]:
    chains = []
    for column, spec in (options.lookups or {}).items():
        settings = dict(spec) if isinstance(spec, Mapping) else {"table": spec}
        if "table" not in settings:
            raise DataError(f"lookups: {column!r} needs a table, and may have a key and values.")
        tables = metadata.named_tables(listing, settings.pop("table"), f"the table for {column}")
        key, values = settings.pop("key", None), settings.pop("values", None)
        reading = make_options(metadata.plain_options(options).given(), settings)
        values = [values] if isinstance(values, str) else values
        chains.append(Chain(column, tables, reading, key, values))
    return chains


def found_chains(
    choice: metadata.Choice,
    others: list[metadata.Candidate],
    options: Options,
    workspace: Workspace,
) -> Iterator[tuple[str, Chain]]:
    """Tables that share exactly one column with the metadata, and have each value of it once."""
    plain = metadata.plain_options(options)
    for candidate in others:
        with contextlib.suppress(DataError):
            keys = WholeTable.read(candidate.tables, plain, None, workspace).keys()
            shared = [name for name in keys if name in choice.table.columns]
            if len(shared) == 1 < len(keys) and keys[shared[0]].is_unique:
                yield candidate.name, Chain(shared[0], candidate.tables, plain, shared[0])


def follow(
    chain: Chain, table: WholeTable, used: np.ndarray, workspace: Workspace
) -> tuple[dict[str, list[Any]], np.ndarray, list[Problem]]:
    """Adds a lookup's columns to `table`.

    Returns:
        The mapping to store, those of the `used` rows that it lacks, and the problems.
    """
    lookup = WholeTable.read(chain.tables, chain.options, None, workspace)
    column = table.column_named(chain.column, "lookups")
    ours = key_matching.tidy(table.keys().get(column, key_matching.texts([])))
    distinct = ours.drop_duplicates()
    key = lookup.column_named(chain.key, "lookups") if chain.key else _key(lookup, column, distinct)
    pairs = key_matching.closest(
        key_matching.pair_up(distinct, key_matching.tidy(lookup.keys()[key]))
    )
    if pairs.empty:
        raise DataError(
            f"No value of {column!r} is in column {key!r} of {lookup.file}.\n"
            f"  values: {list_some(distinct[:6], 5)}\n  "
            f"keys: {list_some(lookup.keys()[key][:6], 5)}\n"
            "Set the lookup's key to the right column."
        )
    is_twin = pairs.left.duplicated(keep=False)
    problems = lookup.problems + lookup.problems_at(
        pairs.right[is_twin], key, "{} is in more than one row.", ProblemKind.DUPLICATE
    )
    pairs = pairs[~is_twin]
    row_of = pd.Series(pairs.right.to_numpy(), distinct[pairs.left].array)
    rows = ours.map(row_of).reindex(range(len(table))).astype("Int64")
    lacking = np.intersect1d(ours.index[rows[ours.index].isna()], used)
    problems += table.problems_at(
        lacking, column, f"{{}} is not in {lookup.file}.", ProblemKind.NO_ENTRY
    )
    names = [lookup.column_named(name, "lookups") for name in chain.values or lookup.columns]
    names = [name for name in names if name != key]
    _choose_labels(lookup, key, names, chain)
    for name in names:
        if name in table.columns:
            reason = f"{table.file} has this column too. Rename one, or set the lookup's values."
            raise DataError(Problem(lookup.file, reason, line=1, column=name))
        table.columns[name] = lookup.columns[name].take(pa.array(rows))
        table.features[name] = lookup.features[name]
    table.notes += lookup.notes
    # At load time, keys come as the dataset spells them.
    spelled = lookup.keys()[key].copy()
    spelled[pairs.right] = table.keys()[column][pairs.left].array
    lookup.columns[key], _ = conform(
        Column(pa.array(spelled, arrays.TEXT)), table.features[column], True
    )
    lookup.features[key] = table.features[column]
    return mapping(lookup, key, names, column), lacking, problems


def mapping(table: WholeTable, key: str, names: list[str], as_name: str) -> dict[str, list[Any]]:
    """Columns as a dataset gives them, the key first, for `shardsmith.Lookup`."""
    plain = table.keys()
    keys = plain[key]
    rows = np.flatnonzero(keys.notna() & ~keys.duplicated(keep=False))
    return {
        as_name if name == key else name: _as_loaded(
            table.columns[name].take(rows), table.features[name]
        )
        for name in (key, *names)
        if name in plain
    }


def _as_loaded(values: pa.Array, feature: Feature) -> list[Any]:
    if types.is_label(feature):
        values = pc.index_in(values, pa.array(feature.names, arrays.TEXT)).fill_null(-1)
    return values.to_pylist()


def _key(lookup: WholeTable, column: str, wanted: pd.Series) -> str:
    keys = lookup.keys()
    if column in keys:
        return column

    def merit(name: str) -> tuple[int, bool, bool]:
        matches = key_matching.pair_up(wanted, key_matching.tidy(keys[name])).left.nunique()
        return matches, keys[name].is_unique, key_matching.is_key_name(name)

    return max(keys, key=merit)


def _choose_labels(lookup: WholeTable, key: str, names: list[str], chain: Chain) -> None:
    """Text that was asked for by name is a label, and so is the first text where none is one."""
    declared = {**(chain.options.features or {}), **(chain.options.class_names or {})}
    labels = [name for name in names if types.is_label(lookup.features[name])]
    texts = [name for name in names if types.describe(lookup.features[name]) == "text"]
    for name in labels + (texts if chain.values else [] if labels else texts[:1]):
        classes = lookup.keys()[name]
        found = sorted(set(classes.dropna()) - {""})
        if name in declared or not found or not all(map(types.is_storable_name, found)):
            continue
        ids = lookup.keys()[key].tolist()
        if len(found) == len(ids) and set(ids) == set(map(str, range(len(ids)))):
            # The keys are class ids already, and the label keeps them.
            lookup.features[name] = features.ClassLabel(
                names=[*classes.iloc[np.argsort([*map(int, ids)])]]
            )
        elif name in texts:
            lookup.features[name] = features.ClassLabel(names=found)
        lookup.columns[name], _ = conform(Column(lookup.columns[name]), lookup.features[name], True)
