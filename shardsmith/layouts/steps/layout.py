"""Finds the array files of pairs, and the layout of array files that are only cut into tiles."""

from collections.abc import Mapping, Sequence
from functools import partial

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import left_out
from shardsmith.layouts.assembly import assemble
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.pairing.grouping import Groups
from shardsmith.layouts.pairing.patterns import ID
from shardsmith.layouts.pairing.usual_names import recognise_patterns
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.layouts.steps.columns import ID_FEATURE, FileIds, add_steps
from shardsmith.layouts.steps.matching import PairedSeries
from shardsmith.layouts.steps.opening import open_files, variables_by_feature
from shardsmith.options import FIELDS, Options
from shardsmith.schema.types import features
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.media.registry import media_suffixes
from shardsmith.sources.tables.damaged_arrays import skip_damaged

_JOINING_OPTIONS_THAT_APPLY = ("unmatched", "follow_links")


def add_paired_arrays(
    examples: FileExamples,
    files: Mapping[str, Sequence[SourceFile]],
    patterns: Mapping[str, str],
    groups: Groups,
    options: Options,
    workspace: Workspace,
) -> FileExamples:
    """Adds the features of pairs that come from array files, given all the files of each."""
    if options.window:
        raise DataError("window does not go with pairs. Leave one of them out.")
    runs = []
    for name, variables in variables_by_feature(files, options).items():
        has_id = ID in patterns[name]
        own = groups.files[name] if has_id else files[name]
        opened = open_files(own, name, variables, options, workspace)
        scopes = range(len(own)) if has_id else _splits_of(own, options, workspace)
        runs.append(PairedSeries(name, [opened[file.location] for file in own], scopes, has_id))
    file_ids = FileIds(groups.lead, groups.ids) if ID in patterns[groups.lead] else None
    return add_steps(examples, runs, file_ids, options, workspace)


def files_to_tile(listing: Listing, options: Options) -> list[SourceFile]:
    """Returns the array files of a source, if `tile` is set."""
    if not options.tile:
        return []
    is_chosen = options.files or options.variables or options.along
    if not is_chosen and (
        listing.with_suffix(media_suffixes()) or recognise_patterns(listing.files)
    ):
        return []  # Beside other grids, such a file is more often a model than data.
    files = listing.matching(options.files) if options.files else listing.files
    return [file for file in files if file.suffix in ARRAY_SUFFIXES]


def layout_of_tiles(
    listing: Listing, files: list[SourceFile], options: Options, hook: Hook | None
) -> Layout:
    """Returns the layout in which each tile of each step of some array files is an example."""
    idle = [
        name
        for name in options.given()
        if FIELDS[name].metadata["group"] in ("joining", "images")
        if name not in _JOINING_OPTIONS_THAT_APPLY
    ]
    if idle or hook:
        raise DataError(
            f"{[*idle, 'transform'][0]} does not go with tiles of arrays. Leave it out."
        )
    if not options.follow_links:
        refuse_links_out(files)
    return Layout([], partial(_open, listing, files, options), [file.location for file in files])


def _splits_of(
    files: Sequence[SourceFile], options: Options, workspace: Workspace
) -> Sequence[str | None]:
    path_splits = PathSplits.of(files, options)
    path_splits.warn_of_doubts(path_splits.splits, False, workspace.findings)
    return path_splits.splits


def _open(
    listing: Listing, listed: list[SourceFile], options: Options, workspace: Workspace
) -> OpenedSource:
    damaged = skip_damaged((file.location for file in listed), options, workspace)
    files = [file for file in listed if file.location not in damaged]
    opened = open_files(files, None, options.variables, options, workspace)
    ids = [file.name.removesuffix(file.suffix) for file in files]
    examples = FileExamples.of(files, _splits_of(files, options, workspace))
    examples = examples.with_column(ID_FEATURE, pa.array(ids, arrays.TEXT), features.Text())
    run = PairedSeries("arrays", list(opened.values()), range(len(files)), has_id=True)
    examples = add_steps(examples, [run], FileIds(run.name, ids), options, workspace)
    if not examples.media_columns:
        raise DataError("No variable is a grid. Leave tile out, or set along to another axis.")
    if not options.files:
        left_out.report_beside_examples(listing, listed, [], options, workspace.findings)
    return assemble(examples, listing.root, ID_FEATURE, options, workspace)
