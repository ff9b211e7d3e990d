"""Draws the pictures of an example: each medium's preview, with masks and boxes on top."""

import base64
import io
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from shardsmith.schema import types
from shardsmith.schema.types import Feature, features
from shardsmith.sources.media import registry
from shardsmith.sources.media.colour_maps import CLASS_COLOURS, PREVIEW_SIDE, class_map
from shardsmith.sources.media.mask import MaskMedia
from shardsmith.sources.media.medium import Preview

_MASK_OPACITY = 130  # Of 255.


class Box(NamedTuple):
    corners: np.ndarray  # Top, left, bottom and right, from 0 to 1.
    class_id: int


def preview_of(feature: Feature, value: Any, value_range: tuple[float, float]) -> Preview | None:
    """Returns the preview of the first medium that can draw a value."""
    for medium in registry.MEDIA:
        if preview := medium.preview(feature, value, value_range):
            return preview
    return None


def box_features(example: Mapping[str, Any], leaves: Mapping[str, Feature]) -> list[str]:
    """Returns the names of the features that are drawn as boxes."""
    return [
        name
        for name, value in example.items()
        if isinstance(leaves[name], features.BBoxFeature) and not isinstance(value, list)
    ]


def draw(preview: Preview, example: Mapping[str, Any], leaves: Mapping[str, Feature]) -> str:
    """Returns a preview at the report's size, with its overlays, as a data URL."""
    picture = _fit(preview.picture)
    if preview.takes_overlays:
        masks = [value for name, value in example.items() if MaskMedia.holds(leaves[name], value)]
        if masks:
            _tint(picture, masks[0])
        for name in box_features(example, leaves):
            for box in _boxes_of(name, example, leaves):
                _outline(picture, box)
    stream = io.BytesIO()
    picture.save(stream, "png")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _boxes_of(name: str, example: Mapping[str, Any], leaves: Mapping[str, Feature]) -> list[Box]:
    """Pairs a feature's boxes with the first label that lies beside them."""
    corners = np.reshape(example[name], (-1, 4))
    record = name.rpartition("/")[0]
    for other, value in example.items():
        is_sibling = other.rpartition("/")[0] == record
        if is_sibling and types.is_label(leaves[other]) and np.size(value) == len(corners):
            return list(map(Box, corners, np.ravel(value)))
    return [Box(box, 0) for box in corners]


def _tint(picture: Image.Image, mask: np.ndarray) -> None:
    """Colours a picture by class, and leaves class 0 clear."""
    colours = class_map(mask).resize(picture.size, Image.Resampling.NEAREST)
    opacity = Image.fromarray((mask[..., 0] != 0).astype(np.uint8) * _MASK_OPACITY)
    picture.paste(colours, mask=opacity.resize(picture.size, Image.Resampling.NEAREST))


def _outline(picture: Image.Image, box: Box) -> None:
    top, bottom = sorted(box.corners[0::2] * picture.height)
    left, right = sorted(box.corners[1::2] * picture.width)
    colour = CLASS_COLOURS[box.class_id % len(CLASS_COLOURS)]
    ImageDraw.Draw(picture).rectangle([left, top, right, bottom], outline=colour, width=2)


def _fit(picture: Image.Image) -> Image.Image:
    scale = PREVIEW_SIDE / max(picture.size)
    size = [max(1, round(side * scale)) for side in picture.size]
    return picture.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX)
