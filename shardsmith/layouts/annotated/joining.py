"""Reads a group of annotations, and matches them with the images and their splits."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.names import with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, ProblemKind
from shardsmith.layouts.annotated.classes import ObjectClasses, settle_classes
from shardsmith.layouts.annotated.finding import Choice, FoundAnnotations
from shardsmith.layouts.annotated.matching import NO_IMAGE, match_images
from shardsmith.layouts.annotated.merging import merge_parts
from shardsmith.layouts.annotated.objects import OBJECTS
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.splits.from_metadata import warn_of_crossed_splits
from shardsmith.layouts.splits.of_tables import splits_of_metadata_files
from shardsmith.options import Options
from shardsmith.schema.declared import declared_features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.storage import paths

_OPTIONS_FOR_TABLES = (
    "box_columns",
    "box_format",
    "group_as",
    "id_column",
    "lookups",
    "label_columns",
    "na_values",
)
LABEL_PATH = f"{OBJECTS}/label"


@dataclasses.dataclass(frozen=True)
class AnnotationJoin:
    """Holds a group's annotations, and the example that each of their images is.

    Attributes:
        choice: The group and its format.
        annotations: What the group's files state.
        classes: The classes of its objects.
        example_of_row: For each row of its images, the example, or `NO_IMAGE`.
        row_of_example: For each example, its row of those images, or null.
    """

    choice: Choice
    annotations: Annotations
    classes: ObjectClasses
    example_of_row: np.ndarray
    row_of_example: pa.Array

    def of_examples(self, column: str) -> pa.Array:
        """Returns a column of the images, with a value for each example."""
        return arrays.single_array(self.annotations.images[column]).take(self.row_of_example)


def join_annotations(
    examples: FileExamples, found: FoundAnnotations, options: Options, workspace: Workspace
) -> tuple[FileExamples, AnnotationJoin]:
    """Reads the annotations, gives the examples their splits, and rejects the unmatched ones."""
    findings, choice = workspace.findings, found.only_choice()
    name = choice.group.name
    _refuse_idle_options(choice, options)
    search = found.search
    parts = choice.format.read_group(choice.group, search, options, workspace)
    if not parts:
        raise DataError(f"{name} describes no image. Set metadata to '' to build without it.")
    classes = settle_classes(parts, _given_classes(options), findings)
    annotations = merge_parts(parts, name)
    matches = match_images(annotations.images, examples, paths.absolute(search.listing.root))
    findings.add_problems([*annotations.problems, *matches.problems])

    rows = np.flatnonzero(matches.examples != NO_IMAGE)
    row_of_example = np.full(len(examples), NO_IMAGE)
    row_of_example[matches.examples[rows]] = rows
    has_no_row = row_of_example == NO_IMAGE
    join = AnnotationJoin(
        choice, annotations, classes, matches.examples, pa.array(row_of_example, mask=has_no_row)
    )
    is_faulty = arrays.to_numpy(join.of_examples("is_faulty").fill_null(False))
    examples = examples.without([*matches.contested, *np.flatnonzero(is_faulty)])
    if options.unmatched != "keep" and not choice.format.has_sparse_files:
        unnamed = np.flatnonzero(has_no_row & examples.is_kept).tolist()
        reason = f"{name} does not describe it."
        examples = examples.reject(unnamed, reason, ProblemKind.NO_ROW, findings)

    findings.note(f"Read {choice.format.name} annotations from {name}.")
    if options.metadata is None:
        findings.infer_option("metadata", name)
    return _with_splits(examples, join, options, findings), join


def _refuse_idle_options(choice: Choice, options: Options) -> None:
    given = options.given()
    for name in _OPTIONS_FOR_TABLES:
        if name in given:
            raise DataError(
                f"{name} is for tables, and {choice.group.name} has {choice.format.name} "
                "annotations. Leave it out, or set metadata to a table or to ''."
            )
    if options.tile:
        raise DataError("Objects cannot be cut into tiles. Leave tile out, or set metadata to ''.")


def _given_classes(options: Options) -> list[str] | None:
    """Returns the classes that `class_names` lists for the objects."""
    declared = declared_features(Options(class_names=options.class_names))
    declared = with_resolved_keys(declared, [LABEL_PATH, "label"])
    if others := declared.keys() - {LABEL_PATH, "label"}:
        raise DataError(
            f"class_names names {min(others)!r}. For annotations, it takes {LABEL_PATH}."
        )
    if options.label_pattern:  # Then `label` is that of the whole image.
        declared.pop("label", None)
    label = declared.get(LABEL_PATH, declared.get("label"))
    return None if label is None else label.names


def _with_splits(
    examples: FileExamples, join: AnnotationJoin, options: Options, findings: Findings
) -> FileExamples:
    """Takes each split from the user, the annotations, the image's path or its annotation's."""
    origins = join.of_examples("origin").to_pylist()
    stated: Sequence[str | None] = join.of_examples("split").to_pylist()
    of_origin = {}
    if not all(examples.splits) and not all(stated):
        # The name of a file about one image says no more than that image's own.
        stems = {file.stem for file in examples.files}
        files = [SourceFile(name, name) for name in dict.fromkeys(origins) if name]
        files = [file for file in files if file.stem not in stems]
        splits = splits_of_metadata_files(files, options)
        of_origin = {file.name: split for file, split in zip(files, splits, strict=True)}
    splits = [
        file.split or own or of_path or of_origin.get(origin)
        for file, own, of_path, origin in zip(
            examples.files, stated, examples.splits, origins, strict=True
        )
    ]
    kept = np.flatnonzero(examples.is_kept)
    matches = pd.DataFrame({"left": kept, "right": kept})
    final = pd.Series([split or "" for split in splits])
    warn_of_crossed_splits(examples, matches, final, None, join.choice.group.name, findings)
    return dataclasses.replace(examples, splits=splits)
