"""Has TFDS decode a feature connector that only it knows, one value at a time."""

from typing import Any

import numpy as np

from shardsmith import upstream
from shardsmith.core.arrays import offsets_of
from shardsmith.core.structure import Place, leaves, name_of, rebuilt
from shardsmith.loading.columns import Columns, offsets_of_shapes, varying_axes
from shardsmith.loading.decoding import nesting
from shardsmith.loading.decoding.faults import bad_feature, row_of, undecodable
from shardsmith.loading.decoding.lists import FlatList, Lists, as_dtype
from shardsmith.loading.decoding.tensors import FeatureReader, TensorReader
from shardsmith.loading.features.leaves import column_dtype
from shardsmith.schema.example_layout import LeafLayout
from shardsmith.schema.types import Feature, Shape, features


class ConnectorReader(FeatureReader):
    """Reads the tensors that a connector stores, and hands them to its `decode_example_np`."""

    def __init__(self, place: Place, feature: Feature, sequence_lengths: Shape) -> None:
        self._place, self._feature, self._name = place, feature, name_of(place)
        self._stored = feature.get_serialized_info()
        self._inputs = leaves(self._stored, place)
        self._outputs = leaves(feature.get_tensor_info(), place)
        # A connector's own sequence is an axis of what it stores, unless that makes it ragged.
        own_depth = max(info.sequence_rank for info in self._inputs.values())
        is_nested = own_depth > (0 if sequence_lengths else 1)
        if is_nested or not _decodes_in_numpy(feature):
            reason = f"TFDS needs TensorFlow for this {type(feature).__name__}"
            raise undecodable(self._name, f"{reason}, so only `tfds.load` reads it")
        self._readers = [
            TensorReader(
                part,
                LeafLayout(
                    name_of(part), sequence_lengths, info.shape, column_dtype(info.np_dtype)
                ),
            )
            for part, info in self._inputs.items()
        ]
        self.kinds = {key: kind for reader in self._readers for key, kind in reader.kinds.items()}
        self.shapes = {
            part: (*sequence_lengths, *info.shape) for part, info in self._outputs.items()
        }

    def decode(self, lists: Lists, rows: int) -> Columns:
        outer, bounds, stored = self._stored_items(lists, rows)
        arrays: dict[Place, list[np.ndarray]] = {place: [] for place in self._outputs}
        for item in range(bounds[-1]):
            try:
                for place, array in self._decode_item(stored, item).items():
                    arrays[place].append(array)
            except Exception as error:  # A connector may raise anything.
                fault = f"could not be decoded by TFDS ({type(error).__name__}: {error})"
                raise bad_feature(self._name, fault, row_of(item, bounds)) from error

        columns = {}
        for place, info in self._outputs.items():
            shapes = np.array([array.shape for array in arrays[place]], np.int64)
            shapes = shapes.reshape(bounds[-1], len(info.shape))
            inner = offsets_of_shapes(shapes[:, : varying_axes(info.shape)])
            values = np.concatenate(
                [np.empty(0, column_dtype(info.np_dtype)), *arrays[place]], axis=None
            )
            columns[place] = nesting.to_column(values, outer + inner, self.shapes[place], rows)
        return columns

    def offsets(self, lists: Lists, rows: int) -> dict[Place, list[np.ndarray]]:
        return {place: list(column.offsets) for place, column in self.decode(lists, rows).items()}

    def _stored_items(
        self, lists: Lists, rows: int
    ) -> tuple[list[np.ndarray], np.ndarray, dict[Place, list[Any]]]:
        """Returns the sequences' offsets, where each record's items begin, and their tensors."""
        stored, all_bounds = {}, []
        for reader in self._readers:
            layout, (values, bounds) = reader.layout, lists[reader.key]
            flat = FlatList(as_dtype(values, layout.dtype), bounds)
            default = self._inputs[reader.place].default_value
            if default is not None and not layout.sequence_lengths:
                flat = _with_default(flat, np.asarray(default, layout.dtype))
            own_lists = {key: lists[key] for key in reader.kinds} | {reader.key: flat}
            outer = reader.sequence_offsets(own_lists)
            bounds = np.arange(rows + 1)
            for offsets in outer:
                bounds = offsets[bounds]
            all_bounds.append(bounds)
            stored[reader.place] = _split(flat, np.diff(bounds), layout.shape)
        is_wrong = (np.array(all_bounds) != bounds).any(axis=0)
        if is_wrong.any():
            raise bad_feature(self._name, "has parts of unequal lengths", is_wrong.argmax() - 1)
        return outer, bounds, stored

    def _decode_item(self, stored: dict[Place, list[Any]], item: int) -> dict[Place, np.ndarray]:
        parts = rebuilt(self._stored, lambda place, _: {"": stored[place][item]}, self._place)
        decoded = leaves(self._feature.decode_example_np(parts), self._place)
        arrays = {}
        for place, info in self._outputs.items():
            array = arrays[place] = np.asarray(decoded[place], column_dtype(info.np_dtype))
            if not nesting.fits(array.shape, info.shape):
                raise ValueError(f"its shape is {array.shape}, where {info.shape} is declared")
        return arrays


def _decodes_in_numpy(feature: Feature) -> bool:
    """Tells whether a connector has a NumPy decoder that does the work of its TensorFlow one."""
    for cls in type(feature).__mro__:
        if cls is features.Audio:  # It adds a step only where it stores files, and not samples.
            return not upstream.is_lazy(feature)
        if "decode_example_np" in vars(cls):
            return cls is not features.FeatureConnector
        if "decode_example" in vars(cls):
            return False
    return False


def _with_default(flat: FlatList, default: np.ndarray) -> FlatList:
    """Gives each record that lacks an optional feature the value that `tfds.load` gives it."""
    counts = np.diff(flat.bounds)
    gaps = flat.bounds[:-1][counts == 0]
    filling = np.tile(default.ravel(), len(gaps))
    values = np.insert(flat.values, np.repeat(gaps, default.size), filling)
    return FlatList(values, offsets_of(np.where(counts == 0, default.size, counts)))


def _split(flat: FlatList, item_counts: np.ndarray, shape: Shape) -> list[Any]:
    """Returns each item as TFDS's parser does: an array, or a Python value if it has no axes."""
    if not shape:
        return flat.values.tolist()
    sizes = [-1 if size is None else size for size in shape]
    items = []
    for row in np.flatnonzero(item_counts):
        values = flat.values[flat.bounds[row] : flat.bounds[row + 1]]
        items.extend(values.reshape(item_counts[row], *sizes))
    return items
