"""Takes the targets out of an example or a batch in one form, and puts them back in their own."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import tensorflow as tf

from shardsmith.augment.batch_detection import looks_batched
from shardsmith.augment.kinds import COORDINATES, RASTERS, check_form
from shardsmith.core.filling import round_up
from shardsmith.core.structure import Place, leaves, name_of, places_named, rebuilt
from shardsmith.errors import DataError

MaybeRagged: TypeAlias = tf.Tensor | tf.RaggedTensor

# Counts of boxes and keypoints are rounded up to this, so that XLA need not compile for each.
_COORDINATES_AT_A_TIME = 64


class Targets:
    """Holds the features of one example or batch that are to be augmented.

    Args:
        data: A dict or a tuple of features.
        targets: The kind of each feature to take. A tuple of two names is one vector.
        batched: Whether `data` is a batch. None tells by the shapes.

    Attributes:
        is_batched: Whether `data` is a batch.
        kinds: The kind of each target, by its name. Box labels are left out: no step sees them.
        values: Those targets as dense batches. Rasters are [batch, height, width, channels], and
            boxes and keypoints are [batch, count, coordinates], padded with zeros.
    """

    def __init__(self, data: Any, targets: Mapping[Any, str], batched: bool | None) -> None:
        self._data = data
        self._features = leaves(data)
        self._places: dict[str, list[Place]] = {}
        kinds = {}
        for key, kind in targets.items():
            feature_names = key if isinstance(key, tuple) else (key,)
            name = ",".join(map(str, feature_names))
            self._places[name] = [self._find(feature_name) for feature_name in feature_names]
            kinds[name] = kind
        self._originals = {name: self._read(name) for name in kinds}

        if batched is None:
            batched = looks_batched(self._originals, kinds, self._features.values())
        self.is_batched = batched

        self._box_label_places = [
            self._places[name][0] for name, kind in kinds.items() if kind == "box_labels"
        ]
        if self._box_label_places and list(kinds.values()).count("boxes") != 1:
            raise DataError(
                "box_labels needs one target of boxes. Put labels in a record with theirs."
            )
        self.kinds = {name: kind for name, kind in kinds.items() if kind != "box_labels"}
        self.values = {name: self._to_dense_batch(name) for name in self.kinds}

    def put_back(self, values: dict[str, tf.Tensor], kept_boxes: dict[str, tf.Tensor]) -> Any:
        """Returns the example or batch with new values for its targets.

        Args:
            values: The augmented targets, in the form of `self.values`.
            kept_boxes: For each target of boxes, a [batch, count] mask of those that stay.
        """
        features = dict(self._features)
        for name in self.kinds:
            places = self._places[name]
            restored = self._to_original_form(name, values[name])
            parts = tf.unstack(restored, axis=-1) if len(places) > 1 else [restored]
            features.update(zip(places, parts, strict=True))
        for name, is_kept in kept_boxes.items():
            features.update(self._drop_boxes(name, is_kept, features))
        return rebuilt(self._data, lambda place, _: {"": features[place]})

    # Taking targets out.

    def _find(self, feature_name: str | int) -> Place:
        """Returns where in the data a feature lies."""
        first, *others = places_named(feature_name, self._features, "targets")
        if others:
            raise DataError(
                f"Target {feature_name!r} is a record. Name a feature, such as {name_of(first)!r}."
            )
        return first

    def _read(self, name: str) -> MaybeRagged:
        """Returns a target as one tensor. A vector's two features become its two channels."""
        parts = [self._features[place] for place in self._places[name]]
        parts = [part if tf.is_tensor(part) else tf.convert_to_tensor(part) for part in parts]
        if parts[0].shape.rank is None:
            raise DataError(
                f"Target {name!r} is of unknown rank. Give it one with tf.ensure_shape."
            )
        return tf.stack(parts, axis=-1) if len(parts) > 1 else parts[0]

    def _to_dense_batch(self, name: str) -> tf.Tensor:
        """Checks a target, and returns it in the form that steps work on."""
        kind = self.kinds[name]
        values = self._originals[name]
        if kind == "label":
            return values if self.is_batched else values[None]
        check_form(name, kind, values, self.is_batched)
        last_axis = values.shape[-1]
        if isinstance(values, tf.RaggedTensor):
            values = values.to_tensor()
        if not self.is_batched:
            values = values[None]
        if kind in COORDINATES:
            return tf.ensure_shape(_pad_coordinates(values), [values.shape[0], None, last_axis])
        has_channels = values.shape.rank == 4
        return values if has_channels else values[..., None]

    # Putting them back.

    def _to_original_form(self, name: str, values: tf.Tensor) -> MaybeRagged:
        """Undoes `_to_dense_batch`."""
        kind = self.kinds[name]
        original = self._originals[name]
        if kind in COORDINATES:
            return self._unpad(tf.cast(values, original.dtype), original)
        if not self.is_batched:
            values = values[0]
        if kind in RASTERS and values.shape.rank > original.shape.rank:
            values = values[..., 0]
        return values

    def _unpad(self, padded: tf.Tensor, original: MaybeRagged) -> MaybeRagged:
        """Cuts [batch, count, ...] down to an entry for each original box or keypoint."""
        if self.is_batched and isinstance(original, tf.RaggedTensor):
            is_real = tf.sequence_mask(original.row_lengths(), tf.shape(padded)[1])
            return tf.RaggedTensor.from_row_splits(
                tf.boolean_mask(padded, is_real), original.row_splits, validate=False
            )
        values = padded[:, : tf.shape(original)[-2]]
        if not self.is_batched:
            values = values[0]
        return tf.ensure_shape(values, original.shape[: values.shape.rank])

    # Dropping boxes, and their labels with them.

    def _drop_boxes(
        self, name: str, is_kept: tf.Tensor, features: Mapping[Place, Any]
    ) -> dict[Place, MaybeRagged]:
        """Returns the boxes, and each feature that follows them, without the dropped entries."""
        original = self._originals[name]
        is_kept = self._unpad(is_kept, original)
        is_padded_batch = self.is_batched and isinstance(original, tf.Tensor)
        if is_padded_batch:
            is_kept &= tf.reduce_any(original != 0, axis=-1)  # A box of zeros is padding.

        (box_place,) = self._places[name]
        remaining = {}
        for place in {box_place, *self._box_record(box_place), *self._box_label_places}:
            values = features[place]
            kept = tf.ragged.boolean_mask(values, is_kept)
            if is_padded_batch:  # What is dropped becomes padding at the end: 0, or empty text.
                kept = kept.to_tensor(shape=tf.shape(values, tf.int64))
                kept = tf.ensure_shape(kept, values.shape)
            remaining[place] = kept
        return remaining

    def _box_record(self, box_place: Place) -> list[Place]:
        """Returns the features that share a record with boxes, and have an entry for each box."""
        record = box_place[:-1]
        if not record or not isinstance(box_place[-1], str):
            return []
        if self._holds_a_raster(record):  # Then it is a whole example, not a record of objects.
            return []
        scalar_rank = 1 if self.is_batched else 0
        return [
            place
            for place, values in self._features.items()
            if place[:-1] == record and len(values.shape) > scalar_rank
        ]

    def _holds_a_raster(self, record: Place) -> bool:
        for name, kind in self.kinds.items():
            if kind in RASTERS and any(place[:-1] == record for place in self._places[name]):
                return True
        return False


def _pad_coordinates(values: tf.Tensor) -> tf.Tensor:
    """Pads a batch of boxes or keypoints with zeros, to a round count that is never 0."""
    count = tf.shape(values)[1]
    spare = round_up(count + 1, _COORDINATES_AT_A_TIME) - count
    return tf.pad(tf.cast(values, tf.float32), [[0, 0], [0, spare], [0, 0]])
