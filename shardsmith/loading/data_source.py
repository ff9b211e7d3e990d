"""Defines `shardsmith.data_source`, which gives any example of a split by its index."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import nested, unzipped
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.loading.decoding.decoder import BadRecord, Decoder
from shardsmith.loading.examples import to_values
from shardsmith.loading.padding_rules import describe_features
from shardsmith.loading.records.split import open_split
from shardsmith.loading.selection import Selection, select
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder


def data_source(
    name: str | tfds.core.DatasetBuilder,
    split: Any = "train",
    *,
    data_dir: paths.Location | None = None,
    columns: Sequence[str] | None = None,
    as_supervised: bool | Sequence[Any] = False,
) -> "ExampleSource":
    """Opens a TFDS dataset that is stored as TFRecord, for PyTorch's DataLoader or for Grain.

    Args:
        name: The dataset's name, as for `tfds.load`, or its builder.
        split: The split to read, in TFDS's syntax, such as "train[:90%]+test".
        data_dir: The folder where TFDS keeps datasets.
        columns: The features to read, by name or by a path such as "objects/bbox". By default,
            all are read.
        as_supervised: Gives tuples in place of dicts, as for `load`.

    Returns:
        The examples, which have a length and can be indexed. They can be pickled.

    Raises:
        DataError: If the dataset is not there or is damaged, or an option does not fit it.
    """
    builder = open_builder(name, data_dir)
    return ExampleSource(builder, split, select(builder.info, columns, as_supervised))


class ExampleSource:
    """The examples of a split, as `tfds.data_source` gives them.

    Attributes:
        dataset_info: TFDS's description of the whole dataset.
        split: The split, as the user named it.
        selection: The features that an example has, and their arrangement.
    """

    def __init__(self, builder: tfds.core.DatasetBuilder, split: Any, selection: Selection) -> None:
        self.dataset_info = builder.info
        self.split = split
        self.selection = selection
        self._records = open_split(builder, split)
        self._decoder = Decoder(selection.returned)
        self._leaves = describe_features(selection.returned)
        self._length = len(self._records)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: SupportsIndex) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[Any]:
        """Returns some examples, which are read and decoded together. A DataLoader calls this."""
        numbers = np.array([self._number_of(index) for index in indices], np.int64)
        try:
            columns = self._decoder.decode(self._records.read(numbers))
        except BadRecord as error:
            place = self._records.locate(numbers[error.row])
            raise DataError(f"Cannot decode {place}. {error}") from None
        values = {
            # TFDS gives a scalar as a Python value.
            place: to_values(columns[place], leaf) if leaf.shape else columns[place].values.tolist()
            for place, leaf in self._leaves.items()
        }
        return list(map(self.selection.arrange, unzipped(nested(values))))

    def __iter__(self) -> Iterator[Any]:
        step = tuning.iterated_examples
        for start in range(0, len(self), step):
            yield from self.__getitems__(range(start, min(start + step, len(self))))

    def __repr__(self) -> str:
        """Grain compares this as it restores a checkpoint, so it has no path and no address."""
        return (
            f"shardsmith.data_source({self.dataset_info.full_name!r}, split={str(self.split)!r}, "
            f"examples={len(self)})"
        )

    def _number_of(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if not -self._length <= number < self._length:
            raise IndexError(f"There is no example {number} in a split of {self._length:,}.")
        return number % self._length
