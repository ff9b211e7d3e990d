"""The record, beside a dataset's shards, of what it was built from and what it holds."""

import dataclasses
import json
from functools import partial
from pathlib import Path
from typing import Any, Self

from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.inherited import InheritedClasses
from shardsmith.core.tasks import Runner, Task
from shardsmith.errors import DataError, Problem, ProblemKind, StoreError
from shardsmith.storage import paths, remembered
from shardsmith.storage.checksums import checksum

FILE_NAME = "manifest.json"
FORMAT_VERSION = 4  # Version 1 ends with the notes, 2 lists no indexes, and 3 has no segments.
INDEX_MAGIC = b"SHARDIDX"  # An index starts with this. The module of its format loads Numba.
DIGESTS_MAGIC, DIGESTS_SUFFIX = b"SHARDDIG", ".digests"

_LISTS_OF_FINGERPRINTS = ("sources", "referenced")


class LaterFormat(DataError):
    """Says that a later release wrote a manifest. Building again would lose what it stored."""


@dataclasses.dataclass(frozen=True)
class IndexFile:
    """Describes a shard's index, or a file of digests: its name, size in bytes and XXH3-128."""

    name: str
    size: int
    checksum: str


@dataclasses.dataclass(frozen=True)
class Shard:
    """Describes one shard: its file's name, number of examples, size in bytes and XXH3-128.

    Only a TFRecord shard has an index, and those of earlier releases have none.
    """

    name: str
    examples: int
    size: int
    checksum: str
    index: IndexFile | None = None

    @property
    def files(self) -> list["Shard | IndexFile"]:
        """The shard itself, and its index if it has one."""
        return [self, self.index] if self.index else [self]


@dataclasses.dataclass(frozen=True)
class Segment:
    """Counts the shards and the examples that one build added to each split."""

    shards: dict[str, int]
    examples: dict[str, int]

    @classmethod
    def of(cls, splits: dict[str, list[Shard]]) -> Self:
        """Returns the segment that some shards make."""
        return cls(
            {split: len(shards) for split, shards in splits.items()},
            {split: sum(shard.examples for shard in shards) for split, shards in splits.items()},
        )


@dataclasses.dataclass(frozen=True)
class Manifest:
    """Holds the content of a dataset's `manifest.json`.

    Attributes:
        source: The source, as the user named it.
        options: The options that decide the dataset's content.
        sources: A fingerprint of each file or table that was read.
        splits: The shards of each split.
        metadata: The checksums, by name, of the dataset's files that are not shards or indexes.
        skipped_count: How many rows and files were left out.
        skipped: Why they were. The list may be cut short.
        notes: What the build decided.
        warnings: What it lost, or may have misread.
        referenced: A fingerprint of each file that a cell names, and that a connector opened.
        definitions: The digests of what was defined in Python, such as the hook.
        mask_colours: For each mask whose files hold colours, the colour of each class id.
        segments: What the first build and each append wrote, in order. By default there is one.
        memos: What an append needs to know of how the sources were read.
        inherited: The classes whose ids were taken over, and which every rebuild keeps.
        digests: For each split, the files with which an append compares its examples.
    """

    source: Any
    options: dict[str, Any]
    sources: list[Fingerprint]
    splits: dict[str, list[Shard]]
    metadata: dict[str, str]
    skipped_count: int
    skipped: list[Problem]
    notes: list[str]
    warnings: list[str] = dataclasses.field(default_factory=list)
    referenced: list[Fingerprint] = dataclasses.field(default_factory=list)
    definitions: dict[str, list[str]] | None = None
    mask_colours: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    inherited: InheritedClasses = dataclasses.field(default_factory=InheritedClasses)
    segments: list[Segment] = dataclasses.field(default_factory=list)
    memos: dict[str, Any] = dataclasses.field(default_factory=dict)
    digests: dict[str, list[IndexFile]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.segments:
            object.__setattr__(self, "segments", [Segment.of(self.splits)])

    @property
    def trial_size(self) -> int | None:
        """The most examples that a split was allowed, or None if the dataset is full."""
        return self.options.get("max_examples_per_split")

    @property
    def shards(self) -> list[Shard]:
        """The shards of all the splits."""
        return [shard for shards in self.splits.values() for shard in shards]

    @property
    def record_files(self) -> list[Shard | IndexFile]:
        """The shards of all the splits, their indexes, and the files of digests."""
        digests = [file for files in self.digests.values() for file in files]
        return [file for shard in self.shards for file in shard.files] + digests

    def write(self, folder: Path) -> None:
        """Writes the manifest into a dataset's folder."""
        content = {"format_version": FORMAT_VERSION, **vars(self)}
        for key in _LISTS_OF_FINGERPRINTS:
            content[key] = [fingerprint._asdict() for fingerprint in getattr(self, key)]
        text = json.dumps(content, default=vars)
        # Each file and problem gets a line of its own, so that it can be found with grep.
        for opening in ('{"name": ', '{"file": '):
            text = text.replace(opening, f"\n{opening}")
        paths.write_bytes(folder / FILE_NAME, f"{text}\n".encode())

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads the manifest in a dataset's folder.

        Raises:
            LaterFormat: A later release wrote it.
            DataError: It is missing or damaged.
        """
        try:
            if manifest := remembered.parsed(paths.read_bytes(folder / FILE_NAME), cls._parse):
                return manifest
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            raise DataError(
                f"{folder / FILE_NAME} is missing or damaged. If shardsmith built it, build again."
            ) from None
        raise LaterFormat(f"{folder} was built by a later shardsmith. Upgrade to use it.")

    @classmethod
    def _parse(cls, text: bytes) -> Self | None:
        """Returns the manifest in a text, or None if its format is a later one."""
        content = json.loads(text)
        if content.pop("format_version") > FORMAT_VERSION:
            return None
        for key in content.keys() & _LISTS_OF_FINGERPRINTS:
            content[key] = [Fingerprint(**fields) for fields in content[key]]
        content["splits"] = {
            split: [_shard_from_json(fields) for fields in shards]
            for split, shards in content["splits"].items()
        }
        content["skipped"] = [_problem_from_json(fields) for fields in content["skipped"]]
        content["inherited"] = InheritedClasses(**content.get("inherited", {}))
        content["segments"] = [Segment(**fields) for fields in content.get("segments", [])]
        content["digests"] = {
            split: [IndexFile(**fields) for fields in files]
            for split, files in content.get("digests", {}).items()
        }
        return cls(**content)

    def damage(self, folder: Path, run: Runner) -> list[str]:
        """Checks the dataset's files, and returns a sentence for each that is not as written."""
        expected = dict(self.metadata)
        sizes = dict.fromkeys(self.metadata, 0)
        for file in self.record_files:
            expected[file.name] = file.checksum
            sizes[file.name] = file.size
        tasks = [
            Task(partial(_checksum_if_present, folder / name), sizes[name], is_io_bound=True)
            for name in expected
        ]
        sentences = []
        for name, actual in zip(expected, run("Verifying", tasks), strict=True):
            if actual is None:
                sentences.append(f"{name} is missing.")
            elif actual != expected[name]:
                sentences.append(f"{name} is damaged.")
        return sentences

    def is_as_written(self, folder: Path, name: str) -> bool:
        """Tells whether one of the files that are not shards has its checksum."""
        return _checksum_if_present(folder / name) == self.metadata[name]

    def lost_files(self, folder: Path) -> list[str]:
        """Lists the files that are plainly missing, emptied or cut, without reading any shard.

        Indexes and digests do not count, since a dataset loads without them.
        """
        names = [shard.name for shard in self.shards if _size(folder / shard.name) != shard.size]
        for name in self.metadata:
            if not _size(folder / name) and not self.is_as_written(folder, name):
                names.append(name)
        return names


def read_manifest(folder: Path) -> Manifest | None:
    """Returns a dataset's manifest, or None if there is none that can be read."""
    try:
        return Manifest.read(folder)
    except StoreError:
        raise  # It says nothing of the manifest.
    except (DataError, OSError):
        return None


def _size(path: Path) -> int | None:
    try:
        return paths.size(path)
    except FileNotFoundError:
        return None


def _shard_from_json(fields: dict[str, Any]) -> Shard:
    index = fields.pop("index", None)
    return Shard(**fields, index=IndexFile(**index) if index else None)


def _problem_from_json(fields: dict[str, Any]) -> Problem:
    fields["kind"] = ProblemKind(fields["kind"])
    return Problem(**fields)


def _checksum_if_present(path: Path) -> str | None:
    return checksum(path) if paths.exists(path) else None
