"""Examples that are files, as their columns are gathered and the faulty ones struck out."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind, counted, list_some, suggestion
from shardsmith.layouts.layout import OpenedSource
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import SourceFile, parts_of_names
from shardsmith.sources.media.members import Member
from shardsmith.sources.tables.in_memory import MemoryPiece
from shardsmith.storage import paths


@dataclasses.dataclass
class Inspected:
    member: Member
    files: list[SourceFile]
    sizes: np.ndarray
    facts: list[Any]  # None for an example that is struck out.


class Examples:
    def __init__(self, root: str, splits: list[str | None], options: Options) -> None:
        self.root, self.splits, self.options = root, splits, options
        self.is_kept = np.ones(len(splits), bool)
        self.columns: dict[str, pa.Array] = {}
        self.inspected: list[Inspected] = []
        self.contents = OpenedSource({}, {})
        self._coarsest = np.zeros((len(splits), 2), np.int64)  # Shapes, for tiling.

    def add(self, name: str, values: pa.Array, feature: Feature) -> None:
        if name in self.columns or any(name == each.member.name for each in self.inspected):
            raise DataError(
                f"Two features would be named {name!r}. Rename the table's column, "
                "or set columns to leave it out."
            )
        self.columns[name], self.contents.declared[name] = values, feature

    def add_groups(self, files: list[SourceFile]) -> str | None:
        """With no table to join, what `id_pattern` finds is a feature. Returns its name."""
        if not self.options.id_pattern:
            return None
        groups = parts_of_names(files, self.options.id_pattern)
        if others := [file.name for file, group in zip(files, groups, strict=True) if not group]:
            raise DataError(
                f"id_pattern finds no id in {list_some(others)}. Make it fit every name."
            )
        self.add("group", pa.array(groups, arrays.TEXT), types.features.Text())
        return "group"

    def strike(self, examples: Iterable[int], problems: Sequence[Problem]) -> None:
        self.is_kept[list(examples)] = False
        self.contents.skipped += problems

    def inspect(self, member: Member, files: list[SourceFile], workspace: Workspace) -> list[Any]:
        """Where the build will stop anyway, files with no row are checked too."""
        wanted = self.is_kept | (self.options.unmatched == "error" or workspace.checks_everything)
        distinct = {files[index].location: files[index] for index in np.flatnonzero(wanted)}
        sizes = {
            location: workspace.sizes.get(paths.absolute(location)) or paths.size(location)
            for location in distinct
        }
        found, problems = member.inspect([*distinct.values()], [*sizes.values()], workspace.run)
        locations = [file.location for file in files]
        facts = list(map(dict(zip(distinct, found, strict=True)).get, locations))
        self.strike((index for index, each in enumerate(facts) if each is None), problems)
        known = np.array([sizes.get(location, 0) for location in locations])
        self.inspected.append(Inspected(member, files, known, facts))
        return facts

    def finish(self, key: str) -> OpenedSource:
        """Stops on the problems that the options do not excuse."""
        contents, options = self.contents, self.options
        factors = self._tile_factors() if options.tile else None
        problems = contents.skipped
        if stopping := [each for each in problems if getattr(options, each.kind.option) == "error"]:
            raise DataError.listing(stopping)
        if not self.is_kept.any():
            raise DataError.listing(problems, "No example is left to build from.")
        contents.skipped_count, contents.key = len(problems), key
        self._check_names()
        kept = np.flatnonzero(self.is_kept)
        rows, tiles = (kept, {}) if factors is None else self._tiles(kept)
        columns = {name: values.take(rows) for name, values in self.columns.items()} | tiles
        sizes = np.zeros(len(kept), np.int64)
        for number, each in enumerate(self.inspected):
            files, facts = [each.files[at] for at in kept], [each.facts[at] for at in kept]
            tile = None if factors is None else tuple((factors[number] * options.tile).tolist())
            member = each.member.settled(facts, tile, contents.notes.append)
            known = member.references(files, each.sizes[kept], facts)
            references = {name: v.take(np.searchsorted(kept, rows)) for name, v in known.items()}
            columns[member.name] = arrays.struct_array(references | tiles)
            contents.loaders[member.name] = member
            sizes += member.loaded_sizes(each.sizes[kept], facts)
        contents.can_defer_images = not (tiles or paths.is_remote(self.root)) and all(
            isinstance(each.feature, types.features.Image) for each in contents.loaders.values()
        )
        first = {name: columns[name] for name in contents.loaders}
        self._cut(pa.table(first | columns), rows, kept, sizes)
        return contents

    def _check_names(self) -> None:
        options, known = self.options, [*self.columns, *(e.member.name for e in self.inspected)]
        for feature in self.contents.declared.values():
            if types.is_sequence(feature) and types.is_record(feature.feature):
                known += feature.feature.keys()
        known += self.contents.chosen.get("box_columns", [])
        known += {self.contents.chosen.get("id_column", known[0])} - {*known}
        for name in (
            *(options.features or ()),
            *(options.class_names or ()),
            *(options.columns or ()),
        ):
            if resolve_name(name, known) not in known:
                raise DataError(
                    f"The options name {name!r}, which is no column. {suggestion(name, known)}"
                )

    def _cut(self, table: pa.Table, rows: np.ndarray, kept: np.ndarray, sizes: np.ndarray) -> None:
        """Makes pieces of about one size. The tiles of an example stay in one."""
        named = np.array([split or "" for split in self.splits])[kept]
        if named.astype(bool).any() and (others := int((named == "").sum())):
            self.contents.notes.append(f"Put {counted(others, 'example')} with no split in train.")
        named = np.where(named == "", "train", named)
        for split in dict.fromkeys(named.tolist()):
            chosen, pieces = named == split, []
            for group, size in group_by_size(
                sizes[chosen].tolist(), tuning.file_piece_bytes, tuning.file_piece_examples
            ):
                examples = kept[chosen][group]
                starts, stops = (
                    np.searchsorted(rows, examples, side) for side in ("left", "right")
                )
                taken = (
                    np.concatenate([*map(np.arange, starts, stops)])
                    if len(rows) > len(kept)
                    else starts
                )
                pieces.append(MemoryPiece(self.root, table.take(taken), int(taken[0]) + 1, size))
            self.contents.pieces[split] = [*pieces]

    def _tile_factors(self) -> np.ndarray:
        """How many cells of each member, down and across, make one of the coarsest."""
        kept = np.flatnonzero(self.is_kept)
        if not len(kept):
            return np.empty(0)
        shapes = np.array(
            [[(*e.facts[index].shape, 1)[:2] for e in self.inspected] for index in kept]
        )
        factors = shapes[0] // shapes[0].min(axis=0)
        self._coarsest[kept] = shapes.min(axis=1)
        for at in np.flatnonzero((shapes != self._coarsest[kept, None] * factors).any(axis=(1, 2))):
            spelled = list_some(f"{height}x{width}" for height, width in shapes[at])
            reason = (
                f"tiles cannot align across its files, which are {spelled}. Each must be a whole "
                "multiple of the smallest, and the same multiple in every example."
            )
            name = self.inspected[0].files[kept[at]].name
            self.strike([kept[at]], [Problem(name, reason, kind=ProblemKind.WRONG_SHAPE)])
        return factors

    def _tiles(self, kept: np.ndarray) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """The example of each tile, and its place there."""
        counts = -(-self._coarsest[kept] // self.options.tile)
        if (self._coarsest[kept] % self.options.tile).any():
            self.contents.notes.append(
                "Tiles that pass the edge are filled with NaN; in masks 255, in other integers 0."
            )
        totals = np.array([*map(math.prod, counts)])
        numbers = np.arange(totals.sum()) - np.repeat(arrays.offsets_of(totals)[:-1], totals)
        down, across = np.divmod(numbers, np.repeat(counts[:, 1], totals))
        return np.repeat(kept, totals), {
            "tile_row": pa.array(down),
            "tile_column": pa.array(across),
        }
