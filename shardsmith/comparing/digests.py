"""Reduces each example to three hashes, and keeps those in piles on disk."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardsmith.comparing import hashing
from shardsmith.comparing.stored_dataset import StoredDataset
from shardsmith.comparing.stored_features import StoredFeature
from shardsmith.core.tasks import Runner, Task
from shardsmith.core.tuning import tuning
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.decoding.lists import ListReader, Lists
from shardsmith.loading.records.buffers import group_rows

# The hashes of an example's id, of its labels and of all else, and its number in its dataset.
DIGEST = np.dtype([("key", "u8"), ("labels", "u8"), ("content", "u8"), ("number", "i8")])

_MOST_PILES = 4096


class Digester:
    """Digests the examples of one dataset. With no id, an example's content is its key."""

    def __init__(
        self,
        dataset: StoredDataset,
        features: Mapping[str, StoredFeature],
        id_names: Sequence[str],
        label_names: Sequence[str],
    ) -> None:
        self.dataset, self.features = dataset, features
        self.id_names, self.label_names = id_names, label_names
        self.content_names = [name for name in features if name not in (*id_names, *label_names)]
        kinds = {key: kind for each in features.values() for key, kind in each.kinds.items()}
        self._list_reader = ListReader(kinds)

    def read(self, numbers: np.ndarray) -> tuple[Lists, dict[str, np.ndarray]]:
        """Returns the stored lists of some examples, and their hashes by feature."""
        records = self.dataset.reader.read(np.ascontiguousarray(numbers))
        try:
            lists = self._list_reader.read(records)
            return lists, {
                name: each.hashes(lists, records) for name, each in self.features.items()
            }
        except BadRecord as error:
            raise error.at(f"example {numbers[error.row]} of {self.dataset.folder}") from None

    def digests(self, run: Runner, share: float = 1) -> Iterator[np.ndarray]:
        """Yields the digests of all the examples, or of a share of each split, a few at a time."""
        example_bytes = self.dataset.size // max(1, len(self.dataset))
        self.dataset.reader  # noqa: B018  (Threads must not each open their own.)
        tasks = [
            Task(partial(self._digest, stretch), len(stretch) * example_bytes)
            for stretch in self.dataset.stretches(share)
        ]
        return run("Comparing", tasks)

    def _digest(self, stretch: range) -> np.ndarray:
        digests = np.empty(len(stretch), DIGEST)
        digests["number"] = np.arange(stretch.start, stretch.stop)
        _, hashes = self.read(digests["number"])
        fields = {
            "key": self.id_names or self.content_names or self.label_names,
            "labels": self.label_names,
            "content": self.content_names,
        }
        for field, names in fields.items():
            digests[field] = hashing.combine([hashes[name] for name in names], len(stretch))
        return digests


class DigestFiles:
    """Deals digests into files by their keys, so that each file can be matched in memory."""

    def __init__(self, folder: Path, most_examples: int) -> None:
        folder.mkdir()
        count = min(_MOST_PILES, most_examples * DIGEST.itemsize // tuning.small_pile_bytes + 1)
        self._files = [folder / str(number) for number in range(count)]
        for file in self._files:
            file.touch()

    def add(self, digests: np.ndarray) -> None:
        """Adds digests to the ends of their piles."""
        if len(digests) == 0:
            return
        piles = digests["key"] % np.uint64(len(self._files))
        for rows in group_rows(piles):
            with self._files[piles[rows[0]]].open("ab") as stream:
                stream.write(digests.take(rows).data)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: int) -> np.ndarray:
        return np.fromfile(self._files[number], DIGEST)
