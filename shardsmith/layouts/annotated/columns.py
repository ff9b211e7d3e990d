"""Gives images the features and objects that their annotations state."""

import dataclasses

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column
from shardsmith.core.findings import Findings
from shardsmith.core.names import is_chosen, with_resolved_keys
from shardsmith.errors import DataError, Problem, ProblemKind, list_some
from shardsmith.layouts.annotated.classes import ObjectClasses
from shardsmith.layouts.annotated.joining import LABEL_PATH, AnnotationJoin
from shardsmith.layouts.annotated.matching import NO_IMAGE
from shardsmith.layouts.annotated.objects import OBJECTS, StatedObjects, add_objects
from shardsmith.layouts.box_checks import Canvases
from shardsmith.layouts.examples import FileExamples
from shardsmith.options import Options
from shardsmith.schema.conform import conform
from shardsmith.schema.declared import declared_features
from shardsmith.sources.media.image_files.opening import SIDEWAYS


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
        if is_chosen(LABEL_PATH, options.columns):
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
        findings.note(
            f"Numbered the classes from 0. The lookup {LABEL_PATH!r} has the files' own ids."
        )
    lookup = {LABEL_PATH: list(ids), "category_id": list(ids.values())}
    return dataclasses.replace(examples, lookups=examples.lookups | {LABEL_PATH: lookup})
