"""Makes one table of images and one of objects from the parts that a format has parsed."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.errors import DataError
from shardsmith.sources.tables.annotations.model import Annotations

_OPTIONAL_IMAGE_COLUMNS = {
    "other_file": arrays.TEXT,
    "split": arrays.TEXT,
    "width": pa.float64(),
    "height": pa.float64(),
    "is_faulty": pa.bool_(),
}


def merge_parts(parts: Sequence[Annotations], name: str) -> Annotations:
    """Returns the parts as one, with every optional column of images, and with no classes.

    Raises:
        DataError: If the parts of the group called `name` cannot share features.
    """
    layouts = {part.keypoint_layout for part in parts} - {None}
    if len(layouts) > 1:
        raise DataError(
            f"The files of {name} declare different keypoints. Make them agree, or set metadata "
            "to one of them."
        )
    images = _concatenate([part.images for part in parts], name)
    for column, type_ in _OPTIONAL_IMAGE_COLUMNS.items():
        if column not in images.column_names:
            images = images.append_column(column, pa.nulls(len(images), type_))

    first_rows = arrays.offsets_of(np.array([len(part.images) for part in parts]))
    objects = [
        _with_rows_from(part.objects, int(first_row))
        for part, first_row in zip(parts, first_rows, strict=False)
        if part.objects is not None
    ]
    return dataclasses.replace(
        parts[0],
        images=images,
        objects=_concatenate(objects, name) if objects else None,
        classes=None,
        features={column: type_ for part in parts for column, type_ in part.features.items()},
        keypoint_layout=layouts.pop() if layouts else None,
        problems=[problem for part in parts for problem in part.problems],
    )


def _with_rows_from(objects: pa.Table, first_row: int) -> pa.Table:
    rows = pc.add(objects["image"].cast(pa.int64()), first_row)
    return objects.drop_columns("image").append_column("image", rows)


def _concatenate(tables: list[pa.Table], name: str) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise DataError(
            f"The files of {name} disagree on a type ({error}). Make them agree, or set metadata "
            "to one of them."
        ) from None
