"""Measures the images of some batches, before and after they are padded."""

from typing import NamedTuple

import numpy as np

from shardsmith.loading.columns import FlatColumn, largest_sizes, with_offsets


class ImageSizes(NamedTuple):
    """Holds the heights and widths of the images in some batches.

    Attributes:
        bounds: The first example of each batch, and the end of the last.
        own: The size of each example's image.
        of_batches: The size of each batch's padded images.
    """

    bounds: np.ndarray
    own: np.ndarray
    of_batches: np.ndarray

    @property
    def padded(self) -> np.ndarray:
        """The size of each example's image, once it is padded."""
        return np.repeat(self.of_batches, np.diff(self.bounds), axis=0)

    @property
    def shares(self) -> np.ndarray:
        """How much of its padded height and width each image fills."""
        return self.own / np.maximum(self.padded, 1)


def measure_images(images: FlatColumn, padded: np.ndarray | None, bounds: np.ndarray) -> ImageSizes:
    """Measures images. `padded` has each batch's size on the axes that are padded, if any is."""
    offsets = with_offsets(images, 2).offsets[:2]
    own = largest_sizes(offsets, np.arange(bounds[0], bounds[-1] + 1))
    of_batches = np.zeros((len(bounds) - 1, 2), np.int64)
    fixed_axes = images.values.shape[1:][: max(2 - len(images.offsets), 0)]
    of_batches[:, 2 - len(fixed_axes) :] = fixed_axes
    if padded is not None:
        of_batches[:, : padded.shape[1]] = padded[:, :2]
    return ImageSizes(bounds, own, of_batches)
