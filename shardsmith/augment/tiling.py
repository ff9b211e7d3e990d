"""Joins each example of a batch of tensors with the three before it, for `Mosaic`."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import tensorflow as tf

from shardsmith.augment.coordinates import is_padding
from shardsmith.augment.kinds import COORDINATES, PICTURES, feature_names
from shardsmith.augment.steps.mosaic import TILES
from shardsmith.augment.targets import Targets
from shardsmith.augment.tensors import MaybeRagged, Size, dimensions, raster_size, require
from shardsmith.core.structure import Place, leaves, name_of, places_named, with_leaves
from shardsmith.errors import DataError

_FOLLOWER = "box_labels"  # The kind of every list that is joined as it is.


def joined_kinds(targets: Targets, poses: Collection[str]) -> dict[Place, str]:
    """Returns the kind of each feature to join: the targets, and all else that their objects have.

    Args:
        targets: The targets of an example or a batch.
        poses: The keypoints in which each point has a meaning of its own.

    Raises:
        DataError: If a target describes a whole picture in a way that four cannot share.
    """
    kinds: dict[Place, str] = {}
    for name, kind in targets.kinds.items():
        is_one_pose = name in poses and targets.values[name].shape.rank == 3
        if kind == "label" or is_one_pose:
            raise DataError(
                f"Mosaic shows four pictures, and {name!r} describes only one. Give the Compose "
                "targets that leave it out, and it stays that of the example's own picture."
            )
        if kind not in PICTURES:
            kinds = dict.fromkeys(targets.objects(name).places, _FOLLOWER) | kinds
        kinds |= dict.fromkeys(targets.places[name], kind)
    return kinds


def one_size_message(place: Place) -> str:
    """Returns the error for pictures that differ in size."""
    return f"The examples differ in the size of {name_of(place)!r}. Give Mosaic a size."


def join_batch(
    data: Any, kinds: Mapping[Any, str], poses: Collection[str], batched: bool | None
) -> Any:
    """Returns a batch with pictures twice as high and wide, and four times the objects."""
    features = leaves(data)
    for key, kind in kinds.items():
        for name in feature_names(key):
            place = places_named(name, features, "targets")[0]
            if kind in PICTURES and batched is not False:
                features[place] = _of_one_size(features[place], place)
    targets = Targets(with_leaves(data, features), kinds, batched)
    if not targets.is_batched:
        raise DataError("Mosaic joins the examples of a batch. Batch them first.")
    targets.check_coordinates({})
    picture = next(targets.values[name] for name, kind in targets.kinds.items() if kind in PICTURES)
    count = dimensions(picture)[0]

    for place, kind in joined_kinds(targets, poses).items():
        values = features[place]
        tiles = [tf.gather(values, (tf.range(count) - back) % count) for back in range(len(TILES))]
        if kind in PICTURES:
            rows = [tf.concat(tiles[:2], axis=2), tf.concat(tiles[2:], axis=2)]
            features[place] = tf.concat(rows, axis=1)
            continue
        if kind in COORDINATES:
            tiles = [_moved(each, kind, tile) for each, tile in zip(tiles, TILES, strict=True)]
        elif kind == "object_masks":
            size = raster_size(picture)
            tiles = [_placed(each, size, tile) for each, tile in zip(tiles, TILES, strict=True)]
        features[place] = tf.concat(tiles, axis=1)
    return with_leaves(data, features)


def _of_one_size(pictures: MaybeRagged, place: Place) -> tf.Tensor:
    """Returns a batch as dense. It is ragged if only the running graph knows its sizes."""
    if not isinstance(pictures, tf.RaggedTensor):
        return pictures
    dense = pictures.to_tensor()
    require(tf.size(dense, tf.int64) == tf.size(pictures, tf.int64), one_size_message(place))
    return dense


def _moved(positions: MaybeRagged, kind: str, tile: tuple[int, int]) -> MaybeRagged:
    """Moves boxes or keypoints to a tile. Padding stays, and a point that is out of view moves."""

    def move(values: tf.Tensor) -> tf.Tensor:
        if kind == "boxes":
            moved = (tf.clip_by_value(values, 0, 1) + tile * 2) / 2
            return tf.where(is_padding(values)[..., None], values, moved)
        moved = tf.concat([(values[..., :2] + tile) / 2, values[..., 2:]], axis=-1)
        is_unseen = tf.reduce_any(values[..., 2:] <= 0, axis=-1, keepdims=True)
        is_one_value = tf.reduce_all(values == values[..., :1], axis=-1, keepdims=True)
        return tf.where(is_unseen & is_one_value, values, moved)

    return _map_entries(move, positions, [None] * positions.shape.rank)


def _placed(masks: MaybeRagged, size: Size, tile: tuple[int, int]) -> MaybeRagged:
    """Pads the masks of objects to the joined size, with each in its tile."""
    channels = [1] * (masks.shape.rank - 4)
    margins = [[side * at, side * (1 - at)] for side, at in zip(size, tile, strict=True)]

    def pad(values: tf.Tensor) -> tf.Tensor:
        outer = [[0, 0]] * (values.shape.rank - 2 - len(channels))
        return tf.pad(values, [*outer, *margins, *[[0, 0]] * len(channels)])

    return _map_entries(pad, masks, [None, None, *size, *channels])


def _map_entries(
    function: Callable[[tf.Tensor], tf.Tensor], lists: MaybeRagged, shape: list[Any]
) -> MaybeRagged:
    """Applies a function to a dense batch, or to all the entries of a ragged one of this shape."""
    if not isinstance(lists, tf.RaggedTensor):
        return function(lists)
    entries = lists.values
    if isinstance(entries, tf.RaggedTensor):
        entries = entries.to_tensor(shape=shape[1:])
    return lists.with_values(function(entries))
