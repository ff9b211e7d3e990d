"""Reads a few features of every example of a source, a chunk at a time."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import Place
from shardsmith.core.tuning import tuning
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.order.streams import Source
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.presence import flag_name
from shardsmith.shards.records import Records

Result = TypeVar("Result")


def scan(source: Source, decode: Callable[[Records], Result]) -> Iterator[tuple[slice, Result]]:
    """Yields which examples each chunk has, and what `decode` makes of their records."""
    records = source.records
    fitting = tuning.scan_bytes * len(records) // max(records.size, 1)
    step = max(1, min(fitting, tuning.scan_examples))
    try:
        for start in range(0, len(records), step):
            stop = min(start + step, len(records))
            try:
                result = decode(records.read(np.arange(start, stop)))
            except BadRecord as error:
                raise error.at(records.locate(start + error.row)) from None
            yield slice(start, stop), result
    finally:
        records.close()


def scalar_features(source: Source) -> dict[Place, tfds.features.FeatureConnector]:
    """Returns the features that have one number, bool, label or text for each example."""
    leaves = describe_features(source.features)
    return {
        place: feature
        for place, feature, _ in leaf_features(source.features)
        if place in leaves and leaves[place].shape == ()
    }


def scan_scalars(
    source: Source, places: Collection[Place]
) -> Iterator[tuple[slice, dict[Place, np.ndarray]]]:
    """Yields which examples each chunk has, and the values of some scalar features.

    A feature that has a `_present` flag comes as a masked array, as its fillers are no values.
    """
    scalars = scalar_features(source)
    flags = {place: _presence_flags(place, scalars) for place in places}
    decoder = Decoder(source.features, set(places).union(*flags.values()))
    for rows, columns in scan(source, decoder.decode):
        values = {place: columns[place].values for place in places}
        for place in places:
            if flags[place]:
                is_present = np.all([columns[flag].values for flag in flags[place]], axis=0)
                values[place] = np.ma.masked_array(values[place], ~is_present)
        yield rows, values


def _presence_flags(
    place: Place, scalars: dict[Place, tfds.features.FeatureConnector]
) -> list[Place]:
    """Returns the flags that tell whether a feature is there, and the records around it."""
    flags = [(*place[:depth], flag_name(str(name), 0)) for depth, name in enumerate(place)]
    return [flag for flag in flags if flag in scalars and scalars[flag].np_dtype == np.bool_]
