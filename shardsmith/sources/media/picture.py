"""Holds what images and masks share: they are resized, and stored as encoded files."""

import abc
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.schema.types import Feature, features
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.medium import Shape
from shardsmith.sources.media.raster import RasterMedia
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files


@dataclasses.dataclass(frozen=True)
class PictureMedia(RasterMedia):
    """A medium of image files. One that needs no change is stored byte for byte."""

    @abc.abstractmethod
    def encode(self, pixels: np.ndarray, source_format: str) -> bytes:
        """Returns the file to store for some 8-bit pixels."""

    @abc.abstractmethod
    def keeps_format(self, source_format: str) -> bool:
        """Tells whether the options allow a file to stay in its format."""

    def picture_feature(self, is_mask: bool) -> Feature:
        """Returns an Image, or a Tensor for 16 bits, which `as_data_source` cannot decode."""
        if self.dtype == np.uint16:
            return features.Tensor(shape=self.shape, dtype=np.uint16, encoding="bytes")
        return features.Image(shape=self.shape, use_colormap=is_mask)

    @property
    def stores_whole_files(self) -> bool:
        return self.dtype == np.uint8 and self.tile is None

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

    def reference_fields(self, facts: Sequence[ImageFacts]) -> dict[str, pa.Array]:
        is_ready = functools.cache(self._is_stored_as_it_is)
        return {
            "format": pa.array([file.verbatim or "" for file in facts], arrays.TEXT),
            "is_ready": pa.array(map(is_ready, facts), pa.bool_()),
        }

    def load(self, references: pa.Array) -> pa.Array:
        if self.dtype == np.uint16:
            return arrays.nested_lists(list(self.read_arrays(references.to_pylist())))
        fields = arrays.fields_of(references)
        if not fields["is_ready"].false_count:
            return read_files(fields["location"].to_pylist(), fields["size"].to_pylist())
        files = references.to_pylist()
        pixels = self.read_arrays(file for file in files if not file["is_ready"])
        contents = []
        for file in files:
            if file["is_ready"]:
                contents.append(paths.read_bytes(file["location"]))
            else:
                contents.append(self.encode(next(pixels), file["format"]))
        return pa.array(contents, arrays.BYTES)

    def _is_stored_as_it_is(self, facts: ImageFacts) -> bool:
        return (
            self.stores_whole_files
            and facts.verbatim is not None
            and self.keeps_format(facts.verbatim)
            and self.options.jpeg_quality is None
            and facts.channels == self.shape[-1]
            and self.stored_size(facts.shape) == facts.shape
        )


def widest_type(facts: Sequence[ImageFacts]) -> np.dtype:
    """Returns the type that holds the values of all these files."""
    return np.dtype(np.uint16 if any(file.is_wide for file in facts) else np.uint8)
