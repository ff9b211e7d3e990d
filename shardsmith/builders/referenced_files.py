"""Fingerprints the files that a table's cells name, and that a TFDS connector opens by itself."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith.builders.definitions import connectors_in, declared_connectors
from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
from shardsmith.core import arrays
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Task, Workspace, run_here
from shardsmith.core.tuning import tuning
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.schema import Schema
from shardsmith.sources.fingerprints import fingerprint_present
from shardsmith.storage import paths

# These store a cell itself. Any other connector, a user's own included, may take it for a path.
_STORING_CONNECTORS = (
    tfds.features.BBoxFeature,
    tfds.features.ClassLabel,
    tfds.features.Scalar,
    tfds.features.Tensor,
    tfds.features.Text,
    tfds.features.Translation,
    tfds.features.TranslationVariableLanguages,
)


def may_have_referenced(options: Options) -> bool:
    """Tells whether a declared connector may open files."""
    return any(map(_may_open_files, declared_connectors(options)))


def fingerprint_referenced(plan: Plan, options: Options, workspace: Workspace) -> list[Fingerprint]:
    """Returns a fingerprint for each such file, under the name that its cell gives it."""
    if not may_have_referenced(options):
        return []
    fields = {
        name: field
        for name, field in plan.schema.table.fields.items()
        if name not in plan.schema.loaders
        and not plan.schema.field_loaders(name)
        and any(map(_may_open_files, connectors_in(field.feature)))
    }
    if not fields:
        return []
    schema = Schema(dataclasses.replace(plan.schema.table, fields=fields))
    tasks = [Task(partial(_fingerprint_part, part, schema), part.size) for part in plan.parts]
    results = workspace.run("Fingerprinting", tasks)
    return list(dict.fromkeys(fingerprint for result in results for fingerprint in result))


def cut_by_referenced(plan: Plan, referenced: list[Fingerprint]) -> Plan:
    """Returns the plan in parts that open a piece's worth of files, however short their rows."""
    if not referenced:
        return plan
    # An example may name several files, and several examples may name one.
    count = min(len(referenced), sum(plan.counts.values()))
    example_size = max(1, sum(file.size for file in referenced) // count)
    most = max(1, tuning.file_piece_bytes // example_size)
    parts = [smaller for part in plan.parts for smaller in part.cut(most)]
    return dataclasses.replace(plan, parts=parts)


def _may_open_files(connector: types.Feature) -> bool:
    return type(connector) not in _STORING_CONNECTORS


def _fingerprint_part(part: Part, schema: Schema) -> list[Fingerprint]:
    texts: list[str] = []
    for _, examples, _ in part.examples(schema):
        texts += _paths_in(examples, schema.features())
    names = [text for text in dict.fromkeys(texts) if text and not _is_unknown_url(text)]
    return fingerprint_present(names, run_here)


def _is_unknown_url(text: str) -> bool:
    """Tells whether a cell is a URL that the connector is left to open, or to refuse."""
    return paths.is_remote(text) and not text.startswith(("gs://", "ram://"))


def _paths_in(values: pa.Array, feature: types.Feature) -> Iterator[str]:
    """Yields the texts, at any depth of a column, that go to a connector which may open files."""
    if pa.types.is_struct(values.type):
        for name, field in arrays.fields_of(values).items():
            yield from _paths_in(field, feature[name] if types.is_record(feature) else feature)
    elif arrays.is_list(values.type):
        item = feature.feature if types.is_sequence(feature) else feature
        yield from _paths_in(values.flatten(), item)
    elif arrays.is_text(values.type) and _may_open_files(feature):
        yield from values.drop_null().to_pylist()
