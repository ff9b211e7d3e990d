"""Defines the errors that decoding raises."""

import numpy as np

from shardsmith.errors import DataError


class BadRecord(DataError):
    """Says what is wrong with a record. The caller knows where it came from, and adds that.

    Attributes:
        row: The record's position among those that were being decoded.
    """

    def __init__(self, reason: str, row: int) -> None:
        super().__init__(reason)
        self.row = int(row)

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return type(self), (str(self), self.row)

    def at(self, location: str) -> DataError:
        """Returns the error for the user, given words that name the record and its shard."""
        return DataError(f"Cannot decode {location}. {self}")


def bad_feature(name: str, fault: str, row: int) -> BadRecord:
    """Returns the error for a feature that a record does not store as its dataset declares."""
    mend = "Build the dataset again, or leave the feature out with `columns`."
    return BadRecord(f"The feature {name!r} {fault}. {mend}", row)


def undecodable(name: str, reason: str) -> DataError:
    """Returns the error for a feature that cannot be decoded here from any record."""
    return DataError(
        f"The feature {name!r} cannot be decoded: {reason}. Leave it out with `columns`."
    )


def row_of(item: int | np.integer, bounds: np.ndarray) -> int:
    """Returns the record that holds an item, given where each record's items begin."""
    return int(np.searchsorted(bounds, item, side="right")) - 1
