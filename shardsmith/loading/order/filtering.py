"""Finds the examples that the user's `where` function keeps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

from shardsmith.core.structure import name_of
from shardsmith.errors import DataError, counted, list_some, short_repr, suggestion
from shardsmith.loading.order.arguments import Where
from shardsmith.loading.order.frames import CheckedFrame, Field, UnknownColumn, to_frame
from shardsmith.loading.order.grouping import group_by_id
from shardsmith.loading.order.scanning import scalar_features, scan_scalars
from shardsmith.loading.order.streams import Source

_EXAMPLE = "lambda frame: frame.stars >= 4"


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
    if not callable(where):
        raise DataError(f"where must be a function, as in {_EXAMPLE}, not {short_repr(where)}.")
    features = scalar_features(source)
    fields = {name_of(place): Field(name_of(place), features[place]) for place in features}
    is_kept = np.empty(len(source.records), bool)
    for rows, values in scan_scalars(source, features):
        for place, feature in features.items():
            if isinstance(feature, tfds.features.ClassLabel):
                values[place] = np.ma.filled(values[place], -1)
        frame = to_frame({name_of(place): values[place] for place in features}, rows)
        is_kept[rows] = _judge(where, frame, fields)
        _check_is_row_by_row(where, frame, fields, is_kept[rows])
    if not is_kept.any():
        raise DataError(
            f"where keeps none of the {counted(len(is_kept), 'example')} of {source.name}. "
            f"Check it against the values of {list_some(fields)}."
        )
    return is_kept


def _check_is_row_by_row(
    where: Where, frame: pd.DataFrame, fields: Mapping[str, Field], is_kept: np.ndarray
) -> None:
    """Refuses a function whose verdict on a row changes when it sees fewer rows.

    It sees only a chunk at a time, so a mean or a rank would be that of the chunk. Among only
    the rows that it kept, or only those that it dropped, such a function changes its mind.
    """
    if is_kept.all() or not is_kept.any():
        parts = [np.arange(len(frame)) == len(frame) - 1]
    else:
        parts = [is_kept, ~is_kept]
    for part in parts:
        if (_judge(where, frame[part], fields) != is_kept[part]).any():
            raise DataError(
                "where must judge each row by that row alone, since it is given a part of the "
                "split at a time. This function depends on other rows, or on chance. Compute a "
                "mean or the like beforehand, and compare with that number. To pick examples by "
                "their numbers, use frame.index."
            )


def _judge(where: Where, frame: pd.DataFrame, fields: Mapping[str, Field]) -> np.ndarray:
    """Calls the function, and returns its result as an array with a bool for each row."""
    checked = CheckedFrame.of(frame, fields)
    try:
        result = where(checked)
    except UnknownColumn as error:
        raise _no_such_column(error.args[0], fields) from error
    except AttributeError as error:
        if error.obj is not checked:
            raise
        raise _no_such_column(str(error.name), fields) from error

    if np.shape(result) != (len(frame),):
        raise DataError(
            f"where must return one bool for each row, as {_EXAMPLE} does. For "
            f"{counted(len(frame), 'row')} it gave a {type(result).__name__} of shape "
            f"{np.shape(result)}."
        )
    if isinstance(result, pd.Series) and not result.index.equals(frame.index):
        raise DataError("where must return its rows with the frame's index, and in that order.")
    verdicts = pd.Series(result).infer_objects()
    if pd.api.types.infer_dtype(verdicts) != "boolean" and not verdicts.isna().all():
        raise DataError(f"where must return bools, as {_EXAMPLE} does, not {verdicts.dtype}.")
    if verdicts.hasnans:
        number = frame.index[verdicts.isna().to_numpy()][0]
        raise DataError(
            f"where gives NA for example {number:,}, as a value is missing there. To leave out "
            "such examples, write (...).fillna(False) around the condition."
        )
    return verdicts.to_numpy(bool)


def _no_such_column(name: str, fields: Mapping[str, Field]) -> DataError:
    advice = suggestion(name, fields) if fields else "This dataset has none."
    return DataError(
        f"where: the frame has no column {name!r}. It has the features with one value for each "
        f"example, and nested ones by their path, as in frame['user/age']. {advice}"
    )
