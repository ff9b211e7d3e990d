"""Turns examples that are files into rows, which refer to those files."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some, suggestion
from shardsmith.layouts import clips, cutting
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.ledger.entries import make_ledger
from shardsmith.layouts.ledger.new_examples import find_new
from shardsmith.layouts.media_columns import refuse_idle_options
from shardsmith.layouts.splits.bands import Bands
from shardsmith.layouts.splits.from_names import with_default_split
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.layouts.tiling import tiles
from shardsmith.layouts.tiling.bands import cut_into_bands
from shardsmith.layouts.tiling.empty_tiles import without_empty_tiles
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.leaf_features import feature_paths, fields_within
from shardsmith.schema.missing import columns_named_by
from shardsmith.sources.media.medium import Media
from shardsmith.sources.media.raster import RasterMedia
from shardsmith.storage import paths


def assemble(
    examples: FileExamples, root: str, key: str, options: Options, workspace: Workspace
) -> OpenedSource:
    """Returns a row for each kept example, or for each of its tiles or clips.

    An append checks all the examples, and returns rows only for those that are new.

    Args:
        examples: The examples, with all their features.
        root: The source's folder.
        key: The feature that identifies an example.
        options: The build's options.
        workspace: What holds the findings so far.

    Raises:
        DataError: If there are problems that the options do not excuse.
    """
    findings = workspace.findings
    refuse_idle_options([column.media for column in examples.media_columns.values()], options)
    tiles.check_tile_options(options)
    if options.tile:
        examples = tiles.align_tiles(examples, options.tile, findings)
    elif options.window:
        examples = clips.align_clips(examples, options, findings)
    _stop_on_problems(examples, options, findings)
    _refuse_idle_cell_options(examples, key, options)
    _refuse_idle_box_options(examples, options)
    _refuse_unknown_names(examples, options)

    kept = np.flatnonzero(examples.is_kept).tolist()
    loaders = {
        name: column.settle(kept, workspace.inherited, findings)
        for name, column in examples.media_columns.items()
    }
    splits = _settle_splits(examples, kept, workspace)
    source = OpenedSource(
        pieces={split: [] for split in splits},
        declared=examples.features,
        loaders=loaders,
        has_files=True,
        key=key,
        lookups=examples.lookups,
        ledger=make_ledger(examples, kept, splits),
        is_only_new=True,
    )
    has_bands = len(kept) == 1 and len(shares_of(options)) > 1 and not options.split_by
    if workspace.earlier:
        is_new = find_new(examples, source.ledger, loaders, workspace.earlier, workspace)
        examples = examples.without(itertools.compress(kept, ~is_new))
        splits = list(itertools.compress(splits, is_new))
        if not splits:
            return source

    table, blocks, bands = _make_rows(examples, loaders, has_bands, options, workspace)
    are_whole_files = all(
        media.stores_whole_files or media.has_fixed_size for media in loaders.values()
    )
    return dataclasses.replace(
        source,
        pieces={**source.pieces, **cutting.cut_into_pieces(table, root, splits, blocks)},
        loads_whole_local_files=are_whole_files and not paths.is_remote(root),
        divider=bands,
    )


def _make_rows(
    examples: FileExamples,
    loaders: Mapping[str, Media],
    has_bands: bool,
    options: Options,
    workspace: Workspace,
) -> tuple[pa.Table, cutting.RowBlocks, Bands | None]:
    """Returns the rows of the kept examples, and their blocks.

    With `has_bands` there is only one example, and the splits are parts of it.
    """
    findings = workspace.findings
    kept = np.flatnonzero(examples.is_kept).tolist()
    fields, loaded_sizes = {}, np.zeros(len(kept), np.int64)
    for name, column in examples.media_columns.items():
        fields[name] = column.reference_fields(loaders[name], kept)
        facts = [column.facts[index] for index in kept]
        loaded_sizes += loaders[name].loaded_sizes(column.sizes[kept], facts)

    row_counts, bands = np.ones(len(kept), np.int64), None
    place_columns: dict[str, pa.Array] = {}
    if options.tile:
        cut = tiles.list_tiles(examples, options, findings)
        if options.empty_tiles != "keep":
            cut = without_empty_tiles(cut, loaders, fields, loaded_sizes, options, workspace)
        if has_bands:
            cut, bands = cut_into_bands(cut, options, findings)
        row_counts = np.bincount(cut.owners, minlength=len(kept))
        columns = {name: cut.references(fields[name]) for name in loaders}
        place_columns = {name: pa.array(numbers) for name, numbers in cut.places.items()}
    elif options.window:
        clipped = clips.list_clips(examples, loaders, has_bands, options, findings)
        row_counts = np.bincount(clipped.owners, minlength=len(kept))
        columns = {name: clipped.references(loaders[name], fields[name]) for name in loaders}
        place_columns, bands = clipped.columns, clipped.bands
    else:
        columns = {name: loaders[name].references(fields[name]) for name in loaders}
    for name, values in examples.columns.items():
        columns[name] = values.take(np.repeat(kept, row_counts))

    blocks = cutting.divide_into_blocks(row_counts, loaded_sizes)
    # A check or a trial may need few of the tiles, and should not fill a disk with all of them.
    if not workspace.is_dry_run and options.max_examples_per_split is None:
        for name, media in loaders.items():
            if isinstance(media, RasterMedia):
                columns[name] = cutting.cut_tiles_ahead(media, columns[name], blocks, workspace)
    return pa.table(columns | place_columns), blocks, bands


def _settle_splits(examples: FileExamples, kept: list[int], workspace: Workspace) -> list[str]:
    """Returns the split of each kept example."""
    return with_default_split(
        [examples.splits[index] for index in kept],
        [examples.files[index].name for index in kept],
        "example",
        workspace.findings,
    )


def _stop_on_problems(examples: FileExamples, options: Options, findings: Findings) -> None:
    settings = {"bad_rows": options.bad_rows, "unmatched": options.unmatched}
    problems = findings.problems
    unexcused = [
        problem
        for problem in problems
        if not problem.kind.is_excused_by(settings[problem.kind.option])
    ]
    if unexcused:
        raise DataError.listing(unexcused)
    if not examples.is_kept.any():
        raise DataError.listing(problems, "No example is left to build from.")


def _refuse_idle_cell_options(examples: FileExamples, key: str, options: Options) -> None:
    """Refuses `na_values` and `label_columns` where there are no cells for them to act on."""
    has_cells = examples.spent_columns or examples.columns.keys() - {key}
    names_media = examples.media_columns.keys() & columns_named_by(options.na_values)
    if names_media or (options.na_values and not has_cells):
        raise DataError("na_values is for tables and labels. For the cells of grids, set nodata.")
    for label, names in (options.label_columns or {}).items():
        if label not in _column_names(examples):
            raise DataError(
                f"label_columns names {list_some(names)}, and no table that was joined has them. "
                f"The features are {list_some(examples.columns, 20)}."
            )


def _refuse_idle_box_options(examples: FileExamples, options: Options) -> None:
    given = options.given()
    for name in ("box_format", "outside_boxes", "exif_frame"):
        if name in given and "bbox" not in _column_names(examples):
            raise DataError(
                f"{name} is for boxes, and none were read. Leave it out, or set metadata to the "
                "annotations, or box_columns to a table's four columns."
            )


def _column_names(examples: FileExamples) -> list[str]:
    known = [*examples.columns, *examples.media_columns]
    for name, feature in examples.features.items():
        if types.is_sequence(feature):
            known += feature_paths(fields_within(feature))
        known += list(feature_paths({name: feature}))[1:]
    return known + [name for name in examples.spent_columns if name not in known]


def _refuse_unknown_names(examples: FileExamples, options: Options) -> None:
    known = _column_names(examples)
    known += [name for names in (options.label_columns or {}).values() for name in names]
    marked = columns_named_by(options.na_values)
    for names in (options.features, options.class_names, options.columns, marked):
        for name in names or ():
            if resolve_name(name, known) not in known:
                raise DataError(
                    f"The options name {name!r}, which is no column. {suggestion(name, known)}"
                )
