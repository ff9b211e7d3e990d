"""Holds examples that are files, while their columns are gathered and the faulty ones rejected."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.inherited import InheritedClasses
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.image_files.opening import UPRIGHT
from shardsmith.sources.media.medium import Media
from shardsmith.storage.lookup_file import Lookups


@dataclasses.dataclass(frozen=True)
class MediaColumn:
    """A feature that comes from files, with an entry for every example.

    Attributes:
        media: What reads the files.
        files: Each example's file.
        sizes: Their sizes in bytes.
        facts: What inspecting them revealed. A rejected example may have None.
        is_absent: Which examples lack the file, and get a blank of the shape in their facts.
    """

    media: Media
    files: Sequence[SourceFile]
    sizes: np.ndarray
    facts: Sequence[Any]
    is_absent: np.ndarray | None = None

    def take(self, indices: Sequence[int]) -> "MediaColumn":
        """Returns the entries at these positions."""
        return MediaColumn(
            self.media,
            [self.files[index] for index in indices],
            self.sizes[indices],
            [self.facts[index] for index in indices],
            None if self.is_absent is None else self.is_absent[indices],
        )

    def settle(self, kept: Iterable[int], inherited: InheritedClasses, findings: Findings) -> Media:
        """Returns the medium with the type and shape that hold some examples' files."""
        facts = [self.facts[index] for index in kept]
        return self.media.inheriting(inherited).settle(facts, findings)

    def reference_fields(self, media: Media, kept: list[int]) -> dict[str, pa.Array]:
        """Returns the references by which the settled medium loads some examples' files."""
        facts = [self.facts[index] for index in kept]
        fields = {
            "location": pa.array([self.files[index].location for index in kept], arrays.TEXT),
            "size": pa.array(self.sizes[kept]),
            **media.reference_fields(facts),
        }
        if self.is_absent is not None:
            is_absent = self.is_absent[kept]
            shapes = [file.shape for file in facts]
            fields["blank_shape"] = pa.array(shapes, pa.large_list(pa.int64()), mask=~is_absent)
            if "is_ready" in fields:
                fields["is_ready"] = pa.array(arrays.to_numpy(fields["is_ready"]) & ~is_absent)
        return fields

    def heights_and_widths(self) -> np.ndarray:
        """Returns a row for each file. A size that a file lacks is 1."""
        return np.array([(*facts.shape, 1, 1)[:2] if facts else (1, 1) for facts in self.facts])

    def orientations(self) -> np.ndarray:
        """Returns the EXIF orientation of each file."""
        return np.array(
            [each.orientation if isinstance(each, ImageFacts) else UPRIGHT for each in self.facts]
        )


@dataclasses.dataclass(frozen=True)
class FileExamples:
    """The examples of a files or pairs layout. Each step returns a changed copy.

    A rejected example keeps its position, so that every column has an entry for it.

    Attributes:
        files: The file that stands for each example, in joins and in messages.
        splits: Each example's split, if something has given it one.
        is_kept: Whether each example is still part of the dataset.
        media_columns: The features that come from files, by name.
        columns: The values of the other features, by name.
        features: The types of those columns.
        spent_columns: Names that the metadata has and the features may lack, such as its key.
        lookups: The mappings to store beside the shards.
        stand_ins: What the ledger has in place of each column whose values are only references.
    """

    files: Sequence[SourceFile]
    splits: Sequence[str | None]
    is_kept: np.ndarray
    media_columns: dict[str, MediaColumn] = dataclasses.field(default_factory=dict)
    columns: dict[str, pa.Array] = dataclasses.field(default_factory=dict)
    features: dict[str, Feature] = dataclasses.field(default_factory=dict)
    spent_columns: Sequence[str] = ()
    lookups: Lookups = dataclasses.field(default_factory=dict)
    stand_ins: dict[str, pa.Array] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, files: Sequence[SourceFile], splits: Sequence[str | None]) -> Self:
        """Returns an example for each file, with no features yet."""
        return cls(files, splits, np.ones(len(files), bool))

    def __len__(self) -> int:
        return len(self.files)

    def in_splits_without(self, indices: Iterable[int]) -> np.ndarray:
        """Tells, of each example, whether its split has none of those at these positions."""
        splits = {self.splits[index] for index in indices}
        return np.array([split not in splits for split in self.splits])

    def take(self, indices: Sequence[int]) -> Self:
        """Returns the examples at these positions, which may repeat."""
        return dataclasses.replace(
            self,
            files=[self.files[index] for index in indices],
            splits=[self.splits[index] for index in indices],
            is_kept=self.is_kept[indices],
            media_columns={name: each.take(indices) for name, each in self.media_columns.items()},
            columns={name: values.take(indices) for name, values in self.columns.items()},
        )

    def with_column(self, name: str, values: pa.Array, feature: Feature) -> Self:
        """Adds a feature, given its value in every example."""
        if name in self.columns or name in self.media_columns:
            raise DataError(
                f"Two features would be named {name!r}. Rename the table's column, "
                "or set columns to leave it out."
            )
        return dataclasses.replace(
            self, columns=self.columns | {name: values}, features=self.features | {name: feature}
        )

    def with_media(self, column: MediaColumn) -> Self:
        """Adds a feature that comes from files."""
        media_columns = self.media_columns | {column.media.name: column}
        return dataclasses.replace(self, media_columns=media_columns)

    def with_splits(self, split_of_example: Mapping[int, str]) -> Self:
        """Moves some examples, given by their positions, to other splits."""
        splits = [split_of_example.get(index, split) for index, split in enumerate(self.splits)]
        return dataclasses.replace(self, splits=splits)

    def without(self, indices: Iterable[int]) -> Self:
        """Leaves some examples out. The caller reports why."""
        is_kept = self.is_kept.copy()
        is_kept[list(indices)] = False
        return dataclasses.replace(self, is_kept=is_kept)

    def reject(
        self, indices: Sequence[int], reason: str, kind: ProblemKind, findings: Findings
    ) -> Self:
        """Leaves some examples out, and reports one reason for the file of each."""
        findings.add_problems(
            [Problem(self.files[index].name, reason, kind=kind) for index in indices]
        )
        return self.without(indices)
