"""Small pictures of examples: images with their masks and boxes, and grids as heat maps."""

import base64
import io

import numpy as np
from PIL import Image, ImageColor, ImageDraw

SIDE = 200
CLASS_COLOURS = [
    "#e6553a",
    "#2f7ed8",
    "#2ba05a",
    "#f0b400",
    "#9353c9",
    "#14b8b8",
    "#e0529c",
    "#8c6d31",
]
HEAT_COLOURS = ["#1b1a55", "#27609b", "#2aa198", "#a3d15b", "#fdf08c"]
NO_DATA_COLOUR = "#c8c8c8"


def photo(
    pixels: np.ndarray, mask: np.ndarray | None, boxes: list[tuple[np.ndarray, int]]
) -> Image.Image:
    """`boxes` have their class ids. Class 0 of a mask is left clear."""
    if pixels.dtype != np.uint8:
        pixels = (pixels / max(pixels.max(), 1) * 255).astype(np.uint8)
    shown = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3])
    shown = _fitted(shown.convert("RGB"))
    if mask is not None:
        tint = class_map(mask).resize(shown.size, Image.Resampling.NEAREST)
        cover = Image.fromarray((mask[..., 0] != 0).astype(np.uint8) * 130)
        shown.paste(tint, mask=cover.resize(shown.size, Image.Resampling.NEAREST))
    for box, class_id in boxes:
        top, left, bottom, right = box * (shown.size[::-1] * 2)
        corners = (*sorted([left, right]), *sorted([top, bottom]))
        colour = CLASS_COLOURS[class_id % len(CLASS_COLOURS)]
        ImageDraw.Draw(shown).rectangle(
            [corners[at] for at in (0, 2, 1, 3)], outline=colour, width=2
        )
    return shown


def class_map(mask: np.ndarray) -> Image.Image:
    colours = np.array([*map(ImageColor.getrgb, CLASS_COLOURS)], np.uint8)
    return _fitted(Image.fromarray(colours[mask[..., 0] % len(colours)]))


def heat_map(grid: np.ndarray, low: float, high: float) -> Image.Image:
    """Of the first channel."""
    step = max(1, max(grid.shape[:2]) // SIDE)
    values = np.atleast_3d(grid)[::step, ::step, 0].astype(float)
    stops = np.linspace(low, max(high, np.nextafter(low, np.inf)), len(HEAT_COLOURS))
    ramps = np.array([*map(ImageColor.getrgb, HEAT_COLOURS)]).T
    pixels = np.dstack([np.interp(np.nan_to_num(values), stops, ramp) for ramp in ramps])
    pixels[np.isnan(values)] = ImageColor.getrgb(NO_DATA_COLOUR)
    return _fitted(Image.fromarray(pixels.astype(np.uint8)))


def data_url(image: Image.Image) -> str:
    image.save(stream := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _fitted(image: Image.Image) -> Image.Image:
    scale = SIDE / max(image.size)
    size = [max(1, round(side * scale)) for side in image.size]
    return image.resize(size, Image.Resampling.NEAREST if scale >= 1 else Image.Resampling.BOX)
