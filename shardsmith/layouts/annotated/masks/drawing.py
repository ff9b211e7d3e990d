"""Draws each object's mask as a PNG file, with the pixels that pycocotools gives."""

import dataclasses
import itertools
from collections.abc import Callable

import imagecodecs
import numpy as np
import pyarrow as pa
from pycocotools import mask as coco_masks

from shardsmith.core import arrays
from shardsmith.layouts.annotated.masks.run_lengths import paint, plain_runs, unpacked_runs
from shardsmith.layouts.annotated.masks.shapes import FEWEST_NUMBERS, Polygons, polygons_in_pixels
from shardsmith.schema.object_masks import object_mask_feature
from shardsmith.schema.types import Feature
from shardsmith.sources.media.image_files.opening import MIRRORED, SIDEWAYS, UPSIDE_DOWN
from shardsmith.sources.media.image_files.pixels import resize_pixels


@dataclasses.dataclass(frozen=True)
class MaskLoader:
    """Turns outlines that have been checked into masks, each of the size of its stored image.

    Attributes:
        in_pixels: Whether polygons are in pixels, or else in fractions.
        stored_size: Gives the height and width that an upright image is stored in.
    """

    in_pixels: bool
    stored_size: Callable[[tuple[int, ...]], tuple[int, ...]]
    has_fixed_size = False

    @property
    def feature(self) -> Feature:
        return object_mask_feature()

    def load(self, references: pa.Array) -> pa.Array:
        """Returns a file for each `shape`, given the `height`, `width` and `orientation`."""
        fields = arrays.fields_of(references)
        shapes = arrays.fields_of(fields["shape"])
        sizes = np.stack([arrays.to_numpy(fields[side]) for side in ("height", "width")], axis=1)
        polygons = polygons_in_pixels(shapes["polygons"], sizes, self.in_pixels)
        forms = [
            plain_runs(shapes["run_lengths"]),
            unpacked_runs(shapes["packed_run_lengths"]),
            unpacked_runs(_traced(polygons, sizes)),
        ]
        files = []
        for row, orientation in enumerate(fields["orientation"].to_pylist()):
            lengths = max((runs.of_mask(row) for runs in forms), key=len)  # One form has any.
            files.append(self._encode(_upright(paint(lengths, *sizes[row]), orientation)))
        return pa.array(files, arrays.BYTES)

    def _encode(self, pixels: np.ndarray) -> bytes:
        height, width = self.stored_size(pixels.shape)
        if (height, width) != pixels.shape:
            pixels = resize_pixels(pixels[..., None], (height, width), is_mask=True)[..., 0]
        # TensorFlow would read a PNG of one bit as 0 and 255. Coding runs with no filter is a
        # third of the size that Pillow's settings give, and faster.
        png = imagecodecs.PNG
        pixels = np.ascontiguousarray(pixels)
        return bytes(
            imagecodecs.png_encode(pixels, strategy=png.STRATEGY.RLE, filter=png.FILTER.NONE)
        )


def _traced(polygons: Polygons, sizes: np.ndarray) -> pa.Array:
    """Returns the packed run lengths of the area within each object's polygons, if it has any."""
    outlines = np.split(polygons.numbers, polygons.offsets[1:-1])
    strings = []
    for (start, stop), size in zip(
        itertools.pairwise(polygons.of_objects), sizes.tolist(), strict=True
    ):
        # pycocotools would take four numbers for a box.
        own = [outline for outline in outlines[start:stop] if len(outline) >= FEWEST_NUMBERS]
        strings.append(
            coco_masks.merge(coco_masks.frPyObjects(own, *size))["counts"] if own else None
        )
    return pa.array(strings, arrays.TEXT)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turns a mask as EXIF turns its image."""
    if orientation in SIDEWAYS:
        pixels = pixels.T
    return pixels[
        :: -1 if orientation in UPSIDE_DOWN else 1, :: -1 if orientation in MIRRORED else 1
    ]
