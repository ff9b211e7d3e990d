"""Turns numbers into colours, for previews."""

import numpy as np
from PIL import Image, ImageColor

PREVIEW_SIDE = 200  # In pixels.
HEAT_COLOURS = ("#1b1a55", "#27609b", "#2aa198", "#a3d15b", "#fdf08c")
NO_DATA_COLOUR = "#c8c8c8"


def heat_map(grid: np.ndarray, low: float, high: float) -> Image.Image:
    """Draws a grid's first channel, on a scale from `low` to `high`."""
    step = max(1, max(grid.shape[:2]) // PREVIEW_SIDE)
    values = np.atleast_3d(grid)[::step, ::step, 0].astype(float)
    stops = np.linspace(low, max(high, np.nextafter(low, np.inf)), len(HEAT_COLOURS))
    ramps = np.array([ImageColor.getrgb(name) for name in HEAT_COLOURS]).T
    pixels = np.dstack([np.interp(np.nan_to_num(values), stops, ramp) for ramp in ramps])
    pixels[np.isnan(values)] = ImageColor.getrgb(NO_DATA_COLOUR)
    return Image.fromarray(pixels.astype(np.uint8))
