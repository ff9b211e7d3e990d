"""Gathers what a join may read."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Self

from shardsmith.layouts.join import lookups
from shardsmith.layouts.join.candidates import Candidate, find_candidates
from shardsmith.layouts.join.lookups import LookupSpec
from shardsmith.layouts.layout import Hook
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables.opening import Table, refuse_idle_format_options

BOX_SEQUENCE = "objects"


@dataclasses.dataclass(frozen=True)
class JoinInputs:
    """What a join may read, known from names alone."""

    listing: Listing
    candidates: list[Candidate]
    given_lookups: list[LookupSpec]
    options: Options
    hook: Hook | None

    @classmethod
    def find(
        cls,
        listing: Listing,
        examples: list[SourceFile],
        options: Options,
        hook: Hook | None,
        annotations: Collection[str] = (),
    ) -> Self:
        """Finds the tables that lie with some files, and those that the options name.

        `annotations` has the locations of files that are no tables, whatever their suffix.
        """
        candidates = find_candidates(listing, options, examples, annotations)
        options = _with_columns_for_paths(options)
        inputs = cls(listing, candidates, lookups.given_lookups(listing, options), options, hook)
        refuse_idle_format_options(inputs.tables, options)
        return inputs

    @property
    def tables(self) -> list[Table]:
        """Every table that the result may depend on."""
        tables = [table for candidate in self.candidates for table in candidate.tables]
        return tables + [table for lookup in self.given_lookups for table in lookup.tables]


def _with_columns_for_paths(options: Options) -> Options:
    """Lets options name a table's column by the path that it gets, as in `objects/label`."""
    sequence = options.group_as or BOX_SEQUENCE

    def with_columns(by_name: Mapping[str, Any]) -> dict[str, Any]:
        bare = {name.removeprefix(f"{sequence}/"): value for name, value in by_name.items()}
        return {**by_name, **bare}

    return dataclasses.replace(
        options,
        columns=options.columns and list(with_columns(dict.fromkeys(options.columns))),
        features=options.features and with_columns(options.features),
        class_names=options.class_names and with_columns(options.class_names),
    )
