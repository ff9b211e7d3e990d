"""Restores a feature that stores each image as a file, with all its pixels in one array."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.structure import Place
from shardsmith.loading.columns import Columns, offsets_of_shapes, varying_axes
from shardsmith.loading.decoding import image_files, nesting
from shardsmith.loading.decoding.faults import bad_feature, row_of
from shardsmith.loading.decoding.lists import Lists
from shardsmith.loading.decoding.tensors import TensorReader
from shardsmith.schema.example_layout import LeafLayout
from shardsmith.schema.types import Shape


class ImageReader(TensorReader):
    """Reads images and masks."""

    def __init__(self, place: Place, layout: LeafLayout, shape: Shape, dtype: np.dtype) -> None:
        super().__init__(place, layout)
        self.only_counted = ()
        self.shapes = {place: (*layout.sequence_lengths, *shape)}
        self._shape, self._dtype = shape, dtype

    def decode(self, lists: Lists, rows: int) -> Columns:
        outer, shapes = self.sequence_offsets(lists), self._image_shapes(lists)
        starts = offsets_of(shapes.prod(axis=1))
        pixels = np.empty(starts[-1], self._dtype)

        def decode_file(item: int, file: memoryview) -> None:
            out = pixels[starts[item] : starts[item + 1]].reshape(shapes[item])
            image_files.decode_into(file, out)

        self._for_each_file(lists, decode_file)
        offsets = outer + self._image_offsets(shapes)
        return {self.place: nesting.to_column(pixels, offsets, self.shapes[self.place], rows)}

    def offsets(self, lists: Lists, rows: int) -> dict[Place, list[np.ndarray]]:
        outer = self.sequence_offsets(lists)
        return {self.place: outer + self._image_offsets(self._image_shapes(lists))}

    def _image_offsets(self, shapes: np.ndarray) -> list[np.ndarray]:
        return offsets_of_shapes(shapes[:, : varying_axes(self._shape)])

    def _image_shapes(self, lists: Lists) -> np.ndarray:
        """Returns the shape of each image, which its header gives unless it is fixed."""
        if None not in self._shape:
            return np.tile(np.array(self._shape), (len(lists[self.key].values), 1))
        shapes = self._for_each_file(lists, lambda _, file: image_files.shape_of(file, self._shape))
        return np.array(shapes, np.int64).reshape(-1, len(self._shape))

    def _for_each_file(self, lists: Lists, function: Callable[[int, memoryview], Any]) -> list[Any]:
        files, bounds = lists[self.key]
        data = memoryview(files.data)
        results: list[Any] = []
        try:
            for start, size in zip(files.starts.tolist(), files.sizes.tolist(), strict=True):
                results.append(function(len(results), data[start : start + size]))
        except image_files.ERRORS as error:
            fault = f"has an image that cannot be read ({error})"
            raise bad_feature(self.layout.path, fault, row_of(len(results), bounds)) from error
        return results
