"""Makes one example of each id that several files share: grids, or images with masks."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts import labelling, left_out
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.layouts.assembly import assemble
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join.columns import add_joined_columns
from shardsmith.layouts.join.file_ids import IdRule
from shardsmith.layouts.join.inputs import JoinInputs
from shardsmith.layouts.join.joining import join_metadata
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.media_columns import add_media
from shardsmith.layouts.pairing import doubts
from shardsmith.layouts.pairing.absent import add_media_with_gaps
from shardsmith.layouts.pairing.grouping import Groups, group_files
from shardsmith.layouts.pairing.patterns import ID, are_arrays, files_by_pattern, id_regex
from shardsmith.layouts.pairing.usual_names import recognise_patterns
from shardsmith.layouts.sidecars.columns import add_sidecars
from shardsmith.layouts.sidecars.finding import Sidecars
from shardsmith.layouts.steps.columns import ID_FEATURE
from shardsmith.layouts.steps.layout import add_paired_arrays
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
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.media.mask import MaskMedia
from shardsmith.sources.media.medium import Media
from shardsmith.sources.media.raster import RasterMedia


def find_layout(
    listing: Listing, options: Options, hook: Hook | None, patterns: Mapping[str, str] | None
) -> Layout:
    """Returns the layout of a listing in which each feature has a pattern of file names."""
    patterns = patterns or options.pairs or recognise_patterns(listing.files)
    if not patterns:
        raise DataError(
            f"The names in {listing.root} show no pairs. Set pairs to a pattern for each feature, "
            "as in input=input_{id}.csv,label=label_{id}.csv."
        )
    files = files_by_pattern(listing, patterns)
    all_files = [file for name in files for file in files[name]]
    if not options.follow_links:
        refuse_links_out(all_files)
    refuse_undecodable_names(all_files)
    plain = [name for name in files if not are_arrays(files[name])]
    media = [registry.media_for(name, files[name][0], options) for name in plain]
    if len(plain) == len(files) and (options.variables or options.along):
        raise DataError("variables and along are for array files, and pairs names none.")
    column_types = {
        name: declared for name, declared in (options.features or {}).items() if name not in files
    }
    class_names = {
        name: classes
        for name, classes in (options.class_names or {}).items()
        if resolve_name(name, files) not in files
    }
    table_options = dataclasses.replace(options, features=column_types, class_names=class_names)
    leads = next((files[name] for name in files if ID in patterns[name]), all_files[:1])
    sidecars = Sidecars.find(listing, leads, all_files, options)
    annotations = _find_annotations(listing, all_files, options)
    join_inputs = JoinInputs.find(
        sidecars.hidden_from(listing), all_files, table_options, hook, annotations.locations
    )
    source = _PairSource(
        listing, patterns, files, media, join_inputs, sidecars, annotations, options
    )
    locations = [*(file.location for file in all_files), *sidecars.locations]
    describing = [*sidecars.locations, *(table.location for table in join_inputs.tables)]
    return Layout(join_inputs.tables, source.open, locations, growing_files=describing)


def _find_annotations(
    listing: Listing, paired: list[SourceFile], options: Options
) -> FoundAnnotations:
    """Finds the annotations that lie beside pairs, so that they are not taken for tables."""
    images = [file for file in paired if file.suffix in ImageMedia.suffixes]
    annotations = FoundAnnotations.find(listing, options, images)
    if not images or not {file.location for file in paired}.isdisjoint(annotations.locations):
        return dataclasses.replace(annotations, choices=[])  # Its label files are grids.
    if annotations and options.metadata is not None:
        raise DataError("Annotations cannot be joined with pairs. Leave out pairs or metadata.")
    return annotations


@dataclasses.dataclass(frozen=True)
class _PairSource:
    """Holds what the names of paired files show, and opens those files as examples."""

    listing: Listing
    patterns: Mapping[str, str]
    files: dict[str, list[SourceFile]]
    media: list[Media]
    join_inputs: JoinInputs
    sidecars: Sidecars
    annotations: FoundAnnotations
    options: Options

    def open(self, workspace: Workspace) -> OpenedSource:
        options, findings = self.options, workspace.findings
        rasters = {media.name: media for media in self.media if isinstance(media, RasterMedia)}
        optional = rasters if options.unmatched == "keep" else {}
        groups = group_files(self.files, self.patterns, optional, options)
        if not groups.ids:
            raise DataError.listing(groups.problems, "No example is left to build from.")
        if groups.problems and self.annotations and options.unmatched == "error":
            mend = "To build the pairs that are whole, set unmatched to skip."
            raise DataError.listing(groups.problems, f"{mend} {self._objects_advice()}")
        findings.add_problems(groups.problems)
        if not options.pairs and len(self.patterns) > 1:
            findings.infer_option("pairs", self.patterns)
            findings.note(f"Paired {' with '.join(self.patterns.values())}.")

        id_rules = [IdRule(None)]
        if ID in self.patterns[groups.lead]:
            id_rules.append(IdRule(id_regex(self.patterns[groups.lead])))
        examples = FileExamples.of(groups.files[groups.lead], groups.splits)
        examples, join, tables_used = join_metadata(examples, self.join_inputs, id_rules, workspace)
        if self.annotations:
            tables_used += self.annotations.locations
            findings.warn(
                f"Made pairs, and left out the annotations. {self._objects_advice()} To keep the "
                "pairs, set metadata to ''."
            )
        groups.path_splits.warn_of_doubts(examples.splits, False, findings)
        if not options.pairs and self.media:
            self._question_the_guess(groups, is_labelled=join is not None, findings=findings)
        for media in self.media:
            files, is_absent = groups.files[media.name], groups.absent.get(media.name)
            if is_absent is None:
                examples = add_media(examples, media, files, workspace)
            else:
                examples = add_media_with_gaps(
                    examples, rasters[media.name], files, is_absent, workspace
                )
        examples = _reject_masks_of_other_proportions(examples, findings)

        key = None
        if join is not None:
            examples, key = add_joined_columns(examples, join, list(self.patterns), findings)
        elif options.id_pattern:
            examples = labelling.add_groups(examples, options.id_pattern, findings)
            key = labelling.GROUP_FEATURE
        if options.label_pattern:
            examples = labelling.add_labels_from_names(
                examples, options.label_pattern, options, findings
            )
        if key != ID_FEATURE:
            ids = pa.array(groups.ids, arrays.TEXT)
            examples = examples.with_column(ID_FEATURE, ids, features.Text())
        if key is None or not options.id_pattern:  # Only id_pattern makes groups of examples.
            key = ID_FEATURE
        examples, beside = add_sidecars(examples, self.sidecars, tables_used, options, workspace)
        if stepped := {name: files for name, files in self.files.items() if are_arrays(files)}:
            examples = add_paired_arrays(
                examples, stepped, self.patterns, groups, options, workspace
            )

        all_files = [file for files in self.files.values() for file in files]
        left_out.report_beside_examples(
            self.listing, all_files, tables_used + beside, options, findings
        )
        return assemble(examples, self.listing.root, key, options, workspace)

    def _objects_advice(self) -> str:
        """Says how to build from the annotations."""
        photos = next(iter(self.patterns.values())).replace(ID, "*")
        return (
            "To build the annotated objects instead, set metadata to "
            f"{self.annotations.choices[0].group.name!r} and images to {photos!r}."
        )

    def _question_the_guess(self, groups: Groups, is_labelled: bool, findings: Findings) -> None:
        """Asks or warns where files that were paired by their names may mean something else."""
        if self.options.label_pattern:  # The user has said what the words in the paths are.
            return
        if not all(isinstance(media, GridMedia) for media in self.media):
            doubts.warn_of_class_folders(self.patterns, groups, findings)
        elif len(self.patterns) > 1 or not is_labelled:
            doubts.question_variables(self.patterns, groups, findings)
            doubts.warn_of_grids_named_as_their_folders(self.patterns, groups, findings)


def _reject_masks_of_other_proportions(examples: FileExamples, findings: Findings) -> FileExamples:
    """Rejects the masks that seem to be of another picture. One may be coarser than its image."""
    columns = examples.media_columns.values()
    images = [column for column in columns if isinstance(column.media, ImageMedia)]
    masks = [column for column in columns if isinstance(column.media, MaskMedia)]
    if not images or not masks:
        return examples
    image_sizes, mask_sizes = images[0].heights_and_widths(), masks[0].heights_and_widths()
    scales = mask_sizes.max(axis=1, keepdims=True) / image_sizes.max(axis=1, keepdims=True)
    is_off = (abs(image_sizes * scales - mask_sizes) > 1).any(axis=1)
    if masks[0].is_absent is not None:
        is_off &= ~masks[0].is_absent
    rejected = np.flatnonzero(is_off & examples.is_kept).tolist()
    for index in rejected:
        reason = "it is {}x{}, and its image is {}x{}.".format(
            *mask_sizes[index], *image_sizes[index]
        )
        problem = Problem(masks[0].files[index].name, reason, kind=ProblemKind.WRONG_SHAPE)
        findings.add_problems([problem])
    return examples.without(rejected)
