"""Calls the user's `where` function on a chunk of examples, and checks what it says."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from shardsmith.errors import DataError, counted, suggestion
from shardsmith.loading.order.arguments import Where
from shardsmith.loading.order.where_frame import CheckedFrame, Field, UnknownColumn

_EXAMPLE = "lambda frame: frame.age >= 18"


def judge_rows(where: Where, frame: pd.DataFrame, fields: Mapping[str, Field]) -> np.ndarray:
    """Returns whether a function keeps each row of a frame."""
    is_kept = _judge(where, frame, fields)
    _check_is_row_by_row(where, frame, fields, is_kept)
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
