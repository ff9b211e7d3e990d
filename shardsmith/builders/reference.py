"""Feeds TFDS's own writer, whose result is the reference that the fast path must match."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import tensorflow_datasets as tfds

from shardsmith.builders.dataset_info import fill_info
from shardsmith.builders.plan import make_plan
from shardsmith.builders.request import BuildRequest
from shardsmith.core.tasks import Workspace
from shardsmith.shards.encode.encoder import python_examples
from shardsmith.shards.runners.threads import ThreadRunner

# The key is the example's position in its split, which TFDS hashes to shuffle.
KeyedExample: TypeAlias = tuple[int, dict[str, Any]]


class Reference:
    """Plans a build as the fast path does, and gives its examples one by one."""

    def __init__(self, request: BuildRequest, info: tfds.core.DatasetInfo) -> None:
        """Scans the source, and tells `info` of its features."""
        options = request.options
        # The plan reads from this folder, which is removed together with this object.
        self._scratch = tempfile.TemporaryDirectory(prefix="shardsmith-")
        workspace = Workspace(
            ThreadRunner(options.workers), Path(self._scratch.name), inherited=request.inherited
        )
        self._plan = make_plan(request.layout.open(workspace), options, workspace)
        self.splits = list(self._plan.counts)
        fill_info(info, self._plan, options)

    def examples(self, split: str) -> Iterator[KeyedExample]:
        """Yields the examples of a split as Python values, in source order."""
        schema = self._plan.schema
        for part in self._plan.parts:
            positions = part.positions.get(split)
            if not positions:
                continue
            part_of_split = dataclasses.replace(part, positions={split: positions})
            for _, examples, _ in part_of_split.examples(schema):
                yield from zip(positions, python_examples(examples, schema.features()), strict=True)
