"""Checks annotated objects against their images, and makes the fields that are stored."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.names import is_chosen
from shardsmith.errors import Problem, ProblemKind, counted
from shardsmith.layouts.annotated.keypoints import check_keypoints
from shardsmith.layouts.annotated.masks.field import check_masks
from shardsmith.layouts.box_checks import Canvases, check_boxes, some_images, warn_of_changed_boxes
from shardsmith.layouts.examples import FileExamples
from shardsmith.options import Options
from shardsmith.schema.keypoints import KeypointLayout, keypoints_feature
from shardsmith.schema.object_masks import object_mask_feature
from shardsmith.schema.types import Feature, features

OBJECTS = "objects"
_SIDES = ("left", "top", "right", "bottom")


@dataclasses.dataclass(frozen=True)
class StatedObjects:
    """Holds the objects of the images that were found, in the order of their examples.

    Attributes:
        table: The columns of `Annotations.objects`, with the `origin` of each object and the
            `class_name` that its label stands for.
        owners: Each one's example.
        class_names: All the classes.
        in_pixels: Whether coordinates are pixels, or else fractions.
        features: The types of the further columns.
        keypoint_layout: What their keypoints are.
        shapes: The outlines, if there are any. The table's `shape` is a row of these.
    """

    table: pa.Table
    owners: np.ndarray
    class_names: list[str]
    in_pixels: bool
    features: Mapping[str, Feature]
    keypoint_layout: KeypointLayout | None
    shapes: pa.ChunkedArray | None

    def column(self, name: str) -> pa.Array:
        """Returns a column as one array."""
        return arrays.single_array(self.table[name])

    def field_names(self) -> list[str]:
        """Returns the fields that the objects can have."""
        keypoints = ["keypoints"] if self.keypoint_layout else []
        mask = [] if self.shapes is None else ["mask"]
        return ["bbox", "label", *self.features, *keypoints, *mask]


class _ObjectField(NamedTuple):
    """Holds one field of every object."""

    values: pa.Array
    feature: Feature


class Faults:
    """Collects the first problem of each object."""

    def __init__(self, objects: StatedObjects, examples: FileExamples) -> None:
        self._objects, self._files = objects, examples.files
        self.is_bad = np.zeros(len(objects.owners), bool)
        self.problems: list[Problem] = []

    def add(
        self,
        is_at_fault: np.ndarray,
        reason: str | Callable[[int], str],
        kind: ProblemKind = ProblemKind.BAD_OBJECT,
    ) -> None:
        """Reports some objects. `reason` may be a function of an object's row."""
        rows = np.flatnonzero(is_at_fault & ~self.is_bad)
        self.is_bad |= is_at_fault
        table = self._objects.table
        places = table.select({"origin", "line", "id"}.intersection(table.column_names))
        for row, place in zip(rows.tolist(), places.take(rows).to_pylist(), strict=True):
            subject = "an object" if place.get("id") is None else f"annotation {place['id']}"
            image = self._files[self._objects.owners[row]].name
            text = f"{subject} of {image}: {reason if isinstance(reason, str) else reason(row)}"
            self.problems.append(Problem(place["origin"], text, place.get("line"), kind=kind))


def add_objects(
    examples: FileExamples,
    objects: StatedObjects,
    is_unlabelled: np.ndarray,
    options: Options,
    findings: Findings,
) -> FileExamples:
    """Adds `objects`. An image with a bad one is left out, since that would become background.

    Args:
        examples: The examples, with their images.
        objects: What the annotations say.
        is_unlabelled: For each example, whether nothing is known of its objects.
        options: The build's options.
        findings: Where problems and warnings go.
    """
    names = [
        name for name in objects.field_names() if is_chosen(f"{OBJECTS}/{name}", options.columns)
    ]
    if not names:
        return examples
    owners, faults = objects.owners, Faults(objects, examples)
    canvases = Canvases.of(examples, options).take(owners)
    fields = {
        name: _ObjectField(objects.column(name), type_) for name, type_ in objects.features.items()
    }
    if "label" in names:
        fields["label"] = _label_field(objects, faults)

    corners = _corners(objects.column("box"))
    checked = check_boxes(corners, objects.in_pixels, canvases, options)
    for is_at_fault, side, reason in checked.faults:
        faults.add(is_at_fault, partial(_describe_side, reason, corners, side))
    fields["bbox"] = _ObjectField(arrays.rows_as_lists(checked.boxes), features.BBoxFeature())

    lost_points = np.zeros(len(owners), np.int64)
    if objects.keypoint_layout and "keypoints" in names:
        count = len(objects.keypoint_layout.names)
        points = check_keypoints(objects.column("keypoints"), count, objects.in_pixels, canvases)
        for is_at_fault, reason in points.faults(options):
            faults.add(is_at_fault, reason)
        lost_points = points.outside_counts * ~checked.is_dropped
        fields["keypoints"] = _ObjectField(
            arrays.rows_as_lists(points.values), keypoints_feature(objects.keypoint_layout)
        )

    lacks_outline = np.zeros(len(owners), bool)
    if objects.shapes is not None and "mask" in names:
        rows = arrays.to_numpy(objects.column("shape"))
        masks = check_masks(objects.shapes, rows, objects.in_pixels, canvases)
        for is_at_fault, reason in masks.faults():
            faults.add(is_at_fault & ~checked.is_dropped, reason)
        lacks_outline = masks.is_absent & ~checked.is_dropped
        fields["mask"] = _ObjectField(masks.references, object_mask_feature())

    findings.add_problems(faults.problems)
    examples = examples.without(owners[faults.is_bad])
    warn_of_changed_boxes(checked, owners, examples, options, findings)
    _warn_of_lost_points(
        np.repeat(owners, lost_points * examples.is_kept[owners]), examples, findings
    )
    _warn_of_empty_masks(owners[lacks_outline & examples.is_kept[owners]], examples, findings)

    records = arrays.struct_array({name: fields[name].values for name in names})
    if checked.is_dropped.any():
        records, owners = records.filter(~checked.is_dropped), owners[~checked.is_dropped]
    offsets = arrays.offsets_of(np.bincount(owners, minlength=len(examples)))
    sequence = features.Sequence({name: fields[name].feature for name in names})
    values = arrays.nest(offsets, records, pa.array(is_unlabelled))
    return examples.with_column(OBJECTS, values, sequence)


def _label_field(objects: StatedObjects, faults: Faults) -> _ObjectField:
    labels, stated = objects.column("class_name"), objects.column("label")

    def reason(row: int) -> str:
        return (
            f"{stated[row].as_py()!r} is not among the {len(objects.class_names):,} classes. "
            "Mend it, or add it to them."
        )

    faults.add(arrays.to_numpy(labels.is_null()), reason, ProblemKind.UNKNOWN_CLASS)
    return _ObjectField(labels, features.ClassLabel(names=objects.class_names))


def _corners(boxes: pa.Array) -> np.ndarray:
    """Returns a row for each box. One that is not four numbers is NaN."""
    is_whole = arrays.to_numpy(pc.list_value_length(boxes).fill_null(0)) == len(_SIDES)
    if is_whole.all():  # Millions of boxes should not be copied.
        return arrays.to_numpy(boxes.flatten()).reshape(-1, len(_SIDES))
    corners = np.full((len(boxes), len(_SIDES)), np.nan)
    corners[is_whole] = arrays.to_numpy(boxes.filter(is_whole).flatten()).reshape(-1, len(_SIDES))
    return corners


def _describe_side(reason: str, corners: np.ndarray, side: int, row: int) -> str:
    return reason.format(f"its {_SIDES[side]} edge, at {corners[row, side]:g},")


def _warn_of_lost_points(owners: np.ndarray, examples: FileExamples, findings: Findings) -> None:
    if len(owners):
        findings.warn(
            f"Marked as unlabelled {counted(len(owners), 'keypoint')} that lay outside "
            f"{some_images(examples, owners)}. Mend the annotations to keep them."
        )


def _warn_of_empty_masks(owners: np.ndarray, examples: FileExamples, findings: Findings) -> None:
    if len(owners):
        findings.warn(
            f"Stored an empty mask for {counted(len(owners), 'object')} with no outline, in "
            f"{some_images(examples, owners)}. Add the outlines, or set columns to "
            "image,objects/bbox,objects/label for no masks."
        )
