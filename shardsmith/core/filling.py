"""Holds what padding and augmentation share: how far to fill, and with what value."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from shardsmith.errors import DataError, short_repr


def round_up(size: Any, multiple: int) -> Any:
    """Rounds an integer, or a tensor of them, up to a multiple."""
    if multiple == 1:
        return size
    return (size + multiple - 1) // multiple * multiple


@runtime_checkable
class _EagerTensor(Protocol):
    """Stands for a tensor of TensorFlow or PyTorch, so that neither has to be imported."""

    def numpy(self) -> Any: ...


def to_fill_value(value: Any, dtype: np.dtype, what: str) -> Any:
    """Converts a scalar that the user gave to a feature's type.

    Args:
        value: A number or text. None stands for zero, or for empty text.
        dtype: The feature's type.
        what: What the value is, to open the error with.

    Raises:
        DataError: If the type cannot hold the value.
    """
    if isinstance(value, _EagerTensor):
        value = value.numpy()
    converted = _to_bytes(value) if is_text_type(dtype) else _to_number(value, dtype)
    if converted is None:
        type_name = "text" if is_text_type(dtype) else dtype.name
        raise DataError(f"{what}, {short_repr(value)}, does not fit its type, {type_name}.")
    return converted


def is_text_type(dtype: np.dtype) -> bool:
    """Tells whether a NumPy type is one that holds text."""
    return dtype.kind in "OSU"


def _to_bytes(value: Any) -> bytes | None:
    """Returns text as bytes, or None if the value is not text."""
    if value is None:
        return b""
    if isinstance(value, str):
        return value.encode()
    return value if isinstance(value, bytes) else None


def _to_number(value: Any, dtype: np.dtype) -> Any:
    """Returns a NumPy scalar, or None if an integer would change or a float would overflow."""
    if not isinstance(value, int | float | np.number | np.bool_ | None):
        return None
    number: Any = value or 0
    with np.errstate(all="ignore"):
        converted = np.array(number).astype(dtype)[()]
    if dtype.kind in "iub":
        fits = int(converted) == number
    else:
        fits = np.isinf(converted) == (abs(number) == np.inf)
    return converted if fits else None
