"""Reads the flat lists that records hold under some keys, for all keys and records at once."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shardsmith.core.arrays import binary_array, offsets_of, read_only
from shardsmith.loading.decoding import wire
from shardsmith.loading.decoding.faults import BadRecord, bad_feature
from shardsmith.loading.records.buffers import copy_records
from shardsmith.schema.example_layout import ListKind
from shardsmith.shards.records import Records

_NOWHERE = 2**56  # No output has room at this position, so a list sent there is only counted.
_VALUES_OF_KIND = {ListKind.BYTES: "strings", ListKind.FLOAT: "floats", ListKind.INT64: "integers"}


class FlatList(NamedTuple):
    """Holds the values that some records have under one key. A missing key has none.

    Attributes:
        values: An int64 or float32 array, or `Records` for strings, which stay where they are.
        bounds: Record `i` has the values from `bounds[i]` up to `bounds[i + 1]`. The first is 0.
    """

    values: Any
    bounds: np.ndarray


Lists: TypeAlias = Mapping[str, FlatList]


class ListReader:
    """Reads some keys of tf.Example records, and skips the others unread."""

    def __init__(self, kinds: Mapping[str, ListKind], only_counted: Collection[str] = ()) -> None:
        """Takes the kind of list of each key, and the keys whose values are not needed."""
        self._keys = sorted(kinds, key=lambda key: (len(key.encode()), key.encode()))
        encoded = [key.encode() for key in self._keys]
        self._key_bytes = b"".join(encoded)
        self._key_bounds = offsets_of(np.array([len(key) for key in encoded], np.int64))
        self._kinds = np.array([kinds[key] for key in self._keys], np.int64)
        is_kept = np.array([key not in only_counted for key in self._keys], bool)
        self._kept = {kind: np.flatnonzero(is_kept & (self._kinds == kind)) for kind in ListKind}

    def read(self, records: Records) -> Lists:
        """Returns the list of each key.

        Raises:
            BadRecord: If a record is malformed, or a list is of the wrong kind.
        """
        data = read_only(np.ascontiguousarray(records.data))
        entries = self._find_entries(data, records)
        # A first pass has no room to write in. What it counts is safe to allocate.
        firsts = np.full(len(self._keys), _NOWHERE)
        counts, outputs = self._read_lists(data, entries, firsts, dict.fromkeys(ListKind, 0))
        bounds = np.zeros((len(self._keys), len(records) + 1), np.int64)
        np.cumsum(counts, axis=1, out=bounds[:, 1:])

        totals = {}
        for kind, keys in self._kept.items():
            offsets = offsets_of(bounds[keys, -1])
            firsts[keys], totals[kind] = offsets[:-1], offsets[-1]
        if any(totals.values()):
            _, outputs = self._read_lists(data, entries, firsts, totals)
        lists = zip(self._keys, self._kinds.tolist(), firsts.tolist(), bounds, strict=True)
        return {
            key: FlatList(outputs[kind][first : first + key_bounds[-1]], key_bounds)
            for key, kind, first, key_bounds in lists
        }

    def _find_entries(self, data: np.ndarray, records: Records) -> np.ndarray:
        starts = np.ascontiguousarray(records.starts, np.int64)
        sizes = np.ascontiguousarray(records.sizes, np.int64)
        if ((starts < 0) | (sizes < 0) | (sizes > len(data) - starts)).any():
            raise ValueError("Some records lie outside their buffer.")
        entries = np.zeros((len(self._keys), len(records), 2), np.int64)
        keys = np.frombuffer(self._key_bytes, np.uint8)
        row = wire.find_entries(data, starts, sizes, keys, self._key_bounds, entries)
        if row < len(records):
            raise BadRecord("It is not a well-formed tf.Example. Build the dataset again.", row)
        return entries

    def _read_lists(
        self, data: np.ndarray, entries: np.ndarray, firsts: np.ndarray, room: dict[ListKind, int]
    ) -> tuple[np.ndarray, dict[int, Any]]:
        """Returns the number of values by key and record, and the values that fit, by kind."""
        strings = np.empty((2, room[ListKind.BYTES]), np.int64)
        floats = np.empty(room[ListKind.FLOAT], np.float32)
        integers = np.empty(room[ListKind.INT64], np.int64)
        counts = np.empty(entries.shape[:2], np.int64)
        float_bytes = floats.view(np.uint8)
        wire.read_lists(data, entries, self._kinds, firsts, strings, float_bytes, integers, counts)
        if counts.min(initial=0) < 0:
            row, key = np.argwhere(counts.T < 0)[0]
            wrong_kind = f"is not a list of {_VALUES_OF_KIND[self._kinds[key]]}"
            fault = wrong_kind if counts[key, row] == wire.WRONG_KIND else "is malformed"
            raise bad_feature(self._keys[key], fault, row)
        outputs = (Records(data, *strings), floats, integers)
        return counts, dict(zip(ListKind, outputs, strict=True))


def joined(strings: Records) -> tuple[np.ndarray, np.ndarray]:
    """Returns a copy of some strings, end to end, and their bounds in it."""
    bounds = offsets_of(strings.sizes)
    out = np.empty(bounds[-1], np.uint8)
    copy_records(strings, out, bounds)
    return out, bounds


def as_dtype(values: np.ndarray | Records, dtype: np.dtype) -> np.ndarray:
    """Returns a list's values in a feature's own dtype. Strings become `bytes` objects."""
    if isinstance(values, Records):
        data, bounds = joined(values)
        return binary_array(bounds, data).to_numpy(zero_copy_only=False, writable=True)
    if values.dtype == dtype:
        return values
    with np.errstate(all="ignore"):  # TensorFlow's cast overflows in silence too.
        return values.astype(dtype)
