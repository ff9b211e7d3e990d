"""Hashes each feature as it is stored, so that equal values of two datasets get equal hashes."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash

from shardsmith.comparing import hashing
from shardsmith.comparing.stored_dataset import StoredDataset
from shardsmith.core.arrays import positions_in_runs
from shardsmith.core.splitmix import scramble
from shardsmith.core.structure import leaves, name_of
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.lists import FlatList, Lists, joined
from shardsmith.schema import types
from shardsmith.schema.example_layout import ListKind, StoredList, list_kind
from shardsmith.schema.labels import multi_hot
from shardsmith.shards.records import Records

_MASKS_AT_ONCE = 4  # The stored size of a mask says little about its decoded size.


class StoredFeature:
    """Hashes a feature's values as they lie in the records, with nothing decoded.

    Attributes:
        kinds: The keys that it reads, and the kind of list that each holds.
        form: What two features must have in common for their hashes to be comparable.
        is_label: Whether its values are classes.
    """

    def __init__(self, dataset: StoredDataset, name: str) -> None:
        place, self.feature, lengths = dataset.leaves[name]
        self.classes = dataset.classes.get(name, [])
        self.is_label = bool(self.classes) or types.is_label(self.feature)
        self.kinds: dict[str, ListKind] = {}
        for part, info in leaves(self.feature.get_serialized_info(), place).items():
            kind = list_kind(np.dtype(info.np_dtype))
            stored = StoredList(name_of(part), kind, len(lengths) + info.sequence_rank)
            self.kinds[stored.key] = kind
            self.kinds |= dict.fromkeys(stored.row_length_keys, ListKind.INT64)
        # The values come before the integers that give their shape.
        self.key = min(self.kinds, key=self.kinds.__getitem__)
        self.kind = self.kinds[self.key]
        tensors = leaves(self.feature.get_tensor_info(), place).values()
        self.dtypes = [np.dtype(info.np_dtype) for info in tensors]
        self.is_text = self.kind == ListKind.BYTES and self.dtypes[0].kind in "OSU"
        is_raw = self.kind == ListKind.BYTES and not self.is_text
        self.form = (self.kinds, self.dtypes if is_raw else None)

    @property
    def is_spelled(self) -> bool:
        """Whether its values are text, names or integers, which can all be compared as text."""
        return self.is_text or (self.kind == ListKind.INT64 and self.dtypes[0].kind in "iu")

    def hashes(self, lists: Lists, records: Records) -> np.ndarray:
        """Returns a hash for each record."""
        values, bounds = lists[self.key]
        columns = [hashing.hash_lists(self._items(values), bounds)]
        for key in sorted(self.kinds.keys() - {self.key}):
            columns.append(hashing.hash_lists(_as_numbers(lists[key].values), lists[key].bounds))
        return hashing.combine(columns, len(records))

    def spell(self, lists: Lists) -> list[Any]:
        """Returns the values that each record has, with names for classes."""
        values, bounds = lists[self.key]
        items: list[Any]
        if isinstance(values, Records):
            spans = zip(values.starts.tolist(), values.sizes.tolist(), strict=True)
            items = [
                values.data[start : start + size].tobytes().decode(errors="backslashreplace")
                for start, size in spans
            ]
        elif self.classes:
            names = dict(enumerate(self.classes))
            items = [names.get(class_id) for class_id in values.tolist()]
        else:
            items = values.tolist()
        return _cut(items, bounds)

    def _items(self, values: np.ndarray | Records) -> np.ndarray:
        return _as_numbers(values)


class SpelledFeature(StoredFeature):
    """Hashes integers as their digits, and class ids as their names."""

    def _items(self, values: np.ndarray | Records) -> np.ndarray:
        if isinstance(values, Records):
            return hashing.hash_strings(values)
        if not self.classes:
            return hashing.hash_as_text(values)
        # A missing label has the id -1, and missing text is empty.
        return hashing.hash_as_text([*self.classes, ""])[values.clip(-1, len(self.classes))]


class MultiHotFeature(StoredFeature):
    """Hashes the names of the classes that a vector sets."""

    def hashes(self, lists: Lists, records: Records) -> np.ndarray:
        ids, bounds = self._class_ids(lists)
        return hashing.hash_sets(hashing.hash_as_text(self.classes)[ids], bounds)

    def spell(self, lists: Lists) -> list[Any]:
        return super().spell({self.key: self._class_ids(lists)})

    def _class_ids(self, lists: Lists) -> FlatList:
        vectors, bounds = lists[self.key]
        owners, ids = np.divmod(np.flatnonzero(joined(vectors)[0]), len(self.classes))
        return FlatList(ids, np.searchsorted(owners, bounds))


class RenumberedMask(StoredFeature):
    """Decodes a mask, to hash the name of each pixel's class."""

    def __init__(self, dataset: StoredDataset, name: str) -> None:
        super().__init__(dataset, name)
        self._decoder = Decoder(dataset.info.features, [dataset.leaves[name][0]])
        # An id with no name, such as 255 for pixels to ignore, stands for itself.
        self._codes = np.arange(max(1 << 16, len(self.classes)), dtype=np.uint64)
        self._codes[: len(self.classes)] = hashing.hash_as_text(self.classes)

    def hashes(self, lists: Lists, records: Records) -> np.ndarray:
        hashes = []
        for start in range(0, len(records), _MASKS_AT_ONCE):
            [masks] = self._decoder.decode(records[start : start + _MASKS_AT_ONCE]).values()
            for row in range(len(masks)):
                pixels = masks.take(np.array([row])).values
                hashes.append(xxhash.xxh3_64_intdigest(self._codes.take(pixels, mode="clip").data))
        return np.array(hashes, np.uint64)


class PresenceFlag(StoredFeature):
    """Hashes where values are missing, so that a dataset with no such flag misses none."""

    def hashes(self, lists: Lists, records: Records) -> np.ndarray:
        flags, bounds = lists[self.key]
        places = positions_in_runs(np.diff(bounds)).astype(np.uint64)
        return hashing.hash_sets(scramble(places) * (flags == 0), bounds)


@dataclasses.dataclass(frozen=True)
class SharedFeatures:
    """Holds the features that two datasets can be compared by.

    Attributes:
        old: Those of the first dataset, by path.
        new: Those of the second, in the same order.
        incomparable: The paths that both have, with types whose values cannot be compared.
    """

    old: Mapping[str, StoredFeature]
    new: Mapping[str, StoredFeature]
    incomparable: list[str]


def share_features(old: StoredDataset, new: StoredDataset) -> SharedFeatures:
    """Decides how to hash each feature that two datasets have in common."""
    before, after, incomparable = {}, {}, []
    shared = [name for name in old.leaves if name in new.leaves]
    for name in shared:
        if kind := _common_kind(StoredFeature(old, name), StoredFeature(new, name)):
            before[name], after[name] = kind(old, name), kind(new, name)
        else:
            incomparable.append(name)
    for name, owner in (dict.fromkeys(old.leaves, old) | dict.fromkeys(new.leaves, new)).items():
        flagged = name.removesuffix("_present")
        if flagged == name or flagged not in before or owner.leaves[name][1].np_dtype != np.bool_:
            continue
        if before[flagged].is_label and before[flagged].kind == ListKind.INT64:
            before.pop(name, None)  # The label's own -1 tells the same.
            after.pop(name, None)
        elif name not in incomparable:
            before[name] = after[name] = PresenceFlag(owner, name)
    return SharedFeatures(before, after, incomparable)


def _common_kind(old: StoredFeature, new: StoredFeature) -> type[StoredFeature] | None:
    are_vectors = [bool(multi_hot.stored_classes(each.feature)) for each in (old, new)]
    if any(are_vectors):
        return MultiHotFeature if all(are_vectors) else None
    if old.is_spelled and new.is_spelled and old.kinds.keys() == new.kinds.keys():
        needs_text = old.is_label or new.is_label or old.kind != new.kind
        return SpelledFeature if needs_text else StoredFeature
    if old.form != new.form:
        return None
    keeps_ids = all(one == other for one, other in zip(old.classes, new.classes, strict=False))
    return StoredFeature if keeps_ids else RenumberedMask


def _as_numbers(values: np.ndarray | Records) -> np.ndarray:
    return hashing.hash_strings(values) if isinstance(values, Records) else values


def _cut(items: list, bounds: np.ndarray) -> list[list]:
    return [
        items[start:stop] for start, stop in zip(bounds.tolist(), bounds[1:].tolist(), strict=False)
    ]
