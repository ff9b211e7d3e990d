"""Takes the targets out of an example or a batch in one form, and puts them back in their own."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.scene import RASTERS
from shardsmith.errors import DataError, suggestion
from shardsmith.loading.padding_rules import fitted, round_up
from shardsmith.loading.structure import Place, leaves, name_of, places_named, rebuilt

KINDS = (*RASTERS, "boxes", "box_labels", "keypoints", "label")
_POINTS_AT_A_TIME = 64  # Counts are rounded up to this, so that XLA need not compile for each.
_RANKS = {"image": (3,), "vector": (3,), "boxes": (2,), "keypoints": (2,)}


def check_kinds(targets: Mapping[Any, str]) -> None:
    for name, kind in targets.items():
        if kind not in KINDS:
            raise DataError(f"Target {name!r}: {kind!r} is no kind. {suggestion(kind, KINDS)}")
    if not any(kind in RASTERS for kind in targets.values()):
        raise DataError("targets needs an image, a mask or a grid, as in {'image': 'image'}.")


class Targets:
    """Those of one example or batch."""

    def __init__(self, data: Any, targets: Mapping[Any, str], batched: bool | None) -> None:
        self._data, self._leaves = data, leaves(data)
        self._places: dict[str, list[Place]] = {}
        self.kinds: dict[str, str] = {}
        for key, kind in targets.items():
            parts = key if isinstance(key, tuple) else (key,)  # A vector as two features.
            name = ",".join(map(str, parts))
            self._places[name], self.kinds[name] = [*map(self._place, parts)], kind
        self._given = {name: self._tensor(name) for name in self.kinds}
        self.is_batched = self._looks_batched() if batched is None else batched
        self._followers = [
            self._places[name][0] for name in self.kinds if self.kinds[name] == "box_labels"
        ]
        if self._followers and [*self.kinds.values()].count("boxes") != 1:
            raise DataError(
                "box_labels needs one target of boxes. Put labels in a record with theirs."
            )
        self.kinds = {name: kind for name, kind in self.kinds.items() if kind != "box_labels"}
        self.values = {name: self._in_one_form(name, kind) for name, kind in self.kinds.items()}

    def fills(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        """What stands where there is no source: NaN for floats other than images, or else 0."""
        given = {str(name): value for name, value in given.items()}
        rasters = [name for name in self.kinds if self.kinds[name] in RASTERS]
        for name in given.keys() - set(rasters):
            raise DataError(f"fill: there is no target {name!r}. {suggestion(name, rasters)}")
        fills = {}
        for name in rasters:
            dtype = np.dtype(self.values[name].dtype.as_numpy_dtype)
            has_gaps = dtype.kind == "f" and self.kinds[name] not in ("image", "mask")
            fills[name] = fitted(
                given.get(name, math.nan if has_gaps else 0), dtype, f"The fill of {name!r}"
            )
        return fills

    def put_back(self, values: dict[str, tf.Tensor], kept: dict[str, tf.Tensor]) -> Any:
        """`kept` marks the boxes that stay."""
        new: dict[Place, Any] = {}
        for name, kind in self.kinds.items():
            given, result, places = self._given[name], values[name], self._places[name]
            if kind in ("boxes", "keypoints"):
                result = self._like(tf.cast(result, given.dtype), given)
            else:
                result = result if self.is_batched else result[0]
                if kind != "label" and given.shape.rank < result.shape.rank:
                    result = result[..., 0]
            parts = tf.unstack(result, axis=-1) if len(places) > 1 else [result]
            new |= zip(places, parts, strict=True)
        for name, is_kept in kept.items():
            (place,), given = self._places[name], self._given[name]
            is_kept = self._like(is_kept, given)
            if self.is_batched and isinstance(given, tf.Tensor):
                is_kept &= tf.reduce_any(given != 0, axis=-1)  # The rest is padding.
            siblings = [
                at
                for at in self._leaves
                if len(at) > 1 and at[:-1] == place[:-1] and self._is_listed(at, place)
            ]
            for at in {place, *siblings, *self._followers}:
                new[at] = self._without(new.get(at, self._leaves[at]), is_kept)
        return rebuilt(self._data, lambda place, leaf: {"": new.get(place, leaf)})

    def _place(self, name: str | int) -> Place:
        first, *others = places_named(name, self._leaves, "targets")
        if others:
            raise DataError(
                f"Target {name!r} is a record. Name a feature, such as {name_of(first)!r}."
            )
        return first

    def _is_listed(self, place: Place, boxes: Place) -> bool:
        """Whether a feature in the boxes' record has an entry for each box."""
        rasters = [
            at for name, kind in self.kinds.items() if kind in RASTERS for at in self._places[name]
        ]
        is_record = isinstance(boxes[-1], str) and all(at[:-1] != boxes[:-1] for at in rasters)
        return is_record and len(self._leaves[place].shape) > self.is_batched

    def _tensor(self, name: str) -> Any:
        parts = [self._leaves[place] for place in self._places[name]]
        parts = [part if tf.is_tensor(part) else tf.convert_to_tensor(part) for part in parts]
        if parts[0].shape.rank is None:
            raise DataError(
                f"Target {name!r} is of unknown rank. Give it one with tf.ensure_shape."
            )
        return tf.stack(parts, axis=-1) if len(parts) > 1 else parts[0]

    def _looks_batched(self) -> bool:
        """Only rasters of rank 3 leave it open: they are a batch, or have channels."""
        shapes = []
        for name, kind in self.kinds.items():
            shape = self._given[name].shape.as_list()
            if kind in ("boxes", "keypoints", "vector"):
                return len(shape) > _RANKS[kind][0]
            if kind in RASTERS and (len(shape) != 3 or kind == "image"):
                return len(shape) > 3
            shapes += [shape] if kind in RASTERS else []
        if any(
            np.shape(leaf) == () if not tf.is_tensor(leaf) else leaf.shape.rank == 0
            for leaf in self._leaves.values()
        ):
            return False
        if all(first is None and second is not None for first, second, _ in shapes):
            return True
        if all(last is not None and last <= 4 for _, _, last in shapes):
            return False
        if all(first != second == last and last for first, second, last in shapes):
            return True
        name = next(iter(self.kinds))
        raise DataError(
            f"{name!r} could be a batch, or one grid with channels. Set batched to say which."
        )

    def _in_one_form(self, name: str, kind: str) -> tf.Tensor:
        given = self._given[name]
        rank, last = given.shape.rank - self.is_batched, given.shape[-1:].as_list()
        if kind == "label":
            return given if self.is_batched else given[None]
        wanted, fits = {
            "image": (
                "[height, width, channels] of uint8, uint16 or floats",
                given.dtype in (tf.uint8, tf.uint16) or given.dtype.is_floating,
            ),
            "mask": ("[height, width], with or without channels", given.dtype != tf.string),
            "grid": (
                "[height, width] of numbers, with or without channels",
                given.dtype.is_floating or given.dtype.is_integer,
            ),
            "vector": (
                "[height, width, 2] of floats",
                given.dtype.is_floating and last == [2] and rank == 3,
            ),
            "direction": (
                "[height, width] of floats",
                given.dtype.is_floating and (rank == 2 or last == [1]),
            ),
            "boxes": ("[count, 4] of floats", given.dtype.is_floating and last == [4]),
            "keypoints": (
                "[count, 2] or [count, 3] of floats",
                given.dtype.is_floating and last in ([2], [3]),
            ),
        }[kind]
        is_raster = kind in RASTERS
        if (
            not fits
            or rank not in ((2, 3) if is_raster else (2,))
            or (is_raster and not isinstance(given, tf.Tensor))
        ):
            raise DataError(
                f"Target {name!r} is {given.dtype.name} of shape {given.shape}. "
                f"As {kind}, each example must be {wanted}. "
                "Examples of different sizes are augmented before they are batched."
            )
        dense = given.to_tensor() if isinstance(given, tf.RaggedTensor) else given
        dense = dense if self.is_batched else dense[None]
        if is_raster:
            return dense if rank == 3 else dense[..., None]
        count = tf.shape(dense)[1]
        spare = round_up(count + 1, _POINTS_AT_A_TIME) - count
        padded = tf.pad(tf.cast(dense, tf.float32), [[0, 0], [0, spare], [0, 0]])
        return tf.ensure_shape(padded, [dense.shape[0], None, *last])

    def _like(self, padded: tf.Tensor, given: Any) -> Any:
        if self.is_batched and isinstance(given, tf.RaggedTensor):
            is_real = tf.sequence_mask(given.row_lengths(), tf.shape(padded)[1])
            return tf.RaggedTensor.from_row_splits(
                tf.boolean_mask(padded, is_real), given.row_splits, validate=False
            )
        cut = padded[:, : tf.shape(given)[-2]]
        cut = cut if self.is_batched else cut[0]
        return tf.ensure_shape(cut, given.shape[: cut.shape.rank])

    def _without(self, values: Any, is_kept: Any) -> Any:
        """In a padded batch, what is dropped becomes padding at the end: 0, or empty text."""
        rest = tf.ragged.boolean_mask(values, is_kept)
        if self.is_batched and isinstance(is_kept, tf.Tensor):
            return tf.ensure_shape(rest.to_tensor(shape=tf.shape(values, tf.int64)), values.shape)
        return rest
