"""Picks the features that `load` reads, and arranges them as inputs and targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.errors import DataError, list_some, suggestion


def supervised_keys(
    info: tfds.core.DatasetInfo, as_supervised: bool | Sequence[Any]
) -> Sequence[Any] | None:
    """Returns the keys that `as_supervised` asks for, or None if examples are to stay dicts."""
    if isinstance(as_supervised, str):
        raise DataError(f"as_supervised takes a pair of keys, as in ({as_supervised!r}, 'label').")
    if isinstance(as_supervised, np.ndarray | np.bool_):
        as_supervised = as_supervised.tolist()
    if not as_supervised:
        return None
    if as_supervised is not True:
        return as_supervised
    if not info.supervised_keys:
        raise DataError(
            f"{info.name} has no supervised keys. Give them here, as in "
            f"as_supervised=(INPUT, TARGET), from {list_some(info.features.keys())}."
        )
    return info.supervised_keys


def select_features(
    features: tfds.features.FeaturesDict, names: Sequence[str] | None
) -> tfds.features.FeaturesDict:
    """Returns the features of these names, or all of them for None."""
    if names is None:
        return features
    if isinstance(names, str):
        names = [names]
    _check_features_exist(features, names)
    return tfds.features.FeaturesDict({name: features[name] for name in names})


def _check_features_exist(features: tfds.features.FeaturesDict, names: Sequence[str]) -> None:
    """Raises a DataError for the first name that is not a feature's."""
    known_names = list(features.keys())
    for name in names:
        if name not in known_names:
            raise DataError(f"There is no feature {name!r}. {suggestion(name, known_names)}")


def supervised_part(key: Any, padded: dict[str, Any], unpadded: dict[str, Any]) -> Any:
    """Returns the input, the target or the weight of an example or a batch.

    A feature that padding gave a mask or lengths comes in a dict with them.

    Args:
        key: A feature's name; a list of names, which gives a dict; or a dict or tuple of names,
            which gives the same structure.
        padded: The features to pick from.
        unpadded: The same before padding, which shows what padding added.
    """
    if not isinstance(key, str | list):
        return tf.nest.map_structure(lambda name: padded[name], key)
    names = [key] if isinstance(key, str) else key
    prefixes = tuple(name + suffix for name in names for suffix in ("_mask", "_length"))
    companions = [name for name in padded if name not in unpadded and name.startswith(prefixes)]
    if isinstance(key, str) and not companions:
        return padded[key]
    return {name: padded[name] for name in names + companions}
