"""Holds what images and masks share: they are stored as encoded files, unless they are data."""

import abc
import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import counted
from shardsmith.schema.types import Feature, features
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import no_data
from shardsmith.sources.media.bands import BandsMedia
from shardsmith.sources.media.image_files.facts import ImageFacts, StoredNumbers
from shardsmith.sources.media.medium import Media
from shardsmith.sources.media.raster import warnings_about
from shardsmith.sources.media.resizing import ResizedMedia
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files


@dataclasses.dataclass(frozen=True)
class PictureMedia(ResizedMedia):
    """A medium of image files. One that needs no change is stored byte for byte.

    Attributes:
        data_medium: What it settles into if its files are data, such as a satellite's bands.
    """

    data_medium: ClassVar[type[BandsMedia]] = BandsMedia

    @abc.abstractmethod
    def settle_pictures(self, facts: Sequence[ImageFacts], findings: Findings) -> Self:
        """Returns the medium with the type and shape that hold these files, which are not data."""

    @abc.abstractmethod
    def losses(self, facts: ImageFacts) -> tuple[str, ...]:
        """Returns a caution for each thing that a file loses, if it is not stored as data."""

    @abc.abstractmethod
    def encode(self, pixels: np.ndarray, source_format: str) -> bytes:
        """Returns the file to store for some 8-bit pixels."""

    @abc.abstractmethod
    def keeps_format(self, source_format: str) -> bool:
        """Tells whether the options allow a file to stay in its format."""

    def is_data(self, numbers: StoredNumbers) -> bool:
        """Tells whether a file's numbers are best stored as they are."""
        return not numbers.is_picture

    def describe(self, numbers: StoredNumbers) -> str:
        """Says what files must have in common to be stored together as data."""
        return counted(numbers.bands, "band")

    def wrong_shapes(
        self, files: Sequence[SourceFile], facts: Sequence[ImageFacts]
    ) -> dict[int, str]:
        """Finds the files that are unlike most, where some of them are data."""
        if not any(file.numbers and self.is_data(file.numbers) for file in facts):
            return {}
        kinds = [self._kind(file) for file in facts]
        ((commonest, _),) = collections.Counter(kinds).most_common(1)
        are_data = self._are_data([file for file in facts if self._kind(file) == commonest])
        reasons = {}
        for index, (file, kind) in enumerate(zip(facts, kinds, strict=True)):
            has_picture = file.numbers is None or file.numbers.is_picture
            if kind != commonest and (are_data or not has_picture):
                reasons[index] = (
                    f"it has {kind}, and most files of {self.name!r} have {commonest}. If their "
                    f"bands agree, set features to {self.name}=float64 to read all their numbers."
                )
        return reasons

    def warnings(self, files: Sequence[SourceFile], facts: Sequence[ImageFacts]) -> list[str]:
        are_data = self._are_data(facts)

        @functools.cache  # Most files have the same facts.
        def cautions(file: ImageFacts) -> tuple[str, ...]:
            if are_data:
                return file.cautions
            gaps = (no_data.GAPS_ARE_NUMBERS,) if file.numbers and file.numbers.has_gaps else ()
            return file.cautions + gaps + self.losses(file)

        return warnings_about(self.name, files, map(cautions, facts))

    def settle(self, facts: Sequence[ImageFacts], findings: Findings) -> Media:
        if self._are_data(facts):
            return self.data_medium(self.name, self.options, tile=self.tile).settle(facts, findings)
        return self.settle_pictures(facts, findings)

    def picture_feature(self, is_mask: bool, doc: features.Documentation | None = None) -> Feature:
        """Returns an Image, or a Tensor for 16 bits, which `as_data_source` cannot decode."""
        if self.dtype == np.uint16:
            return features.Tensor(shape=self.shape, dtype=np.uint16, encoding="bytes", doc=doc)
        return features.Image(shape=self.shape, use_colormap=is_mask, doc=doc)

    @property
    def stores_whole_files(self) -> bool:
        return self.dtype == np.uint8 and self.tile is None

    def loaded_sizes(self, sizes: np.ndarray, facts: Sequence[ImageFacts]) -> np.ndarray:
        is_ready = list(map(functools.cache(self._is_stored_as_it_is), facts))
        return np.where(is_ready, sizes, super().loaded_sizes(sizes, facts))

    def reference_fields(self, facts: Sequence[ImageFacts]) -> dict[str, pa.Array]:
        is_ready = functools.cache(self._is_stored_as_it_is)
        return {
            "format": pa.array([file.verbatim or "" for file in facts], arrays.TEXT),
            "is_ready": pa.array(map(is_ready, facts), pa.bool_()),
        }

    def load(self, references: pa.Array) -> pa.Array:
        if self.dtype == np.uint16:
            return super().load(references)
        fields = arrays.fields_of(references)
        if not fields["is_ready"].false_count:
            return read_files(fields["location"].to_pylist(), fields["size"].to_pylist())
        files = references.to_pylist()
        pixels = self.read_arrays(file for file in files if not file["is_ready"])
        contents = []
        for file in files:
            if file["is_ready"]:
                contents.append(paths.read_bytes(file["location"]))
            else:
                contents.append(self.encode(next(pixels), file["format"]))
        return pa.array(contents, arrays.BYTES)

    def _are_data(self, facts: Sequence[ImageFacts]) -> bool:
        """Tells whether some of the files are data, and all the others are like them."""
        has_data = any(file.numbers and self.is_data(file.numbers) for file in facts)
        return has_data and len(set(map(self._kind, facts))) == 1

    def _kind(self, facts: ImageFacts) -> str:
        return (
            self.describe(facts.numbers) if facts.numbers else "the channels of an ordinary picture"
        )

    def _is_stored_as_it_is(self, facts: ImageFacts) -> bool:
        return (
            self.stores_whole_files
            and facts.verbatim is not None
            and self.keeps_format(facts.verbatim)
            and self.options.jpeg_quality is None
            and facts.channels == self.shape[-1]
            and self.stored_size(facts.shape) == facts.shape
        )


def widest_type(facts: Sequence[ImageFacts]) -> np.dtype:
    """Returns the type that holds the values of all these files."""
    return np.dtype(np.uint16 if any(file.is_wide for file in facts) else np.uint8)
