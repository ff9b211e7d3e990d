"""Defines the one form that every annotation format is parsed into."""

import dataclasses
from collections.abc import Mapping, Sequence

import pyarrow as pa

from shardsmith.errors import Problem
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.schema.types import Feature

# The outline of an object. One field is set. Run lengths go down the columns, as COCO's do.
SHAPE = pa.struct(
    {
        "polygons": pa.large_list(pa.large_list(pa.float64())),  # Each is x, y, x, y, ...
        "run_lengths": pa.large_list(pa.int64()),
        "packed_run_lengths": pa.large_string(),
    }
)


@dataclasses.dataclass(frozen=True)
class Annotations:
    """Holds what some annotation files say, as they say it. Nothing here is checked yet.

    `images` has a row for each image. Its first two columns are required.

    - `file`: its path, as stated. This is only compared with the names of the source's images.
    - `origin`: the name of the file that describes it.
    - `other_file`: a path to try if `file` names no image. Either may lack its suffix.
    - `split`, `width` and `height`: null where they are not stated.
    - `is_faulty`: true if one of `problems` is about it, so that it must be left out.

    `objects` has a row for each object. Its first three columns are required.

    - `image`: its row in `images`.
    - `box`: a list of left, top, right and bottom.
    - `label`: its class's id, or its name if the format has no ids.
    - `line` or `id`: its line in the file, or the id that the file gives it, for messages.
    - `keypoints`: a list of x, y and visibility for each point, or null if it has none.
    - `shape`: a `SHAPE`, or null if it has none.

    Attributes:
        images: The images, with or without objects.
        objects: Their objects, or None if the files are about whole images, as captions are.
        classes: Each class's name by its id, in order. If this is None, the labels that occur
            are the classes.
        in_pixels: Whether boxes, keypoints and polygons are in pixels, or else in fractions.
        features: The further columns of either table that become features, with their types.
            A column of classes holds their names.
        keypoint_layout: What the keypoints are, if `objects` has any.
        problems: What could not be parsed.
    """

    images: pa.Table
    objects: pa.Table | None
    classes: Mapping[int, str] | None = None
    in_pixels: bool = True
    features: Mapping[str, Feature] = dataclasses.field(default_factory=dict)
    keypoint_layout: KeypointLayout | None = None
    problems: Sequence[Problem] = ()

    @property
    def shapes(self) -> pa.ChunkedArray | None:
        """The objects' outlines, or None if no object has one."""
        if self.objects is None or "shape" not in self.objects.column_names:
            return None
        shapes = self.objects["shape"]
        return shapes if shapes.null_count < len(shapes) else None
