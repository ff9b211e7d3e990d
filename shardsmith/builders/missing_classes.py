"""Warns of splits that lack a class. A build notes the classes as it encodes, at little cost."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
from shardsmith.core import arrays
from shardsmith.core.structure import Place
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import list_some
from shardsmith.schema import types
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.leaf_features import fields_within
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature

ClassIds: TypeAlias = dict[Place, np.ndarray]  # The ids that some examples have, for each label.
_MEMO = "classes of splits"  # An append reads no old shard.


def class_ids_in(examples: pa.StructArray, features: Feature) -> ClassIds:
    """Returns the ids of the classes that some examples have."""
    found = {}
    for place, label in _labels(features):
        values = examples
        for name in place:
            values = _without_lists(values.field(name))
        if types.is_label(label):
            ids = arrays.to_numpy(pc.unique(values))
            found[place] = ids[ids >= 0]
        else:
            vectors = arrays.to_numpy(values).reshape(-1, *label.shape)
            found[place] = np.flatnonzero(vectors.any(axis=0))
    return found


def warn_of_missing_classes(
    plan: Plan, found: Iterable[tuple[str, ClassIds]], workspace: Workspace
) -> None:
    """Warns of each label that has a class in one split and not in another, in any segment."""
    findings, earlier = workspace.findings, workspace.earlier
    stored = earlier.memos.get(_MEMO) if earlier else {"ids": {}, "warnings": []}
    labels = dict(_labels(plan.schema.features()))
    if stored is None or not labels:  # An earlier release did not note its classes.
        return
    ids: dict[tuple[Place, str], set[int]] = collections.defaultdict(set)
    for split, classes in found:
        for place, own in classes.items():
            ids[place, split].update(own.tolist())
    splits = list(dict.fromkeys([*(earlier.counts if earlier else ()), *plan.counts]))
    noted, warnings = {}, []
    for place, label in labels.items():
        path = "/".join(map(str, place))
        before = stored["ids"].get(path, {})
        by_split = {split: ids[place, split].union(before.get(split, ())) for split in splits}
        noted[path] = {split: sorted(own) for split, own in by_split.items()}
        names = label.names if types.is_label(label) else multi_hot.stored_classes(label)
        if plan.class_advice and (gaps := list(_describe_gaps(by_split, names))):
            warnings.append(f"In {path!r}, {'; '.join(gaps)}. {plan.class_advice}")
    findings.warnings = [each for each in findings.warnings if each not in stored["warnings"]]
    findings.warnings += warnings
    findings.memos[_MEMO] = {"ids": noted, "warnings": warnings}


def check_classes(plan: Plan, workspace: Workspace) -> None:
    """Gives the same warning with no build, by reading the labels alone."""
    columns = {place[0] for place, _ in _labels(plan.schema.features())}
    if plan.class_advice is None or not columns:
        return
    fields = {name: field for name, field in plan.schema.table.fields.items() if name in columns}
    labels = Schema(dataclasses.replace(plan.schema.table, fields=fields))
    tasks = [Task(partial(_read_classes, part, labels), part.size) for part in plan.parts]
    found = [pair for pairs in workspace.run("Counting classes", tasks) for pair in pairs]
    warn_of_missing_classes(plan, found, workspace)


def _read_classes(part: Part, labels: Schema) -> list[tuple[str, ClassIds]]:
    features = labels.features()
    return [(split, class_ids_in(each, features)) for split, each, _ in part.examples(labels)]


def _labels(feature: Feature, place: Place = ()) -> Iterator[tuple[Place, Feature]]:
    """Yields each label and multi-hot vector that has classes, with its place."""
    for name, field in fields_within(feature).items():
        while types.is_sequence(field):
            field = field.feature
        if field.num_classes if types.is_label(field) else multi_hot.stored_classes(field):
            yield (*place, name), field
        yield from _labels(field, (*place, name))


def _without_lists(values: pa.Array) -> pa.Array:
    while arrays.is_list(values.type):
        values = values.flatten()
    return values


def _describe_gaps(ids_by_split: Mapping[str, set[int]], names: list[str]) -> Iterator[str]:
    """Says what each split lacks. One with no labels at all, as in a contest, is left out."""
    every = set().union(*ids_by_split.values())
    for split, ids in ids_by_split.items():
        if ids and (missing := [names[id_] for id_ in sorted(every - ids)]):
            amount = f"{len(missing):,} of {len(every):,} classes"
            yield f"{split} lacks {amount} ({list_some(missing, 4)})"
