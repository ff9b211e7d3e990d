"""Finds examples that two splits share, which make a model's test score too good."""

import dataclasses
import itertools
from functools import partial
from typing import TypeAlias

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.builders.plan import Part, Plan
from shardsmith.core import arrays
from shardsmith.core.tasks import Runner, Task
from shardsmith.errors import counted
from shardsmith.layouts.splits.draws import hash_strings
from shardsmith.schema.schema import Schema
from shardsmith.shards.encode import encoder

# For one part: a digest of each example, by split.
_Digests: TypeAlias = dict[str, np.ndarray]


def find_leaks(plan: Plan, run: Runner) -> list[str]:
    """Returns a warning for each pair of splits that have identical examples."""
    if len(plan.counts) < 2:
        return []
    names = _compared_features(plan.schema)
    tasks = [Task(partial(_digest, part, plan.schema, names), part.size) for part in plan.parts]
    by_part = list(run("Comparing splits", tasks))
    by_split = {
        split: np.concatenate([digests[split] for digests in by_part if split in digests])
        for split in plan.counts
    }

    noun = "file" if plan.schema.loaders else "row"
    warnings = []
    for earlier, later in itertools.combinations(by_split, 2):
        shared = by_split[later][np.isin(by_split[later], by_split[earlier])]
        if len(shared) == 0:
            continue
        copy = _find_example(plan, by_part, later, shared[0])
        original = _find_example(plan, by_part, earlier, shared[0])
        more = ", ..." if len(shared) > 1 else ""
        warnings.append(
            f"{later} has {counted(len(shared), noun)} identical to one in {earlier}: "
            f"{copy} and {original}{more}"
        )
    return warnings


def _compared_features(schema: Schema) -> list[str]:
    """Returns what makes two examples the same: their first file, or else all but their id."""
    if schema.loaders:
        return [next(iter(schema.loaders))]
    names = list(schema.features())
    without_id = [name for name in names if name.lower() != "id"]
    return without_id or names


def _digest(part: Part, schema: Schema, names: list[str]) -> _Digests:
    """Hashes the named features of each example of a part."""
    features = tfds.features.FeaturesDict({name: schema.features()[name] for name in names})
    if schema.loaders:  # Other files need not be loaded, nor masks drawn.
        fields = {name: schema.table.fields[name] for name in names}
        schema = dataclasses.replace(schema, table=dataclasses.replace(schema.table, fields=fields))
    digests = {}
    for split, examples, origin in part.examples(schema):
        compared = arrays.struct_array({name: examples.field(name) for name in names})
        with encoder.blaming(origin):
            records = encoder.encode(compared, features).serialise()
        offsets = arrays.offsets_of(records.sizes)
        digests[split] = hash_strings(arrays.read_only(offsets), arrays.read_only(records.data))
    return digests


def _find_example(plan: Plan, by_part: list[_Digests], split: str, digest: int) -> str:
    """Says where in the source a split's first example with this digest is."""
    index = next(i for i, digests in enumerate(by_part) if digest in digests.get(split, ()))
    row = int(np.argmax(by_part[index][split] == digest))
    examples, origin = next(
        (examples, origin)
        for name, examples, origin in plan.parts[index].examples(plan.schema)
        if name == split
    )
    identifier = "file_name" if "file_name" in plan.schema.features() else "id"
    if plan.schema.loaders and identifier in plan.schema.features():
        return str(examples.field(identifier)[row])
    [(file, number)] = origin.places(np.array([row]))
    return f"{file}, {origin.unit} {number}"
