"""Defines what a layout is, and what opening one gives."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Workspace
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.splits.from_rows import Divider
from shardsmith.schema.schema import Loader
from shardsmith.schema.types import Feature
from shardsmith.sources.tables.opening import Table
from shardsmith.storage.lookup_file import Lookups

Hook: TypeAlias = Callable[[pd.DataFrame], pd.DataFrame]  # A user's `transform`.


@dataclasses.dataclass(frozen=True)
class OpenedSource:
    """A source as rows, whatever its layout.

    Attributes:
        pieces: The pieces of each split, in source order.
        declared: The features that are known already, by column.
        columns: The columns to keep, or None for all.
        loaders: For each column that refers to files, what loads them.
        loads_whole_local_files: Whether every loader gives whole images or grids of one size,
            from a local disk.
        has_files: Whether the examples are files, which the loaders' columns refer to.
        key: The column that identifies an example.
        lookups: The mappings to store beside the shards.
        ledger: For examples that are files, a row for each. In an append it has the old ones too,
            and so do the lookups and the findings.
        named_columns: Further columns that the options name, and that some file must have.
        divider: What divides the rows in place of the hash of their keys, if `splits` is set.
        grouping: How several rows make one example, if they do.
        is_only_new: Whether an append gets only the examples that its dataset lacks.
    """

    pieces: Mapping[str, Sequence[Piece]]
    declared: dict[str, Feature]
    columns: Sequence[str] | None = None
    loaders: Mapping[str, Loader] = dataclasses.field(default_factory=dict)
    loads_whole_local_files: bool = False
    has_files: bool = False
    key: str | None = None
    lookups: Lookups = dataclasses.field(default_factory=dict)
    ledger: pa.Table | None = None
    named_columns: Sequence[str] = ()
    divider: Divider | None = None
    grouping: Grouping | None = None
    is_only_new: bool = False


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a source's files make examples.

    It is known from names alone, so that an unchanged source need not be opened.

    Attributes:
        tables: The tables that the result depends on.
        open: Reads what is needed to turn the source into rows.
        other_files: The other files that the result depends on.
        growing_files: The files that may differ in an append, since `open` compares them itself.
    """

    tables: list[Table]
    open: Callable[[Workspace], OpenedSource]
    other_files: Sequence[str] = ()
    growing_files: Sequence[str] = ()

    @property
    def files(self) -> list[str]:
        """Every file that the result depends on."""
        table_files = [table.location for table in self.tables if table.rows is None]
        return [*self.other_files, *table_files]

    @property
    def frames(self) -> list[Table]:
        """Every table from Python that the result depends on."""
        return [table for table in self.tables if table.rows is not None]
