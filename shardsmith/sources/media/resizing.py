"""Holds what all the media of image files share: the options that change their size."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from shardsmith.schema.types import Shape
from shardsmith.sources.media import size_limit
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.raster import RasterMedia


@dataclasses.dataclass(frozen=True)
class ResizedMedia(RasterMedia):
    """A medium that heeds `resize` and `max_side`."""

    def __post_init__(self) -> None:
        if self.options.resize:
            size_limit.check_option("resize", *self.options.resize)

    def common_size(self, facts: Sequence[ImageFacts]) -> Shape:
        """Returns the feature's height and width."""
        return self.common_shape(map(self.stored_size, {file.shape for file in facts}))

    def stored_size(self, size: tuple[int, ...]) -> tuple[int, int]:
        """Returns the height and width that `resize` or `max_side` gives a picture."""
        height, width = self.options.resize or size
        if self.options.max_side and not self.options.resize:
            scale = min(1, self.options.max_side / max(size))
            return max(1, round(height * scale)), max(1, round(width * scale))
        return height, width

    def loaded_sizes(self, sizes: np.ndarray, facts: Sequence[ImageFacts]) -> np.ndarray:
        cells = {
            shape: self.count_cells((*self.stored_size(shape), self.shape[-1] or 1))
            for shape in {file.shape for file in facts}
        }
        decoded = np.array([cells[file.shape] for file in facts]) * self.dtype.itemsize
        # A large file that is shrunk gives few bytes, but takes long.
        return decoded if self.tile else np.maximum(decoded, sizes)
