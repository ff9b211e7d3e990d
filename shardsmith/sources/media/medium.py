"""Defines what a kind of file must do to become a feature."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
from PIL import Image

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.core.inherited import InheritedClasses
from shardsmith.errors import DataError, UnreadableFile
from shardsmith.options import Options
from shardsmith.schema.types import Feature, describe
from shardsmith.sources.listing import SourceFile


class Facts(Protocol):
    """What inspecting a file reveals. Each medium adds what else it needs to know."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the file's content, with any height and width first."""


class FileFacts(NamedTuple):
    """The facts of a file, for a medium that needs to know only its shape."""

    shape: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Preview:
    """A picture of one value, for the report.

    Attributes:
        picture: An RGB picture of any size.
        is_heat_map: Whether its colours stand for numbers, and so need a scale.
        wav: A WAV file to play with it, if the value is a sound.
    """

    picture: Image.Image
    is_heat_map: bool = False
    wav: bytes | None = None


class Likeness(NamedTuple):
    """The functions that find near copies among the values of a medium.

    Attributes:
        signatures: Takes what `Media.load` does, and returns a row of bytes for each value. The
            rows of several features may be put side by side, and then all must be alike.
        group_copies: Takes all the signatures, and returns for each the first that a chain of
            copies ties it to, which may be itself.
        find_originals: Takes the signatures and those groups, and returns for each an earlier one
            that it is itself a copy of, or else itself.
    """

    signatures: Callable[[pa.Array], np.ndarray]
    group_copies: Callable[[np.ndarray], np.ndarray]
    find_originals: Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Media(abc.ABC):
    """A feature whose value comes from one file of each example.

    A build first calls `inspect` on all the files, then `settle` once, and later `load` on a
    batch at a time. A new medium sets `kind` and `suffixes`, implements the abstract methods,
    and joins `registry.MEDIA`.

    Attributes:
        kind: What the `features` option calls this medium.
        suffixes: The suffixes of the files that it reads, and that are never tables.
        shared_suffixes: The suffixes of files that it reads, but that may be tables too.
        stands_alone: Whether a folder of its files is a dataset, with an example for each file.
        idle_options: Options for other media. One that no feature has a use for is refused.
        name: The feature's name.
        options: The build's options.
    """

    kind: ClassVar[str]
    suffixes: ClassVar[frozenset[str]] = frozenset()
    shared_suffixes: ClassVar[frozenset[str]] = frozenset()
    stands_alone: ClassVar[bool] = True
    idle_options: ClassVar[frozenset[str]] = frozenset({"sample_rate"})

    name: str
    options: Options

    @property
    def file_noun(self) -> str:
        """What messages call one of its files."""
        return self.name

    @classmethod
    def claims(cls, name: str, file: SourceFile) -> bool:
        """Tells whether a feature of this name, with files like this one, is of this medium."""
        return file.suffix in cls.suffixes

    @classmethod
    def of_numbers(cls, name: str, options: Options, feature: Feature) -> Self | None:
        """Returns the medium for a declared type of number, or None if the files are then grids."""
        return None

    @abc.abstractmethod
    def inspect_file(self, location: str) -> Facts:
        """Checks a whole file, and returns its facts.

        Raises:
            UnreadableFile: If the file cannot be used.
        """

    def inspect(
        self, locations: list[str], sizes: list[int], scratch_file: Path | None
    ) -> Sequence[Facts | UnreadableFile]:
        """Checks some files in one task, and returns the facts or the fault of each.

        Args:
            locations: Where the files are.
            sizes: Their sizes in bytes.
            scratch_file: A place to keep work that `load` would have to do again. A dry run
                has none.
        """
        results: list[Facts | UnreadableFile] = []
        for location in locations:
            try:
                results.append(self.inspect_file(location))
            except UnreadableFile as fault:
                results.append(fault.without_traceback())
        return results

    def wrong_shapes(self, files: Sequence[SourceFile], facts: Sequence[Any]) -> dict[int, str]:
        """Returns, by position, why some readable files cannot share a feature with the rest."""
        return {}

    def warnings(self, files: Sequence[SourceFile], facts: Sequence[Any]) -> list[str]:
        """Returns sentences about what the feature loses of these files, which are all usable."""
        return []

    def stored_size(self, size: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the height and width that a file of this size has before it is cut into tiles."""
        return size

    def with_tiles(self, height: int, width: int) -> Self:
        """Returns the medium that gives tiles of this size in place of whole files."""
        raise DataError(f"{self.name!r} cannot be cut into tiles. Leave tile out.")

    def inheriting(self, inherited: InheritedClasses) -> "Media":
        """Returns the medium that keeps the class ids of an earlier dataset, if it has classes."""
        return self

    def settle(self, facts: Sequence[Any], findings: Findings) -> "Media":
        """Returns the medium with the type and shape that hold all these files."""
        return self

    @property
    @abc.abstractmethod
    def feature(self) -> Feature:
        """The TFDS feature, once the medium is settled."""

    @property
    def stored_form(self) -> str:
        """Says in words all that settling decided, which an append must leave as it is."""
        return describe(self.feature)

    def widened_to(self, feature: Feature) -> "Media":
        """Returns the settled medium that gives an earlier feature, if that holds its files."""
        return self

    @property
    def stores_whole_files(self) -> bool:
        """Whether each value is an encoded file, which can then go straight to its shard.

        Such a medium has the reference field `is_ready`, for the files that need no converting.
        With a field `start`, the value is the `size` bytes that begin there.
        """
        return False

    @property
    def has_fixed_size(self) -> bool:
        """Whether each value is a whole file, and a tensor that takes the same bytes as any other.

        Examples can then be measured unread, and such a value is loaded as its shard is written.
        """
        return False

    def reference_fields(self, facts: Sequence[Any]) -> dict[str, pa.Array]:
        """Returns what `load` must know of each file, beyond its location and size."""
        return {}

    def references(self, fields: dict[str, pa.Array]) -> pa.Array:
        """Returns what `load` takes, given the fields of each file and of its tile or clip."""
        return arrays.struct_array(fields)

    def loaded_sizes(self, sizes: np.ndarray, facts: Sequence[Any]) -> np.ndarray:
        """Estimates how many bytes `load` makes of each file, or of one of its tiles.

        Work is cut up by these sizes, so a medium that decodes its files must override this.

        Args:
            sizes: The files' sizes on disk.
            facts: Their facts.
        """
        return sizes

    @abc.abstractmethod
    def load(self, references: pa.Array) -> pa.Array:
        """Returns the feature's values for some files.

        Args:
            references: A struct for each value. It has the file's `location` and `size`, the
                `reference_fields`, and for a tile its `tile_row` and `tile_column`. A
                raster that an example lacks has a `blank_shape`.
        """

    @property
    def likeness(self) -> Likeness | None:
        """How near copies are found among its files, if they can be."""
        return None

    @classmethod
    def preview(
        cls, feature: Feature, value: Any, value_range: tuple[float, float]
    ) -> Preview | None:
        """Draws a loaded value, or returns None if the feature is not of this medium.

        Args:
            feature: The feature, as a built dataset describes it.
            value: Its value in one example.
            value_range: Its least and greatest value in the dataset.
        """
        return None
