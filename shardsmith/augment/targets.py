"""Takes the targets out of an example or a batch in one form, and puts them back in their own."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from shardsmith.augment.batch_detection import looks_batched
from shardsmith.augment.coordinates import check_boxes, check_keypoints, is_padding
from shardsmith.augment.flip_pairs import check_count
from shardsmith.augment.kinds import (
    COORDINATES,
    MASKS,
    PICTURES,
    RASTERS,
    check_form,
    check_kinds,
    feature_names,
)
from shardsmith.augment.object_masks import channels_as_masks, masks_as_channels
from shardsmith.augment.objects import Objects
from shardsmith.augment.tensors import MaybeRagged, pad_entries
from shardsmith.core.filling import round_up
from shardsmith.core.structure import Place, leaves, name_of, places_named, with_leaves
from shardsmith.errors import DataError

# Counts of boxes and keypoints are rounded up to this, so that XLA need not compile for each.
_COORDINATES_AT_A_TIME = 64
# An empty list has lost its other axes, so it gets these.
_EMPTY_SHAPES = {"boxes": (0, 4), "keypoints": (0, 2)} | dict.fromkeys(MASKS, (0, 0, 0, 1))


class Targets:
    """Holds the features of one example or batch that are to be augmented.

    Args:
        data: A dict or a tuple of features.
        targets: The kind of each feature to take. A tuple of two names is one vector.
        batched: Whether `data` is a batch. None tells by the shapes.

    Attributes:
        is_batched: Whether `data` is a batch.
        places: Where the features of each target lie, by the target's name.
        kinds: The kind of each target, by its name. Box labels are left out: no step sees them.
        values: Those targets as dense batches, in the forms that `Scene` describes. Boxes and
            keypoints are padded with zeros.
    """

    def __init__(self, data: Any, targets: Mapping[Any, str], batched: bool | None) -> None:
        self._data = data
        self._features = leaves(data)
        self.places: dict[str, list[Place]] = {}
        kinds = {}
        for key, kind in targets.items():
            name = ",".join(map(str, feature_names(key)))
            self.places[name] = [self._find(feature) for feature in feature_names(key)]
            kinds[name] = kind
        self._originals = {name: self._read(name, kind) for name, kind in kinds.items()}

        if batched is None:
            batched = looks_batched(self._originals, kinds, self._features.values())
        self.is_batched = batched

        self._box_label_places = [
            self.places[name][0] for name, kind in kinds.items() if kind == "box_labels"
        ]
        if self._box_label_places and list(kinds.values()).count("boxes") != 1:
            raise DataError(
                "box_labels needs one target of boxes. Put labels in a record with theirs."
            )
        kinds |= {name: "object_masks" for name in kinds if self._is_mask_list(name, kinds[name])}
        # The masks of objects go last, since they take their size from the first raster.
        names = sorted(kinds, key=lambda name: kinds[name] == "object_masks")
        self.kinds = {name: kinds[name] for name in names if kinds[name] != "box_labels"}
        check_kinds(self.kinds)
        self._first_picture = self._names_of(*PICTURES)[0]
        self.values: dict[str, tf.Tensor] = {}
        for name in self.kinds:
            self.values[name] = self._to_dense_batch(name)
        self._check_batch_sizes()

    def places_of(self, *kinds: str) -> list[Place]:
        """Returns where the targets of these kinds lie."""
        return [place for name in self._names_of(*kinds) for place in self.places[name]]

    def other_places(self) -> list[Place]:
        """Returns where the features that are no targets lie."""
        taken = {place for places in self.places.values() for place in places}
        return [place for place in self._features if place not in taken]

    def check_coordinates(self, flipped: Mapping[str, Sequence[int]]) -> None:
        """Refuses positions that are plainly no fractions, and keypoints that lack a partner."""
        for name, partners in flipped.items():
            check_count(name, partners, self._originals[name])
        for name, kind in self.kinds.items():
            if kind == "boxes":
                check_boxes(name, self.values[name])
            elif kind == "keypoints":
                check_keypoints(name, self.values[name])

    def put_back(self, values: dict[str, tf.Tensor], kept_boxes: dict[str, tf.Tensor]) -> Any:
        """Returns the example or batch with new values for its targets.

        Args:
            values: The augmented targets, in the form of `self.values`.
            kept_boxes: For each target of boxes, a [batch, count] mask of those that stay.
        """
        features = dict(self._features)
        kept_boxes = {name: self._without_padding(name, kept_boxes[name]) for name in kept_boxes}
        # A box that is out of view stays as zeros if another box of its object is in view.
        values = values | {
            name: tf.where(is_kept[..., None], values[name], 0)
            for name, is_kept in kept_boxes.items()
        }
        for name in self.kinds:
            places = self.places[name]
            restored = self._to_original_form(name, values)
            parts = tf.unstack(restored, axis=-1) if len(places) > 1 else [restored]
            features.update(zip(places, parts, strict=True))
        features.update(self._drop_objects(kept_boxes, features))
        return with_leaves(self._data, features)

    # Taking targets out.

    def _names_of(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def _example_rank(self, name: str) -> int:
        return self._originals[name].shape.rank - self.is_batched

    def _is_mask_list(self, name: str, kind: str) -> bool:
        """Tells whether a target of the kind "mask" is a record's list of masks."""
        *record, _ = self.places[name][0] or (None,)
        is_in_record = any(isinstance(key, str) for key in record)
        return kind == "mask" and is_in_record and self._example_rank(name) == 4

    def _find(self, feature_name: str | int) -> Place:
        """Returns where in the data a feature lies."""
        first, *others = places_named(feature_name, self._features, "targets")
        if others:
            raise DataError(
                f"Target {feature_name!r} is a record. Name a feature, such as {name_of(first)!r}."
            )
        return first

    def _read(self, name: str, kind: str) -> MaybeRagged:
        """Returns a target as one tensor. A vector's two features become its two channels."""
        parts = [self._features[place] for place in self.places[name]]
        parts = [part if tf.is_tensor(part) else tf.convert_to_tensor(part) for part in parts]
        if parts[0].shape.rank is None:
            raise DataError(
                f"Target {name!r} is of unknown rank. Give it one with tf.ensure_shape."
            )
        if kind in _EMPTY_SHAPES and parts[0].shape.as_list() == [0]:
            return tf.zeros(_EMPTY_SHAPES[kind], parts[0].dtype if kind in RASTERS else tf.float32)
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
        if kind == "object_masks":
            picture = self._first_picture
            return masks_as_channels(name, values, picture, self.values[picture])
        if kind in COORDINATES:
            shape = [values.shape[0], None, *values.shape[2:-1], last_axis]
            return tf.ensure_shape(_pad_coordinates(values), shape)
        has_channels = values.shape.rank == 4
        return values if has_channels else values[..., None]

    def _check_batch_sizes(self) -> None:
        """Refuses targets whose first axes differ, since those cannot all be the batch's."""
        names_by_size = {
            self.values[name].shape[0]: name for name in self._names_of(*RASTERS, *COORDINATES)
        }
        counts = [f"{size} in {name!r}" for size, name in names_by_size.items() if size]
        if len(counts) > 1:
            raise DataError(
                "As a batch, the targets differ in their number of examples: "
                f"{' and '.join(counts)}. Give a batch axis to all of them, or to none."
            )

    # Putting them back.

    def _to_original_form(self, name: str, targets: Mapping[str, tf.Tensor]) -> MaybeRagged:
        """Undoes `_to_dense_batch` for one of the targets."""
        kind, values = self.kinds[name], targets[name]
        original = self._originals[name]
        if kind == "object_masks":
            rank = 1 + self._example_rank(name)
            masks = channels_as_masks(values, targets[self._first_picture], rank)
            return self._unpad(masks, original)
        if kind in COORDINATES:
            return self._unpad(tf.cast(values, original.dtype), original)
        if not self.is_batched:
            values = values[0]
        if kind in RASTERS and values.shape.rank > original.shape.rank:
            values = values[..., 0]
        return values

    def _unpad(self, padded: tf.Tensor, original: MaybeRagged) -> MaybeRagged:
        """Cuts [batch, count, ...] down to an entry for each of the original's."""
        if self.is_batched and isinstance(original, tf.RaggedTensor):
            is_real = tf.sequence_mask(original.row_lengths(), tf.shape(padded)[1])
            return tf.RaggedTensor.from_row_splits(
                tf.boolean_mask(padded, is_real), original.row_splits, validate=False
            )
        entry_axis = int(self.is_batched)
        values = padded[:, : tf.shape(original)[entry_axis]]
        if not self.is_batched:
            values = values[0]
        return tf.ensure_shape(
            values, [*original.shape[: entry_axis + 1], *values.shape[entry_axis + 1 :]]
        )

    # Dropping boxes, and their labels with them.

    def objects(self, name: str) -> Objects:
        """Returns the features that go with a target of boxes."""
        (box_place,) = self.places[name]
        followers = list(self._box_label_places)
        if len(self._names_of("boxes")) == 1:  # Then no record need say whose objects they are.
            poses = [name for name in self._names_of("keypoints") if self._example_rank(name) == 3]
            places = [self.places[name][0] for name in (*poses, *self._names_of("object_masks"))]
            followers += [place for place in places if place[:-1] == box_place[:-1]]
        pictures = self.places_of(*PICTURES)
        return Objects(self._features, box_place, followers, pictures, self.is_batched)

    def _without_padding(self, name: str, is_kept: tf.Tensor) -> tf.Tensor:
        """Unmarks the boxes that only fill up a padded batch."""
        if self.is_batched and isinstance(self._originals[name], tf.Tensor):
            return is_kept & ~is_padding(self.values[name])
        return is_kept

    def _drop_objects(
        self, kept_boxes: Mapping[str, tf.Tensor], features: Mapping[Place, Any]
    ) -> dict[Place, Any]:
        """Returns the features of objects, without the objects that have no box left."""
        remaining: dict[Place, Any] = {}
        for name in kept_boxes:
            if self.places[name][0] in remaining:  # It shares a record with earlier boxes.
                continue
            objects = self.objects(name)
            marks = [
                is_kept
                for other, is_kept in kept_boxes.items()
                if self.places[other][0] in objects.places
            ]
            is_kept = self._unpad(functools.reduce(tf.logical_or, marks), self._originals[name])
            remaining.update(objects.keep(is_kept, features))
        return remaining


def _pad_coordinates(values: tf.Tensor) -> tf.Tensor:
    """Pads a batch of boxes or keypoints with zeros, to a round count that is never 0."""
    count = tf.shape(values)[1]
    spare = round_up(count + 1, _COORDINATES_AT_A_TIME) - count
    return pad_entries(tf.cast(values, tf.float32), spare)
