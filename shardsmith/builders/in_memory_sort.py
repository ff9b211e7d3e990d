"""Puts examples in order while their images are still in files, to be read as shards are written.

An image that is stored as it is then goes from its file to its shard with no copy in between.
Grids of one size are likewise loaded only then, from their files or their parsed values.
A file that changes meanwhile is caught before the dataset is published.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.builders.missing_classes import class_ids_in, warn_of_missing_classes
from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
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
    """Holds examples that have, in place of each image, the range of a file that holds it."""

    examples: pa.StructArray
    sizes: np.ndarray  # The bytes of each example, once it is serialised with its images.
    schema: Schema

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def reader(self, start: int, stop: int) -> Reader:
        """Returns a reader of some of the examples, which carries a copy of only those."""
        return self.take(np.arange(start, stop))._read

    def spent_by(self, start: int, stop: int) -> list[str]:
        """Returns no scratch files, since a file of converted images serves many shards."""
        return []

    def take(self, rows: np.ndarray) -> "SortedReferences":
        return SortedReferences(self.examples.take(rows), self.sizes[rows], self.schema)

    def _read(self) -> Iterator[Records]:
        for group, _ in group_by_size(self.sizes.tolist(), tuning.file_read_bytes, self.count):
            # Held until the next is read: freed sooner, it costs a quarter more kernel time.
            encoded = _encode_with_images(self.examples[group], self.schema, is_blank=False)
            yield encoded.serialise()


def sort_references(plan: Plan, shuffle: bool, workspace: Workspace) -> dict[str, SortedReferences]:
    """Locates the images of every part of a plan, and returns each split's examples in order."""
    tasks = [
        Task(partial(_locate_images, part, plan.schema, workspace.new_path("images")), part.size)
        for part in plan.parts
    ]
    results = list(workspace.run("Encoding", tasks))

    splits = {}
    for split, count in plan.counts.items():
        parts = [by_split[split] for by_split in results if split in by_split]
        references = SortedReferences(
            pa.concat_arrays([part.examples for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            plan.schema,
        )
        if shuffle:
            first = next(part.positions[split] for part in plan.parts if split in part.positions)
            high_words, low_words = order.ranking(split)(first.start + np.arange(count))
            references = references.take(np.lexsort((low_words, high_words)))
        splits[split] = references
    features = plan.schema.features()
    found = ((split, class_ids_in(each.examples, features)) for split, each in splits.items())
    warn_of_missing_classes(plan, found, workspace)
    return splits


class _LocatedExamples(NamedTuple):
    examples: pa.StructArray
    sizes: np.ndarray


def _locate_images(part: Part, schema: Schema, path: Path) -> dict[str, _LocatedExamples]:
    """Returns a part's examples by split. Converted images go to files named after `path`."""
    scratch_files = (f"{path}-{number}" for number in itertools.count())
    locators: dict[str, Loader] = {
        name: _Locator(loader, scratch_files) for name, loader in schema.loaders.items()
    }
    located = {}
    for split, examples, origin in part.examples(dataclasses.replace(schema, loaders=locators)):
        with encoder.blaming(origin):
            sizes = _encode_with_images(examples, schema, is_blank=True).sizes
        located[split] = _LocatedExamples(examples, sizes)
    return located


@dataclasses.dataclass(frozen=True)
class _Locator:
    """Loads ranges of files in place of images. Those that need converting go to a scratch file."""

    loader: Loader
    scratch_files: Iterator[str]

    @property
    def feature(self) -> Feature:
        return self.loader.feature

    @property
    def has_fixed_size(self) -> bool:
        return self.loader.has_fixed_size

    def load(self, references: pa.Array) -> pa.Array:
        """Returns the location, start and size of the bytes to store for each image."""
        if self.has_fixed_size:  # A grid's own reference will do.
            return references
        fields = arrays.fields_of(references)
        locations = np.array(fields["location"])
        sizes = np.array(fields["size"])
        starts = np.array(fields["start"]) if "start" in fields else np.zeros_like(sizes)

        to_convert = np.flatnonzero(~arrays.to_numpy(fields["is_ready"]))
        if len(to_convert):
            offsets, data = arrays.string_buffers(self.loader.load(references.take(to_convert)))
            scratch_file = next(self.scratch_files)
            paths.write_bytes(scratch_file, data.data)
            locations[to_convert] = scratch_file
            starts[to_convert] = offsets[:-1]
            sizes[to_convert] = np.diff(offsets)

        return arrays.struct_array(
            {
                "location": pa.array(locations, arrays.TEXT),
                "start": pa.array(starts),
                "size": pa.array(sizes),
            }
        )


def _encode_with_images(
    examples: pa.StructArray, schema: Schema, is_blank: bool
) -> encoder.Encoded:
    """Encodes examples with their images and grids, or else with blanks of the same sizes."""
    fields = arrays.fields_of(examples)
    for name, loader in schema.loaders.items():
        if loader.has_fixed_size and is_blank:
            grids = np.empty((len(examples), *loader.feature.shape), loader.feature.np_dtype)
            fields[name] = arrays.nested_lists([grids], fixes_sizes=True).flatten()
        elif loader.has_fixed_size:
            fields[name] = loader.load(fields[name])
        else:
            locations, starts, sizes = map(arrays.to_numpy, fields[name].flatten())
            read = _blank_ranges if is_blank else read_ranges
            data = read(locations.tolist(), starts, starts + sizes)
            fields[name] = arrays.binary_array(arrays.offsets_of(sizes), data)
    return encoder.encode(arrays.struct_array(fields), schema.features())


def _blank_ranges(_locations: list[str], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns as many bytes as the ranges have, which is enough to measure the examples.

    Until something touches these bytes, they take no memory.
    """
    return np.empty((stops - starts).sum(), np.uint8)
