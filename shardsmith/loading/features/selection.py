"""Picks the features to read, and arranges them as inputs and targets."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.core.names import VALID_SUFFIX
from shardsmith.core.structure import Place, leaves, name_of, nested
from shardsmith.errors import DataError, list_some, suggestion
from shardsmith.loading.padding.rules import EXAMPLE_MASK


@dataclasses.dataclass(frozen=True)
class Selection:
    """Holds what `columns` and `as_supervised` ask for.

    Attributes:
        features: The features to read.
        returned: Those of them that the user gets.
        keys: The keys of the tuple that the user gets, or None if it is a dict.
    """

    features: tfds.features.FeaturesDict
    returned: tfds.features.FeaturesDict
    keys: Sequence[Any] | None

    def arrange(self, batch: dict[str, Any]) -> Any:
        """Returns a batch or an example as the user asked for it.

        In a tuple, a feature that padding gave a mask or lengths comes in a dict with them, and
        the `example_mask` of a filled batch comes last, where Keras looks for sample weights.
        """
        if self.keys is None:
            return batch
        parts = tuple(self._part(key, batch) for key in self.keys)
        if self._has_example_mask(batch):
            return (*parts, batch[EXAMPLE_MASK])
        return parts

    def with_inputs(self, names: Sequence[str]) -> "Selection":
        """Returns a selection whose tuples have some more features among their inputs."""
        if self.keys is None:
            return self
        inputs, *others = self.keys
        if isinstance(inputs, Mapping):
            inputs = {**inputs, **{name: name for name in names}}
        elif isinstance(inputs, tuple):
            inputs = (*inputs, *names)
        else:
            inputs = [*([inputs] if isinstance(inputs, str) else inputs), *names]
        return dataclasses.replace(self, keys=(inputs, *others))

    def flatten(self, example: tuple[Any, ...]) -> dict[Place, Any]:
        """Undoes `arrange` for one example, and returns its values by their places.

        Raises:
            DataError: If the tuple does not have a part for each key.
        """
        keys = self.keys or ()
        if len(example) != len(keys):
            raise DataError(f"An example has {len(example)} parts, and as_supervised {len(keys)}.")
        by_place: dict[Place, Any] = {}

        def add(key: Any, value: Any) -> None:
            if isinstance(key, str):
                by_place.update(leaves(value, self._places[key]))
            elif isinstance(key, Mapping):
                for label, inner_key in key.items():
                    add(inner_key, value[label])
            else:
                for inner_key, inner_value in zip(key, value, strict=True):
                    add(inner_key, inner_value)

        for key, value in zip(keys, example, strict=True):
            add({name: name for name in key} if isinstance(key, list) else key, value)
        return by_place

    def _has_example_mask(self, batch: dict[str, Any]) -> bool:
        """Tells whether `last="pad"` has added `example_mask` to a batch.

        A stored feature may have that name too, and so may the mask of a feature named "example".
        """
        is_added = EXAMPLE_MASK in batch and EXAMPLE_MASK not in self._places
        return is_added and len(batch[EXAMPLE_MASK].shape) == 1

    def _part(self, key: Any, batch: dict[str, Any]) -> Any:
        """Returns the input, the target or the weight.

        Args:
            key: A feature's name; a list of names, which gives a dict; or a dict or tuple of
                names, which gives the same structure.
            batch: The features to pick from.
        """
        if not isinstance(key, str | list):
            return _map_names(lambda name: self._with_companions(name, batch)[name], key)
        picked: dict[str, Any] = {}
        for name in [key] if isinstance(key, str) else key:
            picked |= self._with_companions(name, batch)
        return picked[key] if isinstance(key, str) and len(picked) == 1 else picked

    def _with_companions(self, name: str, batch: dict[str, Any]) -> dict[str, Any]:
        """Returns a feature with the mask and lengths that padding or `FillNaN` put beside it."""
        *record_path, own_name = self._places.get(name, (name,))
        record = functools.reduce(lambda record, key: record[key], record_path, batch)
        picked = {name: record[own_name]}
        for other in record:
            if other.startswith(
                (f"{own_name}_mask", f"{own_name}_length", own_name + VALID_SUFFIX)
            ):
                other_name = name + other.removeprefix(own_name)
                marks_rows = other_name == EXAMPLE_MASK and self._has_example_mask(batch)
                if other_name not in self._places and not marks_rows:
                    picked[other_name] = record[other]
        return picked

    @functools.cached_property
    def _places(self) -> dict[str, tuple[Any, ...]]:
        return _places_by_name(self.features)


def select(
    info: tfds.core.DatasetInfo,
    columns: Sequence[str] | None,
    as_supervised: bool | Sequence[Any],
    *,
    reads_all: bool = False,
) -> Selection:
    """Returns what the options select from a dataset.

    Args:
        info: The dataset.
        columns: Names of features or paths such as "objects/bbox", or None for all.
        as_supervised: True for the dataset's own keys, or the keys.
        reads_all: Whether a later step may need other features than those that the keys name.

    Raises:
        DataError: If there is no such feature.
    """
    keys = _supervised_keys(info, as_supervised)
    if isinstance(columns, np.ndarray):
        columns = columns.tolist()
    if keys is None:
        features = select_features(info.features, columns)
        return Selection(features, features, None)
    names = _names_in(keys)
    features = select_features(info.features, columns or (None if reads_all else names))
    left_out = set(names) & _places_by_name(info.features).keys() - _places_by_name(features).keys()
    if left_out:
        raise DataError(f"as_supervised needs {list_some(sorted(left_out))}. Add that to columns.")
    return Selection(features, select_features(features, names), keys)


def select_from_leaves(
    info: tfds.core.DatasetInfo, places: Collection[Place], as_supervised: bool | Sequence[Any]
) -> Selection:
    """Returns what `as_supervised` selects from examples with other leaves than the dataset's."""
    features = tfds.features.FeaturesDict(nested(dict.fromkeys(places, np.int64)))  # Only names.
    keys = _supervised_keys(info, as_supervised)
    if keys is None:
        return Selection(features, features, None)
    names = _names_in(keys)
    return Selection(features, select_features(features, names), keys)


def select_features(
    features: tfds.features.FeaturesDict, names: Sequence[str] | None
) -> tfds.features.FeaturesDict:
    """Returns the features of these names or paths, or all of them for None.

    Raises:
        DataError: If there is no such feature.
    """
    if names is None:
        return features
    if isinstance(names, str):
        names = [names]
    if not names:
        raise DataError("columns is empty. Name some features, or leave it out to read them all.")
    places = _places_by_name(features)
    for name in names:
        if name not in places:
            raise DataError(f"There is no feature {name!r}. {suggestion(name, list(places))}")
    return _pruned(features, [places[name] for name in names])


def _places_by_name(features: tfds.features.FeatureConnector) -> dict[str, Place]:
    """Returns the place of each feature and record. A name with a slash in it beats a path."""
    places = {
        place[:depth]: None
        for place in leaves(features.get_tensor_info())
        for depth in range(1, len(place) + 1)
    }
    return {name_of(place): place for place in sorted(places, key=len, reverse=True)}


def _pruned(feature: Any, places: Collection[Place]) -> Any:
    """Returns a feature with only the parts that lie at these places within it."""
    if () in places:
        return feature
    if isinstance(feature, tfds.features.Sequence):
        length = upstream.sequence_length(feature)
        return tfds.features.Sequence(_pruned(feature.feature, places), length=length)
    if not isinstance(feature, tfds.features.FeaturesDict):
        raise DataError(f"A {type(feature).__name__} is read whole. Name it, and not its parts.")
    fields = {
        name: _pruned(feature[name], [place[1:] for place in places if place[0] == name])
        for name in dict.fromkeys(place[0] for place in places)
    }
    return tfds.features.FeaturesDict(fields)


def _supervised_keys(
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


def _names_in(keys: Any) -> list[str]:
    """Lists the names in nested dicts, lists and tuples."""
    names: list[str] = []
    _map_names(names.append, keys)
    return names


def _map_names(function: Callable[[str], Any], keys: Any) -> Any:
    """Applies a function to each name in nested dicts, lists and tuples."""
    if isinstance(keys, Mapping):
        return {label: _map_names(function, key) for label, key in keys.items()}
    if isinstance(keys, list | tuple):
        make = getattr(type(keys), "_make", type(keys))
        return make([_map_names(function, key) for key in keys])
    return function(keys)
