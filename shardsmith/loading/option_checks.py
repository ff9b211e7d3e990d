"""Checks the options that `batches` and `load` share."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shardsmith.core.structure import Place, name_of, places_named
from shardsmith.errors import DataError, list_some, short_repr, suggestion
from shardsmith.loading.padding.rules import Padding


def is_whole_number(value: Any) -> bool:
    """Tells whether a value is an integer of Python's or NumPy's, other than True and False."""
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_batch_size(size: Any) -> None:
    """Raises a DataError unless a batch can have this many examples."""
    if not isinstance(size, int | np.integer) or size < 1:
        raise DataError(f"batch_size must be a whole number above 0, not {short_repr(size)}.")


def check_buckets(buckets: Any) -> None:
    """Raises a DataError unless these are the rising bounds of some buckets."""
    bounds = np.asarray(buckets, object)
    are_numbers = all(isinstance(bound, int | float | np.number) for bound in bounds.flat)
    if bounds.ndim != 1 or bounds.size == 0 or not are_numbers or (bounds[1:] <= bounds[:-1]).any():
        raise DataError(
            f"buckets must be rising lengths, as in [16, 64], not {short_repr(buckets)}."
        )


def bucketed_place(
    bucket_by: str | int | None, places: Mapping[Place, Any], varying: Sequence[Place]
) -> Place:
    """Returns the feature whose length picks the bucket.

    Args:
        bucket_by: The name that the user gave, if any.
        places: The leaves of an example.
        varying: Those of them whose first axis varies.
    """
    if bucket_by is not None:
        for place in places_named(bucket_by, places, "bucket_by"):
            if place in varying:
                return place
    elif len(varying) == 1:
        return varying[0]
    if not varying:
        raise DataError(
            "buckets needs a stored feature whose length varies, such as a list of tokens, and "
            "there is none. Text counts as one value. Store its tokens, or leave out buckets."
        )
    choices = list_some(map(name_of, varying))
    raise DataError(f"Set bucket_by to a feature whose length varies: {choices}.")


def parse_padding(
    keywords: Mapping[str, Any], function: Callable[..., Any], advice: Mapping[str, str] = {}
) -> Padding:
    """Returns the padding options among a function's further keywords, and refuses any others.

    Args:
        keywords: Those that the function does not name.
        function: The function that the user called.
        advice: What to do in place of some options that other functions have.
    """
    padding_names = [field.name for field in dataclasses.fields(Padding)]
    for name in keywords:
        if name not in padding_names:
            own_names = function.__annotations__.keys() - {"padding", "return"}
            mend = advice.get(name) or suggestion(name, [*padding_names, *sorted(own_names)])
            raise DataError(f"{function.__name__} has no option {name!r}. {mend}")
    return Padding(**keywords)
