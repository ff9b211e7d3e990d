"""Gives images the splits, features and objects that their annotations state."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.findings import Findings
from shardsmith.core.names import is_chosen, with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.annotated.classes import ObjectClasses, settle_classes
from shardsmith.layouts.annotated.finding import Choice, FoundAnnotations
from shardsmith.layouts.annotated.matching import NO_IMAGE, match_images
from shardsmith.layouts.annotated.merging import merge_parts
from shardsmith.layouts.annotated.objects import OBJECTS, StatedObjects, add_objects
from shardsmith.layouts.box_checks import Canvases
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.splits.from_metadata import warn_of_crossed_splits
from shardsmith.layouts.splits.of_tables import splits_of_metadata_files
from shardsmith.options import Options
from shardsmith.schema.conform import conform
from shardsmith.schema.declared import declared_features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.image_files.opening import SIDEWAYS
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
_LABEL = f"{OBJECTS}/label"


@dataclasses.dataclass(frozen=True)
class AnnotationJoin:
    """Holds a group's annotations, and the example that each of their images is.

    Attributes:
        choice: The group and its format.
        annotations: What it says.
        classes: The classes of its objects.
        example_of_row: For each row of its images, the example, or `NO_IMAGE`.
        row_of_example: The reverse, with nulls.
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


def add_annotated_columns(
    examples: FileExamples, join: AnnotationJoin, options: Options, findings: Findings
) -> FileExamples:
    """Adds the features that `columns` keeps, to examples that have their images."""
    annotations = join.annotations
    examples = _reject_other_sizes(examples, join, options, findings)
    names = [name for name in annotations.features if name in annotations.images.column_names]
    examples = _add_image_features(examples, join, names, options, findings)

    if annotations.objects is not None:
        objects = _objects_of(examples, join, annotations.objects)
        is_unlabelled = arrays.to_numpy(join.row_of_example.is_null())
        is_unlabelled &= not join.choice.format.has_sparse_files
        examples = add_objects(examples, objects, is_unlabelled, options, findings)
        if is_chosen(_LABEL, options.columns):
            examples = _with_source_ids(examples, join.classes, findings)
        names += [OBJECTS, *(f"{OBJECTS}/{name}" for name in objects.field_names())]
    return dataclasses.replace(examples, spent_columns=names)


def _add_image_features(
    examples: FileExamples,
    join: AnnotationJoin,
    names: list[str],
    options: Options,
    findings: Findings,
) -> FileExamples:
    """Adds what is stated of whole images, in the types that `features` gives."""
    specs = with_resolved_keys(options.features or {}, names)
    if others := specs.keys() - {*names, *examples.media_columns, *examples.columns, "file_name"}:
        raise DataError(
            f"features names {min(others)!r}, and with annotations it can set only the types of "
            f"{list_some([*examples.media_columns, *names])}. Leave it out."
        )
    declared = declared_features(Options(features={n: specs[n] for n in names if n in specs}))
    for name in names:
        if is_chosen(name, options.columns):
            feature = declared.get(name, join.annotations.features[name])
            values, misfits = conform(Column(join.of_examples(name)), feature, loose=True)
            findings.add_problems(
                [
                    Problem(examples.files[row].name, why, column=name)
                    for row, why in misfits.items()
                ]
            )
            examples = examples.without(misfits).with_column(name, values, feature)
    return examples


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
    declared = with_resolved_keys(declared, [_LABEL, "label"])
    if others := declared.keys() - {_LABEL, "label"}:
        raise DataError(f"class_names names {min(others)!r}. For annotations, it takes {_LABEL}.")
    if options.label_pattern:  # Then `label` is that of the whole image.
        declared.pop("label", None)
    label = declared.get(_LABEL, declared.get("label"))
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


def _reject_other_sizes(
    examples: FileExamples, join: AnnotationJoin, options: Options, findings: Findings
) -> FileExamples:
    """Rejects the images whose stated size is not their own. A size of 0 is none."""
    if join.annotations.objects is None:
        return examples
    sides = [join.of_examples(side).fill_null(0) for side in ("height", "width")]
    stated = np.stack(list(map(arrays.to_numpy, sides)), axis=1)
    sizes = Canvases.of(examples, options).sizes
    wrong = np.flatnonzero(((stated > 0) & (stated != sizes)).any(axis=1) & examples.is_kept)
    orientations = next(iter(examples.media_columns.values())).orientations()
    origins, problems = join.of_examples("origin"), []
    for index in wrong.tolist():
        (height, width), (stated_height, stated_width) = sizes[index], stated[index]
        advice = "Use the image that was annotated, or scale the annotations and mend the size."
        if orientations[index] in SIDEWAYS and (stated_height, stated_width) == (width, height):
            other = "upright" if options.exif_frame == "stored" else "stored"
            advice = f"EXIF turns it, so set exif_frame to {other}."
        reason = (
            f"it gives {examples.files[index].name} a width of {stated_width:g} and a height of "
            f"{stated_height:g}, but they are {width} and {height}. {advice}"
        )
        problems.append(Problem(origins[index].as_py(), reason, kind=ProblemKind.WRONG_SIZE))
    findings.add_problems(problems)
    return examples.without(wrong)


def _objects_of(examples: FileExamples, join: AnnotationJoin, table: pa.Table) -> StatedObjects:
    """Returns the objects of the kept examples, in the order of those."""
    annotations = join.annotations
    rows = table["image"].to_numpy()
    owners = join.example_of_row[rows]
    chosen = np.flatnonzero((owners != NO_IMAGE) & examples.is_kept[owners])
    chosen = chosen[np.argsort(owners[chosen], kind="stable")]
    if "shape" in table.column_names:  # Outlines are too large to copy.
        table = table.drop_columns("shape").append_column("shape", pa.array(np.arange(len(table))))
    table = table.append_column("class_name", join.classes.labels).take(chosen)
    origins = annotations.images["origin"].dictionary_encode().take(rows[chosen])
    return StatedObjects(
        table.append_column("origin", origins),
        owners[chosen],
        join.classes.names,
        annotations.in_pixels,
        {name: type_ for name, type_ in annotations.features.items() if name in table.column_names},
        annotations.keypoint_layout,
        annotations.shapes,
    )


def _with_source_ids(
    examples: FileExamples, classes: ObjectClasses, findings: Findings
) -> FileExamples:
    """Stores the id that the files give each label, which their own tools expect."""
    ids = {
        label: classes.source_ids[name]
        for label, name in enumerate(classes.names)
        if name in classes.source_ids
    }
    if not ids:
        return examples
    if list(ids) != list(ids.values()):
        findings.note(f"Numbered the classes from 0. The lookup {_LABEL!r} has the files' own ids.")
    lookup = {_LABEL: list(ids), "category_id": list(ids.values())}
    return dataclasses.replace(examples, lookups=examples.lookups | {_LABEL: lookup})
