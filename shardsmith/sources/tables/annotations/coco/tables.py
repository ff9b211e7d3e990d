"""Ties the annotations of one COCO file to its images, and finds those that cannot be read."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import TEXT, nest, offsets_of, single_array, to_numpy
from shardsmith.errors import Problem, ProblemKind, short_repr
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.schema.types import Feature, features, number_feature
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.coco import geometry
from shardsmith.sources.tables.annotations.coco.categories import Category, shared_layout
from shardsmith.sources.tables.annotations.coco.geometry import Items
from shardsmith.sources.tables.annotations.coco.items import FAULT
from shardsmith.sources.tables.annotations.model import Annotations

# For each further key of an annotation: its feature, and its value in those that lack the key.
_EXTRAS = {
    "iscrowd": ("is_crowd", pa.scalar(False)),
    "ignore": ("ignore", pa.scalar(False)),
    "area": ("area", pa.scalar(np.nan, pa.float32())),
    "score": ("score", pa.scalar(np.nan, pa.float32())),
    "caption": ("caption", pa.scalar("", TEXT)),
}


@dataclasses.dataclass
class CocoTables:
    """Gathers the annotations of one file, a part at a time.

    Attributes:
        file: The file.
        images: Its images, as `read_items` gives them.
        categories: Its categories, by their ids.
        keys: The keys that annotations have, here or in another split.
        has_captions: Whether its annotations are captions of whole images.
    """

    file: SourceFile
    images: pa.Table
    categories: Mapping[int, Category]
    keys: Collection[str]
    has_captions: bool

    def __post_init__(self) -> None:
        self._ids = single_array(self.images["id"])
        sides = [self.images[side].fill_null(0).to_numpy() for side in ("height", "width")]
        # The last row, of no stated size, stands for an image that the file lacks.
        self._sizes = np.vstack([np.column_stack(sides), [0, 0]])
        self._is_faulty = np.zeros(len(self.images), bool)
        self._layout = shared_layout(list(self.categories.values()))
        self._parts: list[pa.Table] = []
        self._problems = list(self._image_problems())
        self._annotation_count = 0

    def add(self, table: pa.Table) -> None:
        """Adds the next annotations, and leaves out those at fault."""
        if not len(table):
            return
        items = {name: single_array(table[name]) for name in table.column_names}
        rows = self._image_rows(items["image_id"])
        columns = {"image": pa.array(rows)}
        faults = [(to_numpy(items["image_id"].is_null()), "it has no image_id.")]
        if self.has_captions:
            columns["caption"] = items["caption"]
            faults.append((to_numpy(items["caption"].is_null()), "it has no caption."))
        else:
            columns |= self._object_columns(items, rows, faults)
        is_sound = self._report(items, rows, faults)
        part = pa.table(columns)
        self._parts.append(part if is_sound.all() else part.filter(is_sound))
        self._annotation_count += len(table)

    def annotations(self) -> Annotations:
        """Returns all that was added, in the neutral form."""
        images = self._image_columns()
        extras = {"image_id": _feature_of(self._ids.type)}
        if self.has_captions:
            images["captions"] = self._captions()
            extras["captions"] = features.Sequence(features.Text())
            return Annotations(pa.table(images), None, features=extras, problems=self._problems)
        objects = self._objects()
        for name, missing in _EXTRAS.values():
            if name in objects.column_names:
                extras[name] = _feature_of(missing.type)
        return Annotations(
            pa.table(images),
            objects,
            classes={id_: category.name for id_, category in self.categories.items()} or None,
            features=extras,
            keypoint_layout=self._layout if "keypoints" in objects.column_names else None,
            problems=self._problems,
        )

    def _image_rows(self, ids: pa.Array) -> np.ndarray:
        """Returns the row of the image that has each id, or -1. The id 7 is also "7"."""
        known = self._ids
        if ids.type != known.type:
            ids, known = ids.cast(TEXT), known.cast(TEXT)
        return to_numpy(pc.index_in(ids, known, skip_nulls=True).fill_null(-1)).astype(np.int64)

    def _object_columns(
        self, items: Items, rows: np.ndarray, faults: list[tuple[np.ndarray, str]]
    ) -> dict[str, pa.Array]:
        """Returns the columns of some objects, and adds to `faults`."""
        boxes = geometry.corners(items)
        columns = {
            "box": pa.FixedSizeListArray.from_arrays(boxes.ravel(), 4),
            "label": items["category_id"],
            "id": items["id"],
        }
        faults.append((to_numpy(items["category_id"].is_null()), "it has no category_id."))
        faults += geometry.box_faults(items, boxes)
        for key, (name, missing) in _EXTRAS.items():
            if key in self.keys:
                columns[name] = items[key].cast(missing.type, safe=False).fill_null(missing)
        shapes = geometry.shapes(items)
        if shapes.null_count < len(shapes):
            columns["shape"] = shapes
            reason = "the size of its run lengths is not the height and width of its image."
            faults.append((geometry.has_other_size(items, self._sizes[rows]), reason))
        point_counts = geometry.lengths(items["keypoints"])
        if point_counts.any():
            if self._layout is None:  # No category names them, so the first object says how many.
                count = max(1, point_counts[point_counts > 0][0] // 3)
                self._layout = KeypointLayout([str(number) for number in range(count)])
            columns["keypoints"], misfits = geometry.keypoints(items, self.categories, self._layout)
            reason = "its keypoints are not an x, a y and a visibility for each of its category's."
            faults.append((misfits, reason))
        return columns

    def _report(
        self, items: Items, rows: np.ndarray, faults: list[tuple[np.ndarray, str]]
    ) -> np.ndarray:
        """Adds a problem for each annotation at fault, and returns which are sound."""
        is_bad = to_numpy(items[FAULT].is_valid())
        is_bad = functools.reduce(np.logical_or, (holds for holds, _ in faults), is_bad)
        for row in np.flatnonzero(is_bad | (rows < 0)).tolist():
            reasons = (reason for holds, reason in faults if holds[row])
            reason, kind = items[FAULT][row].as_py() or next(reasons, None), ProblemKind.BAD_OBJECT
            if reason is None:
                image_id = short_repr(items["image_id"][row].as_py())
                reason, kind = f"no image has its image_id, {image_id}.", ProblemKind.NO_IMAGE
            name = _name("annotation", items["id"][row].as_py(), self._annotation_count + row)
            self._problems.append(Problem(self.file.name, f"{name}: {reason}", kind=kind))
        self._is_faulty[rows[is_bad & (rows >= 0)]] = True
        return ~is_bad & (rows >= 0)

    def _image_problems(self) -> Iterator[Problem]:
        """Yields a problem for each image that cannot be used, and marks it."""
        first_rows = self._image_rows(self._ids)
        has_id = first_rows >= 0
        is_shared = has_id & (np.bincount(first_rows + 1)[first_rows + 1] > 1)
        is_unnamed = to_numpy(self._file_names().is_null())
        self._is_faulty |= is_shared | ~has_id | is_unnamed
        self._is_faulty |= self.images[FAULT].is_valid().to_numpy()
        for row in np.flatnonzero(self._is_faulty).tolist():
            reason, kind = self.images[FAULT][row].as_py(), ProblemKind.BAD_ROW
            if is_shared[row]:
                reason = "another image has that id. Give each its own."
                kind = ProblemKind.DUPLICATE
            reason = reason or ("it has no file_name." if has_id[row] else "it has no id.")
            name = _name("image", self._ids[row].as_py(), row)
            yield Problem(self.file.name, f"{name}: {reason}", kind=kind)

    def _file_names(self) -> pa.Array:
        """Returns each image's file. LVIS gives only an address, which ends with the path."""
        paths = pc.replace_substring_regex(self.images["coco_url"], r"^\w+://[^/]*/", "")
        return single_array(pc.coalesce(self.images["file_name"], paths))

    def _image_columns(self) -> dict[str, pa.Array]:
        heights, widths = self._sizes[:-1].T
        return {
            "file": self._file_names().fill_null(""),
            "origin": pa.repeat(self.file.name, len(self.images)),
            "width": pa.array(widths, mask=widths == 0),  # Some tools write 0 for "unknown".
            "height": pa.array(heights, mask=heights == 0),
            "is_faulty": pa.array(self._is_faulty),
            "image_id": self._ids,
        }

    def _objects(self) -> pa.Table:
        if not self._parts:
            types = {"image": pa.int64(), "box": pa.list_(pa.float64(), 4), "label": pa.int64()}
            return pa.schema(types).empty_table()
        return pa.concat_tables(with_one_type_of_id(self._parts), promote_options="default")

    def _captions(self) -> pa.Array:
        """Returns the captions of each image, in the file's order."""
        none = pa.schema({"image": pa.int64(), "caption": TEXT}).empty_table()
        captions = pa.concat_tables(self._parts or [none]).sort_by("image")
        counts = np.bincount(captions["image"].to_numpy(), minlength=len(self.images))
        return nest(offsets_of(counts), single_array(captions["caption"].cast(TEXT)))


def are_captions(keys: Collection[str]) -> bool:
    """Tells whether annotations with these keys are captions, and not objects."""
    return "caption" in keys and "category_id" not in keys


def with_one_type_of_id(parts: Sequence[pa.Table]) -> Sequence[pa.Table]:
    """Returns the tables with all their ids as text, if those of any table are."""
    if len({part["id"].type for part in parts}) == 1:
        return parts
    return [part.drop_columns("id").append_column("id", part["id"].cast(TEXT)) for part in parts]


def _name(noun: str, id_: object, row: int) -> str:
    """Returns what a message calls an item: by its id, or else by its place in the list."""
    return f"{noun} number {row + 1:,} in the list" if id_ is None else f"{noun} {short_repr(id_)}"


def _feature_of(type_: pa.DataType) -> Feature:
    is_text = type_ in (TEXT, pa.string())
    return features.Text() if is_text else number_feature(type_.to_pandas_dtype())
