"""Finds the features that have an entry for each box, and drops those entries with their boxes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.coordinates import is_padding
from shardsmith.augment.tensors import MaybeRagged, require
from shardsmith.core.structure import Place, name_of

# Padding adds these beside a list, and so does a build if some of the list's items are missing.
_ENTRY_SUFFIXES = ("_mask", "_item_present")
_LENGTH_SUFFIX = "_length"


class Objects:
    """Holds the features of an example or a batch that describe the objects of some boxes.

    Args:
        features: Every feature as it came in, by its place.
        box_place: Where the boxes lie.
        label_places: Where the other targets with an entry for each box lie.
        raster_places: Where the images, masks and grids among the targets lie.
        is_batched: Whether the features are a batch.

    Attributes:
        places: Where the features with an entry for each box lie, the boxes included.
    """

    def __init__(
        self,
        features: Mapping[Place, Any],
        box_place: Place,
        label_places: Collection[Place],
        raster_places: Collection[Place],
        is_batched: bool,
    ) -> None:
        self._features = features
        self._box_place = box_place
        self._label_places = label_places
        self._raster_places = raster_places
        self._is_batched = is_batched
        self._entry_axis = 1 if is_batched else 0
        lists = [box_place, *label_places, *self._record()]
        flags = [place for place in self._beside(lists, *_ENTRY_SUFFIXES) if self._is_flags(place)]
        self.places = list(dict.fromkeys([*lists, *flags]))

    def keep(self, is_kept: MaybeRagged, features: Mapping[Place, Any]) -> dict[Place, Any]:
        """Returns the objects' features without the entries of the boxes that were dropped.

        Args:
            is_kept: Marks the boxes that stay.
            features: Every feature, with the targets as the steps left them.
        """
        for place in self.places:
            self._check_count(place, features[place], is_kept)
        if self._is_batched and isinstance(is_kept, tf.Tensor):
            is_spare = is_padding(tf.convert_to_tensor(self._features[self._box_place])) & ~is_kept
            remaining = {
                place: self._keep_padded(place, features[place], is_kept, is_spare)
                for place in self.places
            }
        else:
            remaining = {
                place: self._keep_unpadded(place, features[place], is_kept) for place in self.places
            }
        return remaining | self._new_lengths(is_kept)

    def lists_as_long(self) -> list[Place]:
        """Returns the features whose shapes allow an entry for each box."""
        count = self._static_count(self._box_place)
        lists = filter(self._is_list, self._features)
        return [place for place in lists if self._static_count(place) == count]

    # Finding the features.

    def _record(self) -> list[Place]:
        """Returns the lists that share a record with the boxes, at any depth within it."""
        record = self._box_place[:-1]
        if not record or not isinstance(self._box_place[-1], str):
            return []
        # A record that holds a raster is a whole example, not a record of objects.
        examples = {place[:-1] for place in self._raster_places}
        if record in examples:
            return []
        within = [place for place in self._features if place[: len(record)] == record]
        return [place for place in within if place[:-1] not in examples and self._is_list(place)]

    def _beside(self, places: Collection[Place], *suffixes: str) -> list[Place]:
        """Returns the features that are named as one of these is, with a suffix."""
        named = [(*place[:-1], f"{place[-1]}{suffix}") for place in places for suffix in suffixes]
        return [place for place in named if place in self._features]

    def _is_list(self, place: Place) -> bool:
        return len(_shape(self._features[place])) > self._entry_axis

    def _is_flags(self, place: Place) -> bool:
        values = self._features[place]
        if place in self._raster_places or not self._is_list(place):
            return False
        dtype = values.dtype if tf.is_tensor(values) else np.asarray(values).dtype
        return dtype == (tf.bool if tf.is_tensor(values) else np.bool_)

    def _static_count(self, place: Place) -> int | None:
        return _shape(self._features[place])[self._entry_axis]

    # Dropping entries.

    def _check_count(self, place: Place, values: Any, is_kept: MaybeRagged) -> None:
        """Refuses a feature with more or fewer entries than there are boxes."""
        require(
            tf.reduce_all(self._counts(values) == self._counts(is_kept)),
            wrong_count_message(place, self._box_place),
        )

    def _counts(self, values: Any) -> tf.Tensor:
        """Returns how many entries there are: in each example, or one number for them all."""
        if isinstance(values, tf.RaggedTensor):
            return tf.cast(values.row_lengths() if self._is_batched else values.nrows(), tf.int64)
        if isinstance(values, list):
            return tf.constant(_shape(values)[self._entry_axis], tf.int64)
        if isinstance(values, np.ndarray):
            return tf.constant(values.shape[self._entry_axis], tf.int64)
        return tf.shape(values, tf.int64)[self._entry_axis]

    def _keep_unpadded(self, place: Place, values: Any, is_kept: MaybeRagged) -> Any:
        is_plain_list = isinstance(values, list) and place not in self._label_places
        if is_plain_list and not self._is_batched and tf.executing_eagerly():
            # A data source gives lists, whose items may differ in shape and so fit no tensor.
            return [values[index] for index in np.flatnonzero(is_kept)]
        return tf.ragged.boolean_mask(values, is_kept)

    def _keep_padded(
        self, place: Place, values: Any, is_kept: tf.Tensor, is_spare: tf.Tensor
    ) -> MaybeRagged:
        """Moves the entries that stay to the front, and fills up with the batch's own padding."""
        if isinstance(values, tf.RaggedTensor):
            return tf.ragged.boolean_mask(values, is_kept)
        values = tf.convert_to_tensor(values)
        padding = tf.boolean_mask(self._features[place], is_spare)
        if not padding.shape[1:].is_fully_defined() or padding.shape[1:] != values.shape[2:]:
            padding = tf.reshape(padding, [-1])  # Masks may have a new size, so one cell serves.
        zeros = tf.zeros(tf.concat([[1], tf.shape(padding)[1:]], axis=0), values.dtype)
        filler = tf.concat([padding, zeros], axis=0)[0]
        kept = tf.ragged.boolean_mask(values, is_kept)
        padded = kept.to_tensor(filler, shape=tf.shape(values, tf.int64))
        return tf.ensure_shape(padded, values.shape)

    def _new_lengths(self, is_kept: MaybeRagged) -> dict[Place, tf.Tensor]:
        """Returns the features that count a list's entries, as padding adds them."""
        lengths = {}
        for place in self._beside(self.places, _LENGTH_SUFFIX):
            if self._is_batched and not self._is_list(place):
                dtype = tf.convert_to_tensor(self._features[place]).dtype
                lengths[place] = tf.reduce_sum(tf.cast(is_kept, dtype), axis=1)
        return lengths


def wrong_count_message(place: Place, box_place: Place) -> str:
    """Returns the error for a feature with more or fewer entries than there are boxes."""
    return (
        f"{name_of(place)!r} goes with the boxes of {name_of(box_place)!r}, but does "
        "not have one entry for each. Keep it out of their record, and out of box_labels."
    )


def _shape(values: Any) -> list[int | None]:
    """Returns the shape of a tensor, an array or a scalar. A list goes by its first item."""
    if isinstance(values, list):
        return [len(values), *(_shape(values[0]) if values else [])]
    if tf.is_tensor(values) and values.shape.rank is None:
        return []
    return list(getattr(values, "shape", ()))
