"""Gives each class of a label equally often."""

import dataclasses
import functools
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.findings import log_warning
from shardsmith.core.structure import Place, name_of, places_named
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.order.groups import GroupMembers, group_by_id, id_dtype
from shardsmith.loading.order.permutation import (
    FullShuffle,
    NoShuffle,
    Shuffle,
    derive_key,
    derive_keys,
    permute_each,
)
from shardsmith.loading.order.scan import scalar_features, scan_scalars
from shardsmith.loading.order.streams import Epochs, Source

_TURNS, _MEMBERS = range(2)  # What a key is derived for.
_FEW_CLASSES = 200  # The cipher is slow for so few, so they are put in order by drawing lots.


@dataclasses.dataclass(frozen=True)
class Balanced:
    """Goes in rounds, each of which has one example of every class.

    A class goes through all its examples before it repeats one.

    Attributes:
        classes: The examples of each class. None of them is empty.
        shuffle: Orders the examples of a class.
        key: Picks those orders, and the order of the classes within each round.
    """

    classes: GroupMembers
    shuffle: Shuffle
    key: int

    @property
    def epoch_size(self) -> int:
        """The number of examples, rounded up to whole rounds."""
        count = len(self.classes.members)
        return count + -count % self.classes.group_count

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rounds, turns = np.divmod(positions, self.classes.group_count)
        classes = self._classes_at(rounds, turns)
        return np.zeros(len(positions), np.int64), self._draw(classes, rounds)

    def _classes_at(self, rounds: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """Returns the class that has each turn of a round."""
        if isinstance(self.shuffle, NoShuffle):
            return turns
        count, key = self.classes.group_count, derive_key(self.key, _TURNS)
        if count > _FEW_CLASSES:
            return permute_each(turns, count, derive_keys(key, rounds))
        distinct, which = np.unique(rounds, return_inverse=True)
        lots = derive_keys(derive_keys(key, distinct)[:, None], np.arange(count))
        return np.argsort(lots)[which, turns]

    def _draw(self, classes: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        """Returns the example that each class gives in a round."""
        if not isinstance(self.shuffle, NoShuffle | FullShuffle):
            numbers = np.empty(len(classes), np.int64)
            for label in np.unique(classes):
                rows = classes == label
                _, numbers[rows] = self._class_streams[label].at(rounds[rows])
            return numbers
        # These shuffles need no loop over the classes, of which there may be millions.
        members, offsets = self.classes
        sizes = offsets[classes + 1] - offsets[classes]
        cycles, places = np.divmod(rounds, sizes)
        if isinstance(self.shuffle, FullShuffle):
            keys = derive_keys(derive_key(self.key, _MEMBERS), classes)
            places = permute_each(places, sizes, derive_keys(keys, cycles))
        return members[offsets[classes] + places].astype(np.int64)

    @functools.cached_property
    def _class_streams(self) -> list[Epochs]:
        members, offsets = self.classes
        return [
            Epochs(len(own), self.shuffle.within(own), derive_key(self.key, _MEMBERS, label), own)
            for label, own in enumerate(np.split(members, offsets[1:-1]))
        ]


def find_classes(source: Source, balance: Any, is_kept: np.ndarray | None) -> GroupMembers:
    """Returns the examples of each class that has some, and warns of what is left out.

    Args:
        source: The examples.
        balance: The name of their label.
        is_kept: Which of them a filter keeps, if there is one.
    """
    place, names = _find_label(source, balance)
    ids = np.empty(len(source.records), id_dtype(len(names)))
    unlabelled = 0
    for rows, values in scan_scalars(source, [place]):
        labels = np.ma.filled(values[place].astype(np.int64), -1)
        strays = np.flatnonzero((labels < -1) | (labels >= len(names)))
        if len(strays):
            raise DataError(
                f"{source.records.locate(rows.start + int(strays[0]))} has {labels[strays[0]]} as "
                f"its {balance!r}, which has {len(names):,} classes. Build the dataset again."
            )
        is_wanted = True if is_kept is None else is_kept[rows]
        unlabelled += int(np.count_nonzero(is_wanted & (labels < 0)))
        ids[rows] = np.where(is_wanted, labels, -1)

    members, offsets = group_by_id(ids, len(names))
    among = source.name if is_kept is None else f"{source.name} that where keeps"
    if len(members) == 0:
        raise DataError(f"balance: no example of {among} has a {balance!r}. Leave balance out.")
    if unlabelled:
        log_warning(
            f"balance leaves out {counted(unlabelled, 'example')} of {among}, "
            f"whose {balance!r} is missing."
        )
    empty = np.flatnonzero(np.diff(offsets) == 0)
    if len(empty):
        log_warning(
            f"balance draws from {len(names) - len(empty):,} of the {len(names):,} classes of "
            f"{balance!r}. No example of {among} is in {list_some(names[at] for at in empty)}."
        )
    return GroupMembers(members, np.unique(offsets))


def _find_label(source: Source, balance: Any) -> tuple[Place, list[str]]:
    """Returns the place of the feature to balance, and the names of its classes."""
    if not isinstance(balance, str):
        raise DataError(f"balance takes a label's name, as in 'label', not {short_repr(balance)}.")
    places_named(balance, describe_features(source.features), "balance")
    choices = {}
    for place, feature in scalar_features(source).items():
        if isinstance(feature, tfds.features.ClassLabel) and feature.num_classes:
            choices[name_of(place)] = place, feature.names
        elif feature.np_dtype == np.bool_:
            choices[name_of(place)] = place, ["False", "True"]
    if balance not in choices:
        others = f"Choose from {list_some(choices)}, or build" if choices else "Build"
        raise DataError(
            f"balance needs one label or bool for each example, which {balance!r} of {source.name} "
            f"is not. {others} the dataset with that column as its label."
        )
    return choices[balance]
