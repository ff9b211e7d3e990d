"""Puts examples in order while their images are still in files, to be read as shards are written.

An image that is stored as it is then goes from its file to its shard with no copy in between.
A file that changes meanwhile is caught before the dataset is published.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.builders.plan import Part, Plan
from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.schema.schema import Loader, Schema
from shardsmith.schema.types import Feature
from shardsmith.shards.encode import encoder
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle import order
from shardsmith.shards.writer import Reader
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges


@dataclasses.dataclass(frozen=True)
class SortedReferences:
    """Examples that have, in place of each image, the range of a file that holds it."""

    examples: pa.StructArray
    sizes: np.ndarray  # Once they are serialised.
    schema: Schema

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def reader(self, start: int, stop: int) -> Reader:
        return self.take(np.arange(start, stop))._read

    def spent_by(self, start: int, stop: int) -> list[Path]:
        return []  # A file of converted images serves many shards.

    def take(self, rows: np.ndarray) -> "SortedReferences":
        return SortedReferences(self.examples.take(rows), self.sizes[rows], self.schema)

    def _read(self) -> Iterator[Records]:
        for group, _ in group_by_size(self.sizes.tolist(), tuning.file_read_bytes, self.count):
            # Held until the next is read: freed sooner, it costs a quarter more kernel time.
            encoded = _encoded(self.examples[group], self.schema, read_ranges)
            yield encoded.serialise()


def defer(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, SortedReferences]:
    tasks = [
        Task(partial(_locate, part, plan.schema, workspace.new_path("images")), part.piece.size)
        for part in plan.parts
    ]
    located, splits = list(workspace.run("Encoding", tasks)), {}
    for split, count in plan.counts.items():
        examples, sizes = zip(*(each[split] for each in located if split in each), strict=True)
        splits[split] = SortedReferences(
            pa.concat_arrays(examples), np.concatenate(sizes), plan.schema
        )
        if shuffle:
            high, low = order.ranking(split, count, shuffle)(np.arange(count))
            splits[split] = splits[split].take(np.lexsort((low, high)))
    return splits


def _locate(part: Part, schema: Schema, path: Path) -> dict[str, tuple[pa.Array, np.ndarray]]:
    """Each split's examples, and their sizes. Converted images are written beside `path`."""
    scratch_files = (f"{path}-{number}" for number in itertools.count())
    locators: dict[str, Loader] = {
        name: _Locator(loader, scratch_files) for name, loader in schema.loaders.items()
    }
    located = {}
    for split, examples, origin in part.examples(dataclasses.replace(schema, loaders=locators)):
        with encoder.blaming(origin):
            located[split] = examples, _encoded(examples, schema, _blanks).sizes
    return located


@dataclasses.dataclass(frozen=True)
class _Locator:
    """Loads ranges of files in place of images. Those that need converting go to a scratch file."""

    loader: Loader
    scratch_files: Iterator[str]

    @property
    def feature(self) -> Feature:
        return self.loader.feature

    def load(self, references: pa.Array) -> pa.Array:
        known = arrays.fields_of(references)
        locations, sizes = (np.array(known[name]) for name in ("location", "size"))
        starts = np.zeros_like(sizes)
        if len(rows := np.flatnonzero(~arrays.to_numpy(known["is_ready"]))):
            offsets, data = arrays.string_buffers(self.loader.load(references.take(rows)))
            paths.write_bytes(converted := next(self.scratch_files), data.data)
            locations[rows], starts[rows], sizes[rows] = converted, offsets[:-1], np.diff(offsets)
        ranges = {"start": pa.array(starts), "size": pa.array(sizes)}
        return arrays.struct_array({"location": pa.array(locations, arrays.TEXT), **ranges})


def _encoded(
    examples: pa.StructArray, schema: Schema, content: Callable[..., np.ndarray]
) -> encoder.Encoded:
    fields = arrays.fields_of(examples)
    for name in schema.loaders:
        locations, starts, sizes = map(arrays.to_numpy, fields[name].flatten())
        data = content(locations.tolist(), starts, starts + sizes)
        fields[name] = arrays.binary_array(arrays.offsets_of(sizes), data)
    return encoder.encode(arrays.struct_array(fields), schema.features())


def _blanks(_: list[str], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Only their number matters. Until something touches these bytes, they take no memory."""
    return np.empty((stops - starts).sum(), np.uint8)
