"""Restores tensors, labels and text from the flat lists that store them."""

import abc

import numpy as np

from shardsmith.core.structure import Place
from shardsmith.loading.columns import Columns, offsets_of_shapes, varying_axes
from shardsmith.loading.decoding import nesting
from shardsmith.loading.decoding.faults import bad_feature, row_of, undecodable
from shardsmith.loading.decoding.lists import Lists, as_dtype, joined
from shardsmith.schema.example_layout import LeafLayout, ListKind
from shardsmith.schema.types import Shape

# An empty tensor has no bytes to vouch for its shape, yet each of its rows takes an offset.
_MOST_EMPTY_ROWS = 2**20


class FeatureReader(abc.ABC):
    """Decodes one feature connector, with the sequences around it.

    Attributes:
        kinds: The keys that it reads, and the kind of list that each holds.
        only_counted: The keys whose values `measure` does not need.
        shapes: The shape of each leaf that it gives, in one example.
    """

    kinds: dict[str, ListKind]
    only_counted: tuple[str, ...] = ()
    shapes: dict[Place, Shape]

    @abc.abstractmethod
    def decode(self, lists: Lists, rows: int) -> Columns:
        """Returns the column of each of its leaves."""

    @abc.abstractmethod
    def offsets(self, lists: Lists, rows: int) -> dict[Place, list[np.ndarray]]:
        """Returns the offsets of those columns, with as little decoding as it can."""


class TensorReader(FeatureReader):
    """Reads a feature whose elements are the values of a list."""

    def __init__(self, place: Place, layout: LeafLayout) -> None:
        self.place, self.layout = place, layout
        stored = layout.values
        self.key, self._row_length_keys = stored.key, stored.row_length_keys
        self.kinds = dict.fromkeys(self._row_length_keys, ListKind.INT64) | {self.key: stored.kind}
        self.only_counted = (self.key,)
        self.shapes = {place: layout.full_shape}
        depth = stored.depth if stored.is_ragged else 0
        if layout.stored_shape[depth:].count(None) > (0 if stored.is_ragged else 1):
            raise undecodable(layout.path, f"TFDS stores no sizes for {layout.full_shape}")

    def decode(self, lists: Lists, rows: int) -> Columns:
        offsets = self.offsets(lists, rows)[self.place]
        values = self._values(lists)
        return {self.place: nesting.to_column(values, offsets, self.shapes[self.place], rows)}

    def offsets(self, lists: Lists, rows: int) -> dict[Place, list[np.ndarray]]:
        if self._row_length_keys:
            return {self.place: self.sequence_offsets(lists)}
        counts = np.diff(lists[self.key].bounds)
        layout = self.layout
        return {self.place: nesting.offsets_of_counts(layout.path, counts, layout.full_shape)}

    def sequence_offsets(self, lists: Lists) -> list[np.ndarray]:
        """Returns the offsets of every sequence around the feature, even of a fixed length."""
        layout, bounds = self.layout, lists[self.key].bounds
        name, lengths = layout.path, layout.sequence_lengths
        if not self._row_length_keys:
            offsets = nesting.offsets_of_counts(name, np.diff(bounds), layout.stored_shape)
            if lengths and lengths[0] is not None:
                return [np.arange(len(bounds)) * lengths[0]]
            return offsets[: len(lengths)]
        if item_shape := layout.stored_shape[len(lengths) :]:
            [bounds] = nesting.offsets_of_counts(name, np.diff(bounds), (None, *item_shape))
        row_lengths = [lists[key] for key in self._row_length_keys]
        return nesting.offsets_of_rows(name, lengths, row_lengths, bounds)

    def _values(self, lists: Lists) -> np.ndarray:
        return as_dtype(lists[self.key].values, self.layout.dtype)


class RawTensorReader(TensorReader):
    """Reads a feature that stores each tensor as one string of raw bytes."""

    def __init__(self, place: Place, layout: LeafLayout) -> None:
        super().__init__(place, layout)
        self.only_counted = ()
        self._shapes_key = layout.shapes.key if layout.shapes else None
        if self._shapes_key:
            self.kinds[self._shapes_key] = ListKind.INT64

    def offsets(self, lists: Lists, rows: int) -> dict[Place, list[np.ndarray]]:
        name, shape, dtype = self.layout.path, self.layout.shape, self.layout.dtype
        outer = self.sequence_offsets(lists)
        strings, bounds = lists[self.key]
        counts, spare_bytes = np.divmod(strings.sizes, dtype.itemsize)
        if spare_bytes.any():
            item = spare_bytes.argmax()
            fault = f"has {strings.sizes[item]:,} bytes, which are no whole number of {dtype}"
            raise bad_feature(name, fault, row_of(item, bounds))
        if self._shapes_key is None:
            return {self.place: outer + nesting.offsets_of_counts(name, counts, shape, bounds)}
        shapes = self._checked_shapes(*lists[self._shapes_key], counts, bounds)
        inner = offsets_of_shapes(shapes[:, : varying_axes(shape)])
        return {self.place: outer + inner}

    def _checked_shapes(
        self, sizes: np.ndarray, size_bounds: np.ndarray, counts: np.ndarray, bounds: np.ndarray
    ) -> np.ndarray:
        """Returns the stored shape of each tensor, once it is known to fit the tensor's values."""
        name, shape = self.layout.path, self.layout.shape
        is_wrong = size_bounds != bounds * len(shape)
        if is_wrong.any():
            fault = f"does not have {len(shape)} sizes for each tensor"
            raise bad_feature(name, fault, int(is_wrong.argmax()) - 1)
        shapes = sizes.reshape(-1, len(shape))
        declared = np.array([-1 if size is None else size for size in shape])
        with np.errstate(all="ignore"):
            lists = np.cumprod(shapes, axis=1, dtype=np.float64)  # Integers could wrap round.
        is_wrong = ((shapes < 0) | ((shapes != declared) & (declared >= 0))).any(axis=1)
        is_wrong |= lists[:, -1] != counts
        if is_wrong.any():
            item = is_wrong.argmax()
            fault = f"has {counts[item]:,} values, and the shape {tuple(shapes[item].tolist())}"
            raise bad_feature(name, f"{fault}, where {shape} is declared", row_of(item, bounds))
        if not counts.all():
            rows = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            is_wrong = np.bincount(rows, lists.max(axis=1) * (counts == 0)) > _MOST_EMPTY_ROWS
            if is_wrong.any():
                fault = f"has over {_MOST_EMPTY_ROWS:,} rows with no values"
                raise bad_feature(name, fault, int(is_wrong.argmax()))
        return shapes

    def _values(self, lists: Lists) -> np.ndarray:
        data, _ = joined(lists[self.key].values)
        return data != 0 if self.layout.dtype == bool else data.view(self.layout.dtype)
