"""What a layout is, and what opening one gives."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Workspace
from shardsmith.errors import Problem
from shardsmith.options import Options
from shardsmith.schema.schema import Loader
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table

Hook = Callable[[pd.DataFrame], pd.DataFrame]


@dataclasses.dataclass
class OpenedSource:
    """What a source holds."""

    pieces: dict[str, list[Piece]]  # By split, in source order.
    declared: dict[str, Feature]
    columns: Sequence[str] | None = None  # Those to keep.
    loaders: dict[str, Loader] = dataclasses.field(default_factory=dict)
    can_defer_images: bool = False  # Whether all that the loaders give is whole, local images.
    key: str | None = None  # The column that identifies an example.
    lookups: dict[str, dict[str, list[Any]]] = dataclasses.field(default_factory=dict)
    chosen: dict[str, Any] = dataclasses.field(default_factory=dict)  # Options that were inferred.
    notes: list[str] = dataclasses.field(default_factory=list)
    skipped: list[Problem] = dataclasses.field(default_factory=list)
    skipped_count: int = 0


@dataclasses.dataclass(frozen=True)
class Layout:
    """Known from names alone, so that an unchanged source need not be opened."""

    tables: list[Table]
    open: Callable[[Workspace], OpenedSource]
    other_files: Sequence[str] = ()

    @property
    def files(self) -> list[str]:
        """With `frames`, all that the result depends on."""
        return [*self.other_files, *(each.location for each in self.tables if each.rows is None)]

    @property
    def frames(self) -> list[Table]:
        return [each for each in self.tables if each.rows is not None]


Finder = Callable[[Listing, Options, Hook | None], Layout]
