"""Turns class ids and numbers into colours, for previews."""

import numpy as np
from PIL import Image, ImageColor

PREVIEW_SIDE = 200  # In pixels.
CLASS_COLOURS = (
    "#e6553a",
    "#2f7ed8",
    "#2ba05a",
    "#f0b400",
    "#9353c9",
    "#14b8b8",
    "#e0529c",
    "#8c6d31",
)
HEAT_COLOURS = ("#1b1a55", "#27609b", "#2aa198", "#a3d15b", "#fdf08c")
NO_DATA_COLOUR = "#c8c8c8"


def class_map(mask: np.ndarray) -> Image.Image:
    """Draws a mask with a colour for each class."""
    colours = np.array([ImageColor.getrgb(name) for name in CLASS_COLOURS], np.uint8)
    return Image.fromarray(colours[mask[..., 0] % len(colours)])


def heat_map(grid: np.ndarray, low: float, high: float) -> Image.Image:
    """Draws a grid's first channel, on a scale from `low` to `high`."""
    step = max(1, max(grid.shape[:2]) // PREVIEW_SIDE)
    values = np.atleast_3d(grid)[::step, ::step, 0].astype(float)
    stops = np.linspace(low, max(high, np.nextafter(low, np.inf)), len(HEAT_COLOURS))
    ramps = np.array([ImageColor.getrgb(name) for name in HEAT_COLOURS]).T
    pixels = np.dstack([np.interp(np.nan_to_num(values), stops, ramp) for ramp in ramps])
    pixels[np.isnan(values)] = ImageColor.getrgb(NO_DATA_COLOUR)
    return Image.fromarray(pixels.astype(np.uint8))
