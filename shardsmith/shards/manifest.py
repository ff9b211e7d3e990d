"""The record, beside a dataset's shards, of what it was built from and what it holds."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Self

from shardsmith.errors import DataError, Problem
from shardsmith.shards.merge import Shard
from shardsmith.sources.fingerprints import Fingerprint

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Manifest:
    options: dict[str, Any]
    sources: list[Fingerprint]
    splits: dict[str, list[Shard]]
    skipped_count: int
    skipped: list[Problem]
    notes: list[str]

    def write(self, folder: Path) -> None:
        content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        (folder / FILE_NAME).write_text(json.dumps(content, indent=1) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Self:
        content = json.loads((folder / FILE_NAME).read_text())
        if content["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{folder} was built by a later shardsmith. Upgrade to read its manifest."
            )
        return cls(
            options=content["options"],
            sources=[Fingerprint(**source) for source in content["sources"]],
            splits={
                split: [Shard(**shard) for shard in shards]
                for split, shards in content["splits"].items()
            },
            skipped_count=content["skipped_count"],
            skipped=[Problem(**problem) for problem in content["skipped"]],
            notes=content["notes"],
        )
