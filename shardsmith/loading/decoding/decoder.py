"""Decodes tf.Example records to columns, with the values and dtypes that `tfds.load` gives."""

from collections.abc import Collection, Iterator

import numpy as np

from shardsmith import upstream
from shardsmith.core.structure import Place, leaves, name_of
from shardsmith.errors import DataError
from shardsmith.loading.columns import Columns
from shardsmith.loading.decoding import nesting
from shardsmith.loading.decoding.connectors import ConnectorReader
from shardsmith.loading.decoding.images import ImageReader
from shardsmith.loading.decoding.lists import ListReader
from shardsmith.loading.decoding.tensors import FeatureReader, RawTensorReader, TensorReader
from shardsmith.schema.example_layout import LeafLayout, layout_of
from shardsmith.schema.types import Feature, Shape, features
from shardsmith.shards.records import Records


class Decoder:
    """Decodes many records at a time. It can be pickled, and shared by threads."""

    def __init__(self, features: Feature, places: Collection[Place] | None = None) -> None:
        """Takes a dataset's features, and the leaves to decode if those are not all.

        Raises:
            DataError: If one of those leaves cannot be decoded without TensorFlow.
        """
        _check_adds_no_step(features)
        wanted = None if places is None else set(places)
        self._readers: list[FeatureReader] = []
        self._places: list[Place] = []
        for place, feature, lengths in connectors(features):
            own_places = leaves(feature.get_tensor_info(), place)
            if chosen := [each for each in own_places if wanted is None or each in wanted]:
                self._readers.append(_reader_for(place, feature, lengths))
                self._places += chosen
        if unknown := (wanted or set()).difference(self._places):
            raise KeyError(f"There is no leaf {name_of(unknown.pop())!r}.")
        self._lists = _list_reader(self._readers)

        shapes = {place: shape for each in self._readers for place, shape in each.shapes.items()}
        self._varying = {place: shapes[place] for place in self._places if None in shapes[place]}
        self._measured = [each for each in self._readers if self._varying.keys() & each.shapes]
        only_counted = {key for each in self._measured for key in each.only_counted}
        self._measured_lists = _list_reader(self._measured, only_counted)

    def decode(self, records: Records) -> Columns:
        """Returns a column for each leaf. None of them is a view of the records.

        Raises:
            BadRecord: If a record is malformed, or does not fit the features.
        """
        lists = self._lists.read(records)
        columns: Columns = {}
        for reader in self._readers:
            columns.update(reader.decode(lists, len(records)))
        return {place: columns[place] for place in self._places}

    def measure(self, records: Records) -> dict[Place, np.ndarray]:
        """Returns the sizes of each leaf whose shape varies, and decodes no pixels or values.

        The sizes of a leaf have a row for each example, with its largest size on every axis.

        Raises:
            BadRecord: If a record is malformed, or its sizes do not fit the features.
        """
        lists = self._measured_lists.read(records)
        offsets = {}
        for reader in self._measured:
            offsets.update(reader.offsets(lists, len(records)))
        return {
            place: nesting.example_sizes(offsets[place], shape)
            for place, shape in self._varying.items()
        }


def _check_adds_no_step(outermost: Feature) -> None:
    """Refuses a subclass with a step of its own, which `tfds.load` runs on each whole example."""
    if type(outermost).decode_example is not features.FeaturesDict.decode_example:
        raise DataError(
            f"{type(outermost).__name__} decodes examples in a way of its own, with TensorFlow. "
            "Read the dataset with `tfds.load`."
        )


def connectors(
    feature: Feature, place: Place = (), lengths: Shape = ()
) -> Iterator[tuple[Place, Feature, Shape]]:
    """Yields each connector that holds no others, its place, and the sequences' lengths around it.

    Like TFDS, it looks within the subclasses of records and sequences, such as `Video`.
    """
    if isinstance(feature, features.FeaturesDict):
        for name, field in feature.items():
            yield from connectors(field, (*place, name), lengths)
    elif isinstance(feature, features.Sequence):
        length = upstream.sequence_length(feature)
        yield from connectors(feature.feature, place, (*lengths, length))
    else:
        yield place, feature, lengths


def _reader_for(place: Place, feature: Feature, lengths: Shape) -> FeatureReader:
    path = name_of(place)
    if type(feature).decode_example is features.Image.decode_example:  # As a LabeledImage's is.
        files = LeafLayout(path, lengths, (), np.dtype(object), is_image=True)
        return ImageReader(place, files, tuple(feature.shape), np.dtype(feature.np_dtype))
    layout = layout_of(feature, path, lengths)
    if not isinstance(layout, LeafLayout):
        return ConnectorReader(place, feature, lengths)
    return RawTensorReader(place, layout) if layout.is_raw else TensorReader(place, layout)


def _list_reader(readers: list[FeatureReader], only_counted: Collection[str] = ()) -> ListReader:
    kinds = {key: kind for reader in readers for key, kind in reader.kinds.items()}
    return ListReader(kinds, only_counted)
