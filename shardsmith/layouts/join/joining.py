"""Gives examples the columns of their metadata, and strikes out those that do not match."""

import posixpath

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, counted, list_some
from shardsmith.layouts.examples import Examples
from shardsmith.layouts.join import boxes, key_matching, lookups, metadata
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.splits.from_names import SPLIT_COLUMNS, SPLIT_WORDS, split_named_by
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.types import features
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables.opening import Table
from shardsmith.storage import paths

_NEEDING_A_TABLE = {"lookups", "id_column", "group_as", "box_columns"}


class Join:
    """Made from names alone. `match` reads the tables, and `add_columns` hands over their rows."""

    def __init__(
        self, listing: Listing, used: list[SourceFile], options: Options, hook: Hook | None
    ) -> None:
        self._listing, self._options, self._hook = listing, options, hook
        self._candidates = metadata.candidates(listing, options, used)
        self._chains = lookups.given_chains(listing, options)
        self._read: list[Table] = []  # The tables that turned out to matter.

    @property
    def inputs(self) -> list[Table]:
        return [table for each in self._candidates for table in each.tables] + [
            table for each in self._chains for table in each.tables
        ]

    @property
    def read(self) -> list[str]:
        return [table.location for table in self._read]

    def match(
        self,
        examples: Examples,
        files: list[SourceFile],
        views: list[key_matching.View],
        workspace: Workspace,
    ) -> bool:
        """Returns whether there is a table."""
        options, contents = self._options, examples.contents
        root = paths.absolute(self._listing.root)
        self._files, self._examples = files, examples
        self._names = key_matching.texts([f"{root}/{file.name}" for file in files])
        if options.id_pattern:
            views = [key_matching.View(options.id_pattern)]
        views = views or [*key_matching.likely_views(self._names)]
        choices = metadata.choose(
            self._candidates, self._names, views, options, self._hook, workspace
        )
        for listed in filter(metadata.is_split_list, choices):
            self._take_splits(listed, self._pairs_with(listed))
            contents.notes.append(f"Took the splits from {listed.candidate.name}.")
            self._read += listed.candidate.tables
        if not choices or metadata.is_split_list(choices[0]):
            for name in _NEEDING_A_TABLE & options.given().keys():
                raise DataError(f"{name} needs a table, and {root} has none. Set metadata to it.")
            return False
        choice = self._choice = choices[0]
        table, column = choice.table, choice.key.column
        self._corners = boxes.corner_columns(table, options.box_columns)
        if self._corners and options.tile:
            raise DataError("Boxes cannot be cut into tiles. Leave tile out, or box_columns empty.")
        self._group = options.group_as or ("objects" if self._corners else None)
        self._pairs = self._settle(self._pairs_with(choice))
        self._take_splits(choice, self._pairs)
        self._follow_lookups(workspace)
        self._read += choice.candidate.tables
        pattern = choice.key.view.pattern
        by = f"the id in {pattern}" if pattern else "name"
        contents.notes += [
            f"Joined {choice.candidate.name} on column {column!r}, by {by}.",
            *table.notes,
        ]
        contents.skipped += table.problems
        contents.chosen |= {"metadata": choice.candidate.name, "id_column": column}
        contents.chosen |= {"id_pattern": pattern} if pattern else {}
        contents.chosen |= {} if choice.has_header else {"header": False}
        contents.chosen |= {"box_columns": self._corners} if self._corners else {}
        return True

    def add_columns(self, shapes: np.ndarray, reserved: list[str]) -> str | None:
        """`shapes` are the files' heights and widths. Returns the key's feature, if it has one."""
        examples, table, key = self._examples, self._choice.table, self._choice.key.column
        pairs = self._pairs[examples.is_kept[self._pairs.left]].sort_values(["left", "right"])
        owners, rows = pairs.left.to_numpy(), pairs.right.to_numpy()
        wanted = [
            resolve_name(name, table.columns) for name in self._options.columns or table.columns
        ]
        names = [
            name for name in table.columns if name in wanted and name not in (key, *self._corners)
        ]
        first_rows = pa.array(
            pairs.groupby("left").right.first().reindex(range(len(shapes))).astype("Int64")
        )
        is_stored = key not in reserved and (key in wanted or self._options.splits is not None)
        for name in [key] * is_stored + ([] if self._group else names):
            examples.add(name, table.columns[name].take(first_rows), table.features[name])
        if self._group:
            self._add_group(names, owners, rows, shapes)
        elif labels := [name for name in names if types.is_label(table.features[name])]:
            stored = lookups.mapping(table, key, labels, key)
            if stored.get(key):  # Ids that come again in each split map to nothing.
                examples.contents.lookups = {key: stored, **examples.contents.lookups}
        return key if is_stored else None

    def _add_group(
        self, names: list[str], owners: np.ndarray, rows: np.ndarray, shapes: np.ndarray
    ) -> None:
        examples, table = self._examples, self._choice.table
        fields, kinds = {}, {}
        if self._corners:
            self._find_box_label(names)
            found, problems = boxes.relative_boxes(table, self._corners, rows, shapes[owners])
            examples.strike([], problems)
            is_box = ~np.isnan(found).any(axis=1)
            if empty := int((~is_box).sum()) - len(problems):
                examples.contents.notes.append(
                    f"{counted(empty, 'row')} with no corners gave no box."
                )
            owners, rows = owners[is_box], rows[is_box]
            corners = pa.array(found[is_box].ravel())
            fields["bbox"] = arrays.nest(np.arange(len(rows) + 1) * 4, corners)
            kinds["bbox"] = features.BBoxFeature()
        fields |= {name: table.columns[name].take(rows) for name in names}
        kinds |= {name: table.features[name] for name in names}
        if not fields:
            raise DataError(f"group_as needs more columns than the key, and {table.file} has none.")
        offsets = arrays.offsets_of(np.bincount(owners, minlength=len(shapes)))
        examples.add(
            self._group or "",
            arrays.nest(offsets, arrays.struct_array(fields)),
            features.Sequence(kinds),
        )

    def _find_box_label(self, names: list[str]) -> None:
        """The only text beside a box says what is in it."""
        table = self._choice.table
        texts = [name for name in names if types.describe(table.features[name]) == "text"]
        is_settled = any(types.is_label(table.features[name]) for name in names)
        if len(texts) == 1 and not is_settled and texts[0] not in (self._options.features or {}):
            classes = sorted(set(table.keys()[texts[0]].dropna()) - {""})
            if classes and all(map(types.is_storable_name, classes)):
                label = table.features[texts[0]] = features.ClassLabel(names=classes)
                table.columns[texts[0]], _ = conform(Column(table.columns[texts[0]]), label, True)

    def _pairs_with(self, choice: metadata.Choice) -> pd.DataFrame:
        """Files (`left`) with rows (`right`). Where ids repeat across splits, the split decides."""
        keys = key_matching.tidy(self._inside_source(choice))
        pairs = key_matching.pair_up(choice.key.view.keys(self._names, keys), keys)
        ours = np.array([split or "" for split in self._examples.splits])[pairs.left]
        theirs = self._row_splits(choice).to_numpy(str)[pairs.right]
        theirs = np.where(theirs == "", split_named_by(choice.candidate.name) or "", theirs)
        pairs["rank"] += 10 * ((ours != theirs) & (ours != "") & (theirs != ""))
        return key_matching.closest(pairs)

    def _inside_source(self, choice: metadata.Choice) -> pd.Series:
        """The keys, with `..` resolved from the table's folder. No path may leave the source."""
        table, column, root = choice.table, choice.key.column, paths.absolute(self._listing.root)
        keys = table.keys()[column].str.strip().str.replace("\\", "/", regex=False)
        names = {file.location: file.name for file in self._listing.files}
        above = posixpath.dirname(names.get(choice.candidate.tables[0].location, ""))
        odd = keys[keys.str.contains(r"(?:^|/)\.\.(?:/|$)|^/").fillna(False)]
        leaving = []
        for row, key in odd.items():
            path = posixpath.normpath(posixpath.join(above, key))
            is_real = key.startswith("/") and not key.startswith(f"{root}/") and paths.exists(key)
            leaving += [row] if is_real or ".." in path.split("/") else []
            odd[row] = path
        if leaving:
            problems = table.problems_at(
                leaving, column, "{} leaves the source folder.", ProblemKind.BAD_ROW
            )
            raise DataError.listing(
                problems, "Move the files in, or build from a folder above them."
            )
        keys[odd.index] = odd
        return keys

    def _settle(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """The pairs that stand, once all that is unmatched or doubled has been reported."""
        examples, table, column = self._examples, self._choice.table, self._choice.key.column
        no_file = np.setdiff1d(np.arange(len(table)), pairs.right)
        examples.strike(
            [], table.problems_at(no_file, column, "no file has the id {}.", ProblemKind.NO_FILE)
        )
        if self._options.unmatched != "keep":
            no_row = np.setdiff1d(np.flatnonzero(examples.is_kept), pairs.left)
            reason = f"no row of {self._choice.candidate.name} names it."
            examples.strike(
                no_row,
                [Problem(self._files[at].name, reason, kind=ProblemKind.NO_ROW) for at in no_row],
            )
        twins = pairs[pairs.right.duplicated(keep=False)]
        if self._options.id_pattern:  # It may well say that several pictures show one product.
            ids = self._choice.key.view.keys(self._names, key_matching.texts([]))[twins.left].array
            stems = [
                posixpath.splitext(self._files[at].name.rpartition("/")[2])[0] for at in twins.left
            ]
            twins = twins.assign(id=ids, stem=stems)
            is_unclear = twins.duplicated(["right", "stem"]) | (
                twins.groupby("right").id.transform("nunique") > 1
            )
            twins = twins[twins.right.isin(twins.right[is_unclear])]
        for row, group in twins.groupby("right").left:
            names = list_some(self._files[at].name for at in group)
            reason = f"{{}} matches {len(group)} files: {names}. If it should, set id_pattern."
            examples.strike(group, table.problems_at([row], column, reason, ProblemKind.DUPLICATE))
        if not self._group:
            doubled = pairs[pairs.left.duplicated(keep=False)]
            reason = "{} is in more than one row. To keep them all as a sequence, set group_as."
            examples.strike(
                doubled.left,
                table.problems_at(doubled.right, column, reason, ProblemKind.DUPLICATE),
            )
        return pairs

    def _row_splits(self, choice: metadata.Choice) -> pd.Series:
        for name, values in choice.table.keys().items():
            if name.lower() in SPLIT_COLUMNS and self._options.splits is None:
                splits = values.str.strip().str.lower().map(SPLIT_WORDS)
                if splits.notna().all():
                    return splits
        return choice.table.places.split

    def _take_splits(self, choice: metadata.Choice, pairs: pd.DataFrame) -> None:
        found = pairs.assign(split=self._row_splits(choice).to_numpy(str)[pairs.right])
        found = found[found.split != ""].drop_duplicates(["left", "split"])
        for at, split in zip(found.left.tolist(), found.split.tolist(), strict=True):
            self._examples.splits[at] = split
        straddling = found.left[found.left.duplicated() & self._examples.is_kept[found.left]]
        reason = f"{choice.candidate.name} puts it in more than one split."
        problems = [
            Problem(self._files[at].name, reason, kind=ProblemKind.DUPLICATE) for at in straddling
        ]
        self._examples.strike(straddling, problems)

    def _follow_lookups(self, workspace: Workspace) -> None:
        examples, chains = self._examples, self._chains
        if self._options.lookups is None:
            others = [each for each in self._candidates if each is not self._choice.candidate]
            found = list(lookups.found_chains(self._choice, others, self._options, workspace))
            chains = [chain for _, chain in found]
            if found:
                examples.contents.chosen["lookups"] = {chain.column: name for name, chain in found}
        for chain in chains:
            used = self._pairs.right.to_numpy()
            stored, lacking, problems = lookups.follow(chain, self._choice.table, used, workspace)
            if self._options.unmatched == "keep":
                lacking = lacking[:0]
                problems = [each for each in problems if each.kind != ProblemKind.NO_ENTRY]
            examples.strike(self._pairs.left[self._pairs.right.isin(lacking)], problems)
            examples.contents.lookups[chain.column] = stored
            name = posixpath.basename(chain.tables[0].location)
            examples.contents.notes.append(f"Looked up {chain.column!r} in {name}.")
            self._read += chain.tables
