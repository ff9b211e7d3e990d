"""Digests some features of examples: rows by their values, and files by their fingerprints.

Datasets keep these digests, so a change to them needs another version in `kept_digests`.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.builders.copies.comparison import Comparison, only_columns
from shardsmith.builders.part import Part
from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.digests import combine, digest_runs, digest_strings, even_out
from shardsmith.core.names import PLACES_IN_FILES
from shardsmith.core.tasks import Workspace
from shardsmith.schema import types
from shardsmith.schema.schema import Schema
from shardsmith.shards.encode import encoder
from shardsmith.sources.fingerprints import digest_files
from shardsmith.storage import paths

# For each medium, a digest of the file that each row of a piece refers to.
FileDigests: TypeAlias = Mapping[str, np.ndarray]


def digest_examples(examples: pa.StructArray, schema: Schema, is_loose: bool = False) -> np.ndarray:
    """Digests the features that a schema has. If `is_loose`, case and spacing do not count."""
    return _digest(examples, schema.features(), is_loose)


def digest_batch(
    batch: Batch, rows: np.ndarray, schema: Schema, files: FileDigests, is_loose: bool = False
) -> np.ndarray:
    """Digests a batch that holds these rows of its piece, and loads none of the `files`."""
    fields = schema.table.fields
    digests = [files[name][rows] for name in fields if name in files]
    if others := fields.keys() - files.keys():
        schema = only_columns(schema, others)
        with encoder.blaming(batch.origin):
            digests.append(digest_examples(schema.to_examples(batch), schema, is_loose))
    return combine(digests, batch.length)


def digest_labels(batch: Batch, schema: Schema) -> np.ndarray:
    """Digests labels. Of objects only the classes count, since copies round their boxes anew."""
    if not schema.table.fields:
        return np.zeros(batch.length, np.uint64)
    examples, digests = schema.to_examples(batch), []
    for name, feature in schema.features().items():
        if types.is_sequence(feature) and types.is_record(feature.feature):
            offsets, objects = arrays.unnest(examples.field(name))
            fields = [field for field, each in feature.feature.items() if types.is_label(each)]
            columns = (_digest_tensors(objects.field(field), False) for field in fields)
            classes = combine(columns, len(objects))
            owners = np.repeat(np.arange(batch.length), np.diff(offsets))
            digests.append(digest_runs(offsets, classes[np.lexsort((classes, owners))]))
        else:
            digests.append(_digest(examples.field(name), feature, False))
    return combine(digests, batch.length)


def digest_files_of(
    parts: Sequence[Part], comparison: Comparison, names: Sequence[str], workspace: Workspace
) -> list[FileDigests]:
    """Returns, for each part, the digests of these media. A local build knows them already."""
    if not comparison.has_files:
        return [{} for _ in parts]
    batches = [part.piece.read() for part in parts]
    locations = [_locations(batch, names) for batch in batches]
    files = {file for own in locations for column in own.values() for file in column if file}
    absolute = {file: paths.absolute(file) for file in sorted(files)}
    if unknown := [file for file in absolute.values() if file not in workspace.digests]:
        sizes = {file: workspace.sizes.get(file) or paths.size(file) for file in unknown}
        workspace.digests.update(digest_files(sizes, workspace.run))
    known = {file: workspace.digests[name] for file, name in absolute.items()}
    return [
        {
            name: _with_places([known.get(file, "") for file in column], batch, name)
            for name, column in own.items()
        }
        for batch, own in zip(batches, locations, strict=True)
    ]


def _locations(batch: Batch, names: Sequence[str]) -> dict[str, list[str]]:
    """Returns each medium's source files. Whole steps of arrays have none, and are loaded."""
    is_cut = batch.columns.keys() & PLACES_IN_FILES
    references = {name: arrays.fields_of(batch.columns[name].values) for name in names}
    return {
        name: fields.get("source_file", fields["location"]).to_pylist()
        for name, fields in references.items()
        if is_cut or "step" not in fields
    }


def _with_places(file_digests: list[str], batch: Batch, name: str) -> np.ndarray:
    """Tells a file's tiles or clips apart by where they lie, so that blank ones are no copies."""
    places = [batch.columns[place].values for place in PLACES_IN_FILES if place in batch.columns]
    if "step" in (fields := arrays.fields_of(batch.columns[name].values)):
        places.append(fields["step"])
    columns = [pa.array(file_digests, arrays.TEXT), *(each.cast(arrays.TEXT) for each in places)]
    return combine(map(digest_strings, columns), batch.length)


def _digest(values: pa.Array, feature: types.Feature, is_loose: bool) -> np.ndarray:
    if types.is_record(feature):
        fields = (_digest(values.field(name), feature[name], is_loose) for name in sorted(feature))
        return combine(fields, len(values))
    if types.is_sequence(feature):
        offsets, items = arrays.unnest(values)
        return digest_runs(offsets, _digest(items, feature.feature, is_loose))
    if types.is_tensor(feature) or types.is_label(feature):
        return _digest_tensors(values, is_loose)
    # Only its connector knows what such a value stands for. It may be the path of a file.
    record = types.features.FeaturesDict({"value": feature})
    stored = encoder.encode(arrays.struct_array({"value": values}), record).serialise()
    return digest_runs(arrays.offsets_of(stored.sizes), stored.data)


def _digest_tensors(values: pa.Array, is_loose: bool) -> np.ndarray:
    if arrays.is_text(values.type):
        return digest_strings(even_out(values) if is_loose else values)
    if arrays.is_bytes(values.type):
        return digest_strings(values)
    bounds = np.arange(len(values) + 1)
    while arrays.is_list(values.type):
        offsets, values = arrays.unnest(values)
        bounds = offsets[bounds]
    if arrays.is_text(values.type) or arrays.is_bytes(values.type):
        return digest_runs(bounds, _digest_tensors(values, is_loose))
    return digest_runs(bounds, arrays.to_numpy(values))
