"""Finds the examples that the user's `where` function keeps."""

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import name_of
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.loading.order.arguments import Where
from shardsmith.loading.order.groups import group_by_id
from shardsmith.loading.order.scan import scalar_features, scan_scalars
from shardsmith.loading.order.streams import Source


def kept_numbers(source: Source, where: Where) -> np.ndarray:
    """Returns the rising numbers of the examples that a filter keeps."""
    ids = kept_mask(source, where).view(np.int8)
    ids -= 1  # Those that are kept make up group 0.
    return group_by_id(ids, 1).members


def kept_mask(source: Source, where: Where) -> np.ndarray:
    """Returns whether a filter keeps each example.

    Raises:
        DataError: If it keeps none, or does not give each row a verdict of its own.
    """
    # These import pandas, which a reader with no filter should not wait for.
    from shardsmith.loading.order.where_checks import judge_rows
    from shardsmith.loading.order.where_frame import Field, to_frame

    if not callable(where):
        raise DataError(f"where must be a function of a pandas frame, not {short_repr(where)}.")
    features = scalar_features(source)
    fields = {name_of(place): Field(name_of(place), features[place]) for place in features}
    is_kept = np.empty(len(source.records), bool)
    for rows, values in scan_scalars(source, features):
        for place, feature in features.items():
            if isinstance(feature, tfds.features.ClassLabel):
                values[place] = np.ma.filled(values[place], -1)
        frame = to_frame({name_of(place): values[place] for place in features}, rows)
        is_kept[rows] = judge_rows(where, frame, fields)
    if not is_kept.any():
        raise DataError(
            f"where keeps none of the {counted(len(is_kept), 'example')} of {source.name}. "
            f"Check it against the values of {list_some(fields)}."
        )
    return is_kept
