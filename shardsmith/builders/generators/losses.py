"""Finds the values that TFDS changes in silence when it stores them."""

from typing import Any

import numpy as np

from shardsmith.errors import short_repr


class Losses:
    """Holds a warning for each feature of which a value was changed."""

    def __init__(self) -> None:
        self.warnings: dict[str, str] = {}

    def check_cast(self, path: str, value: Any, dtype: np.dtype) -> None:
        """Warns if some numbers do not survive a cast. Floats may round, but not overflow."""
        if path in self.warnings or dtype.kind not in "biuf":
            return
        given = np.asarray(value)
        is_comparable = given.dtype.kind in "biuf" or (dtype.kind == "b" and given.dtype == object)
        if given.dtype == dtype or not is_comparable:
            return
        with np.errstate(all="ignore"):
            stored = given.astype(dtype)
        changed = np.isinf(stored) & np.isfinite(given) if dtype.kind == "f" else stored != given
        mend = f"Declare a dtype that holds it in place of {dtype}, or convert it yourself."
        self._warn_of_first(path, given[changed], stored[changed], mend)

    def check_precision(self, path: str, values: np.ndarray) -> None:
        """Warns if float64 values do not survive a list of floats, which has only 32 bits."""
        with np.errstate(all="ignore"):
            stored = values.astype(np.float32)
        changed = (stored != values) & ~np.isnan(values)
        mend = "TFDS keeps 32 bits of a float64. Declare a Tensor with encoding='bytes'."
        self._warn_of_first(path, values[changed], stored[changed], mend)

    def _warn_of_first(self, path: str, given: np.ndarray, stored: np.ndarray, mend: str) -> None:
        if given.size and path not in self.warnings:
            self.warnings[path] = (
                f"Values of {path!r} changed as they were stored, such as "
                f"{short_repr(given.item(0))} to {stored.item(0)!r}. {mend}"
            )
