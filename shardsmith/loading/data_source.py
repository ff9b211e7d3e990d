"""Defines `shardsmith.data_source`, which gives any example of a split by its index."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, SupportsIndex

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import nested, unzipped
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.decoding.single_record import SingleDecoder
from shardsmith.loading.examples import to_values
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.features.selection import Selection, select
from shardsmith.loading.records.split import open_split
from shardsmith.shards.records import Records
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder, read_info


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
    if not isinstance(name, str | tfds.core.DatasetBuilder):
        raise DataError(f"data_source takes one dataset's name or builder, not {short_repr(name)}.")
    builder = open_builder(name, data_dir)
    return ExampleSource(builder, split, select(builder.info, columns, as_supervised))


class ExampleSource:
    """The examples of a split, with the values that `tfds.data_source` gives.

    A sequence is an array here, where TFDS makes a Python list of its items.

    Attributes:
        split: The split, as the user named it.
        selection: The features that an example has, and their arrangement.
    """

    def __init__(self, builder: tfds.core.DatasetBuilder, split: Any, selection: Selection) -> None:
        self.split = split
        self.selection = selection
        self._records = open_split(builder, split)
        self._decoder = Decoder(selection.returned)
        self._single_decoder = SingleDecoder(selection.returned)
        self._leaves = describe_features(selection.returned)
        self._length = len(self._records)
        self._name = builder.info.full_name
        self._folder = builder.data_dir
        self._info: tfds.core.DatasetInfo | None = builder.info

    @property
    def dataset_info(self) -> tfds.core.DatasetInfo:
        """TFDS's description of the whole dataset."""
        if self._info is None:
            self._info = read_info(self._folder)
        return self._info

    @property
    def features(self) -> tfds.features.FeatureConnector:
        """The features that an example has, without those that `columns` leaves out."""
        return self.selection.returned

    def __getstate__(self) -> dict[str, Any]:
        # The info would bring its builder along, which each worker would have to make anew.
        return vars(self) | {"_info": None}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: SupportsIndex) -> Any:
        numbers = np.array([self._number_of(index)])
        records = self._records.read(numbers)
        if records.sizes[0] <= tuning.small_record_bytes:
            values = self._single_decoder.decode(
                records.data[records.starts[0] :][: records.sizes[0]]
            )
            if values is not None:
                return self.selection.arrange(nested(values))
        return self._decode(records, numbers)[0]

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[Any]:
        """Returns some examples, which are read and decoded together. A DataLoader calls this."""
        numbers = np.array([self._number_of(index) for index in indices], np.int64)
        return self._decode(self._records.read(numbers), numbers)

    def __iter__(self) -> Iterator[Any]:
        step = tuning.iterated_examples
        for start in range(0, len(self), step):
            yield from self.__getitems__(range(start, min(start + step, len(self))))

    def __repr__(self) -> str:
        """Grain compares this as it restores a checkpoint, so it has no path and no address."""
        return (
            f"shardsmith.data_source({self._name!r}, split={str(self.split)!r}, "
            f"examples={len(self)})"
        )

    def _decode(self, records: Records, numbers: np.ndarray) -> list[Any]:
        try:
            columns = self._decoder.decode(records)
        except BadRecord as error:
            raise error.at(self._records.locate(numbers[error.row])) from None
        values = {
            # TFDS gives a scalar as a Python value.
            place: to_values(columns[place], leaf) if leaf.shape else columns[place].values.tolist()
            for place, leaf in self._leaves.items()
        }
        return list(map(self.selection.arrange, unzipped(nested(values))))

    def _number_of(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if not -self._length <= number < self._length:
            raise IndexError(f"There is no example {number} in a split of {self._length:,}.")
        return number % self._length
