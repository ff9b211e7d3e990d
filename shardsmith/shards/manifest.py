"""The record, beside a dataset's shards, of what it was built from and what it holds."""

import dataclasses
import json
from functools import partial
from pathlib import Path
from typing import Any, Self

from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner, Task
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.storage import paths
from shardsmith.storage.checksums import checksum

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Shard:
    name: str
    examples: int
    size: int
    checksum: str


@dataclasses.dataclass(frozen=True)
class Manifest:
    source: Any  # As it was named.
    options: dict[str, Any]
    sources: list[Fingerprint]
    splits: dict[str, list[Shard]]
    metadata: dict[str, str]  # The checksums of the files that are not shards.
    skipped_count: int
    skipped: list[Problem]
    notes: list[str]

    def write(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **vars(self)}
        content["sources"] = [each._asdict() for each in self.sources]
        # A line for each file and problem, so that it can be searched with grep.
        text = json.dumps(content, default=vars)
        text = text.replace('{"name": ', '\n{"name": ').replace('{"file": ', '\n{"file": ')
        paths.write_bytes(folder / FILE_NAME, f"{text}\n".encode())

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            content = json.loads(paths.read_bytes(folder / FILE_NAME))
            if content.pop("format_version") > FORMAT_VERSION:
                raise LaterFormat(f"{folder} was built by a later shardsmith. Upgrade to use it.")
            content["sources"] = [Fingerprint(**each) for each in content["sources"]]
            content["splits"] = {
                split: [Shard(**shard) for shard in shards]
                for split, shards in content["splits"].items()
            }
            content["skipped"] = [
                Problem(**each | {"kind": ProblemKind(each["kind"])}) for each in content["skipped"]
            ]
            return cls(**content)
        except LaterFormat:
            raise
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            raise DataError(
                f"{folder / FILE_NAME} is missing or damaged. If shardsmith built it, build again."
            ) from None

    def damage(self, folder: Path, run: Runner) -> list[str]:
        """A sentence for each file that is not as it was written."""
        shards = [shard for split in self.splits.values() for shard in split]
        expected = self.metadata | {shard.name: shard.checksum for shard in shards}
        sizes = {shard.name: shard.size for shard in shards}
        tasks = [
            Task(partial(_checksum, folder / name), sizes.get(name, 0), True) for name in expected
        ]
        return [
            f"{name} is {'damaged' if found else 'missing'}."
            for name, found in zip(expected, run("Verifying", tasks), strict=True)
            if found != expected[name]
        ]


class LaterFormat(DataError):
    """Building again would lose what a later release stored."""


def _checksum(path: Path) -> str | None:
    return checksum(path) if paths.exists(path) else None
