"""Describes, for the stages of an append, the dataset that they add to."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from shardsmith.core.fingerprint import Fingerprint
from shardsmith.errors import DataError

WAY_OUT = (
    "Nothing was appended. To encode all the sources again, build without append. "
    "To keep this dataset beside that one, also set a later version."
)


@dataclasses.dataclass(frozen=True)
class Earlier:
    """Describes the dataset that a build appends to. It is too large to send to tasks.

    Attributes:
        folder: Where it lies.
        checksum: The checksum of its manifest, which tells it from any other.
        sources: The fingerprints that it has of the present sources, by name.
        changed: The names of those files that differ from their fingerprints.
        features: Its features, with their presence flags.
        counts: The number of examples in each of its splits.
        mask_colours: For each mask whose files hold colours, the colour of each class id.
        memos: What its builds left for later ones.
        name_of: Turns a file's location into its name in `sources`.
        former_names: For each source that has moved, the name under which it was read.
    """

    folder: Path
    checksum: str
    sources: Mapping[str, Fingerprint]
    changed: frozenset[str]
    features: Any
    counts: Mapping[str, int]
    mask_colours: Mapping[str, list[str]]
    memos: Mapping[str, Any]
    name_of: Callable[[str], str]
    former_names: Mapping[str, str]

    def is_new(self, location: str) -> bool:
        """Tells whether the dataset has nothing of a file."""
        return self.name_of(location) not in self.sources

    def has_changed(self, location: str) -> bool:
        """Tells whether the dataset was built from another content of a file."""
        return self.name_of(location) in self.changed

    @staticmethod
    def refusal(reason: str) -> DataError:
        """Returns the error that stops an append, with the way out after the reason."""
        return DataError(f"{reason}\n{WAY_OUT}")
