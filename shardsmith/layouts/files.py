"""Makes one example of each file, such as an image, labelled by a table or by its folder."""

import dataclasses
from collections.abc import Callable

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import labelling, left_out
from shardsmith.layouts.annotated import near_misses
from shardsmith.layouts.annotated.columns import add_annotated_columns
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.layouts.annotated.joining import join_annotations
from shardsmith.layouts.annotated.masks.pieces import with_masks, with_outline_digests
from shardsmith.layouts.assembly import assemble
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join.columns import add_joined_columns
from shardsmith.layouts.join.inputs import JoinInputs
from shardsmith.layouts.join.joining import Join, describing_table, join_metadata
from shardsmith.layouts.kinds import FEW_FILES
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.media_columns import add_media
from shardsmith.layouts.sidecars.columns import add_sidecars
from shardsmith.layouts.sidecars.finding import Sidecars
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.options import Options
from shardsmith.schema.types import features
from shardsmith.sources.listing import (
    Listing,
    SourceFile,
    refuse_links_out,
    refuse_undecodable_names,
)
from shardsmith.sources.media import registry
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.medium import Media
from shardsmith.sources.tables.opening import table_files

_NAME_FEATURE = "file_name"


def find_layout(
    listing: Listing,
    options: Options,
    hook: Hook | None,
    if_undescribed: Callable[[Workspace], OpenedSource] | None = None,
) -> Layout:
    """Returns the layout of a listing in which each file of one medium is an example.

    `if_undescribed` opens the source instead, if it has tables and none describes the files.
    """
    candidates = listing.matching(options.images) if options.images else listing.files
    medium = registry.commonest_medium(candidates)
    files = [file for file in candidates if file.suffix in medium.suffixes]
    if options.images and not files:  # The user chose them, so their suffixes do not matter.
        tables = set(table_files(candidates))
        files = [file for file in candidates if file not in tables]
    if not files:
        sought = f"file that matches {options.images!r}" if options.images else "images"
        raise DataError(f"{listing.root} has no {sought}. Set images to a glob of the files.")
    if not options.follow_links:
        refuse_links_out(files)
    refuse_undecodable_names(files)
    media, column_types = medium(medium.kind, options), dict(options.features or {})
    if registry.is_declared_as_file(media.name, options):
        media = registry.media_for(media.name, files[0], options)
        del column_types[media.name]
    table_options = dataclasses.replace(options, features=column_types or None)
    annotations = FoundAnnotations.find(listing, options, files)
    sidecars = Sidecars.find(listing, files, files, options)
    join_inputs = JoinInputs.find(
        sidecars.hidden_from(listing), files, table_options, hook, annotations.locations
    )
    source = _FileSource(
        listing, files, media, join_inputs, annotations, sidecars, options, if_undescribed
    )
    describing = [*annotations.locations, *sidecars.locations]
    locations = [*(file.location for file in files), *describing]
    describing += [table.location for table in join_inputs.tables]
    return Layout(join_inputs.tables, source.open, locations, growing_files=describing)


@dataclasses.dataclass(frozen=True)
class _FileSource:
    """Holds what the names of a source's files show, and opens those files as examples."""

    listing: Listing
    files: list[SourceFile]
    media: Media
    join_inputs: JoinInputs
    annotations: FoundAnnotations
    sidecars: Sidecars
    options: Options
    if_undescribed: Callable[[Workspace], OpenedSource] | None

    def open(self, workspace: Workspace) -> OpenedSource:
        if self.if_undescribed and self.join_inputs.candidates:
            examples = FileExamples.of(self.files, PathSplits.of(self.files, self.options).splits)
            are_many = len(self.files) > FEW_FILES  # A few may only illustrate a list of names.
            if not describing_table(examples, self.join_inputs, workspace, counts_lists=are_many):
                return self.if_undescribed(workspace)
        tables = [] if self.annotations else self.join_inputs.tables
        with near_misses.explaining_results(tables, self.options):
            return self._open(workspace)

    def _open(self, workspace: Workspace) -> OpenedSource:
        options, findings, name = self.options, workspace.findings, self.media.name
        path_splits = PathSplits.of(self.files, options)
        examples = FileExamples.of(self.files, path_splits.splits)
        join, annotated = None, None
        if self._reads_annotations(examples, workspace):
            examples, annotated = join_annotations(examples, self.annotations, options, workspace)
            tables_used: list[str] = []
        else:
            examples, join, tables_used = join_metadata(examples, self.join_inputs, [], workspace)
        tables_used += self.annotations.locations

        if options.label_pattern:
            examples = labelling.add_labels_from_names(
                examples, options.label_pattern, options, findings
            )
        elif annotated is not None:
            examples = labelling.add_labels_beside_objects(examples, path_splits, options, findings)
        elif join is None:
            if options.metadata is None and options.sidecars is None:
                near_misses.warn_of_labels_in_pixels(self.listing, self.files, findings)
            examples = labelling.add_labels_from_folders(
                examples, path_splits, self.media.file_noun, options, findings
            )
        path_splits.warn_of_doubts(examples.splits, "label" in examples.columns, findings)
        examples = add_media(examples, self._choose_media(join, findings), self.files, workspace)

        key = None
        if join is not None:
            examples, key = add_joined_columns(examples, join, [name, _NAME_FEATURE], findings)
        elif options.id_pattern:
            examples = labelling.add_groups(examples, options.id_pattern, findings)
            key = labelling.GROUP_FEATURE
        if annotated is not None:
            examples = add_annotated_columns(examples, annotated, options, findings)
            examples = with_outline_digests(examples, annotated.annotations)
        names = pa.array([file.name for file in self.files], arrays.TEXT)
        examples = examples.with_column(_NAME_FEATURE, names, features.Text())
        examples, beside = add_sidecars(examples, self.sidecars, tables_used, options, workspace)

        left_out.report_beside_examples(
            self.listing, self.files, tables_used + beside, options, findings
        )
        source = assemble(examples, self.listing.root, key or _NAME_FEATURE, options, workspace)
        return source if annotated is None else with_masks(source, annotated.annotations)

    def _reads_annotations(self, examples: FileExamples, workspace: Workspace) -> bool:
        """Tells whether annotations are the metadata. A table of the examples comes first."""
        if not self.annotations:
            return False
        table = describing_table(examples, self.join_inputs, workspace)
        name = self.annotations.choices[0].group.name
        if table is not None:
            workspace.findings.warn(
                f"Joined {table}, and left out the annotations in {name}. Set metadata to the one "
                "that you mean."
            )
        elif self.join_inputs.hook is not None:
            raise DataError(f"transform changes tables, and {name} has annotations. Leave it out.")
        return table is None

    def _choose_media(self, join: Join | None, findings: Findings) -> Media:
        """Keeps the files as they are, if a type of integer may be meant for a column of ids."""
        media, name = self.media, self.media.name
        is_integer = isinstance(media, GridMedia) and media.dtype.kind in "iu" and not media.shape
        column = join.table.columns.get(name) if join else None
        if not is_integer or column is None or not pa.types.is_integer(column.type):
            return media
        findings.warn(
            f"{name!r} is also a column of integers, so its type in features was not applied to "
            f"the files. To read them as numbers, add a shape, as in {name}=int32[?,?]. "
            "Otherwise leave it out of features."
        )
        return registry.commonest_medium(self.files)(name, self.options)
