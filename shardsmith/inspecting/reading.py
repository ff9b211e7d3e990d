"""Reads a dataset's features and examples by flat names, whatever its file format."""

import functools
import io
import itertools
import json
import math
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.core.structure import leaves, name_of
from shardsmith.core.tf_mapping import mapped
from shardsmith.core.tuning import tuning
from shardsmith.loading.features.roles import Role, declared_roles
from shardsmith.loading.records.split_syntax import split_info
from shardsmith.loading.tf.load import load
from shardsmith.loading.tf.records import read_records
from shardsmith.schema import types
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.types import Feature
from shardsmith.storage import paths
from shardsmith.storage.tfds_paths import tensorflow_reads

MaybeRagged: TypeAlias = tf.Tensor | tf.RaggedTensor

_BATCH_BYTES = 1 << 20
_IMAGE_BATCH_SIZE = 4  # The stored size of an image says little about its decoded size.
_PARQUET_BATCH_SIZE = 256
_RECORD_HEADER = struct.Struct("<Q4x")  # A TFRecord's length, and the checksum of that.
_CHECKSUM_BYTES = 4
_MOST_CELLS_SHOWN = 32  # A larger grid is shown as its shape.


def features_by_name(feature: Feature, name: str = "") -> dict[str, Feature]:
    """Returns the features within records and sequences, by names such as "objects/bbox"."""
    if types.is_sequence(feature):
        return features_by_name(feature.feature, name)
    if not isinstance(feature, tfds.features.FeaturesDict):
        return {name or "value": feature}
    features = {}
    for key, field in feature.items():
        features.update(features_by_name(field, f"{name}/{key}" if name else key))
    return features


def is_image(feature: Feature) -> bool:
    """Tells whether a feature decodes to pixels. Masks and subclasses of `Image` do too."""
    return isinstance(feature, tfds.features.Image)


def is_multi_hot_vector(feature: Feature) -> bool:
    """Tells whether a feature has a 0 or a 1 for each of some classes."""
    return bool(multi_hot.stored_classes(feature))


def split_sizes(info: tfds.core.DatasetInfo, split: str) -> dict[str, int]:
    """Returns the size of a split by its name. For "all", it returns each that has examples."""
    size = split_info(info, split).num_examples
    if split != "all":
        return {split: size}
    return {str(name): each.num_examples for name, each in info.splits.items() if each.num_examples}


def batches(builder: tfds.core.DatasetBuilder, split: str) -> Iterator[dict[str, MaybeRagged]]:
    """Yields a split in small batches, which are ragged where shapes vary."""
    info = builder.info
    batch_size = _batch_size(info)
    if _is_loadable(info):
        dataset = load(builder, split, batch_size=batch_size, ragged=True)
    else:
        examples = mapped(_records(info, split), info.features.deserialize_example)
        dataset = examples.ragged_batch(batch_size)
    return map(_tensors_by_name, _without_autotuning(dataset))


def first_examples(
    builder: tfds.core.DatasetBuilder, split: str, count: int
) -> list[dict[str, Any]]:
    """Returns a split's first examples as NumPy values, and as lists where they are ragged."""
    return list(_decoded(builder.info, _records(builder.info, split).take(count)))


def examples_of(
    builder: tfds.core.DatasetBuilder, splits: Sequence[str], numbers: Sequence[int] = ()
) -> Iterator[dict[str, Any]]:
    """Yields the examples of one split after another, or only those with these rising numbers."""
    parts = [_records(builder.info, split) for split in splits]
    records = functools.reduce(tf.data.Dataset.concatenate, parts)
    if numbers:
        wanted = tf.constant(numbers, tf.int64)
        numbered = records.take(numbers[-1] + 1).enumerate()
        chosen = numbered.filter(lambda number, _: tf.reduce_any(wanted == number))
        records = chosen.map(lambda _, record: record)
    return _decoded(builder.info, records)


def as_python(value: Any, feature: Feature) -> Any:
    """Returns a value as JSON holds it, with names for classes and None for what is missing."""
    if isinstance(value, np.ndarray) and is_image(feature) and value.dtype.kind == "u":
        return value.tolist()
    if isinstance(value, np.ndarray | list):
        return [as_python(item, feature) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if types.is_label(feature):
        return None if value < 0 else feature.int2str(int(value))
    if isinstance(value, float | np.floating):
        return _as_json_float(value, feature)
    return value.item() if isinstance(value, np.generic) else value


def as_text(value: Any, feature: Feature, width: int) -> str:
    """Returns a value as text of at most `width` characters, or a large grid as its shape."""
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > _MOST_CELLS_SHOWN:
        shape = "x".join(map(str, value.shape))
        return f"{shape} of {value.dtype}"
    if isinstance(value, np.ndarray | list):
        value = value[:width]  # No more items than that can show.
    plain = as_python(value, feature)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _as_json_float(value: float | np.floating, feature: Feature) -> float | str | None:
    """Returns None for NaN, and text for an infinity, since JSON has neither."""
    if math.isnan(value):
        return None
    shortest_text = str(np.dtype(feature.np_dtype).type(value))  # So that a float32 0.1 is 0.1.
    return shortest_text if math.isinf(value) else float(shortest_text)


def _decoded(info: tfds.core.DatasetInfo, records: tf.data.Dataset) -> Iterator[dict[str, Any]]:
    for example in _without_autotuning(mapped(records, info.features.deserialize_example)):
        yield {name: _as_numpy(tensor) for name, tensor in _tensors_by_name(example).items()}


def _without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    options = tf.data.Options()
    options.autotune.enabled = False  # It would fill memory with batches that wait their turn.
    return dataset.with_options(options)


def _as_numpy(tensor: MaybeRagged) -> Any:
    return tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy()


def _tensors_by_name(example: Any) -> dict[str, MaybeRagged]:
    """Flattens an example or a batch, and leaves out what is no tensor, such as a dataset."""
    return {
        name_of(place): value
        for place, value in leaves(example).items()
        if isinstance(value, MaybeRagged)
    }


def _batch_size(info: tfds.core.DatasetInfo) -> int:
    """Returns a number of examples that takes little memory."""
    if {Role.FRAMES, Role.OBJECT_MASKS} & set(declared_roles(info.features).values()):
        return 1  # One example may have a hundred masks.
    if any(is_image(feature) for feature in features_by_name(info.features).values()):
        return _IMAGE_BATCH_SIZE
    examples = _BATCH_BYTES * info.splits.total_num_examples // max(1, int(info.dataset_size))
    return min(max(1, examples), tuning.statistics_batch_rows)


def _is_loadable(info: tfds.core.DatasetInfo) -> bool:
    is_tfrecord = info.file_format in (None, tfds.core.FileFormat.TFRECORD)
    return is_tfrecord and tensorflow_reads(info.data_dir)


def _records(info: tfds.core.DatasetInfo, split: str) -> tf.data.Dataset:
    """Returns a split's serialized examples, in order."""
    stored_split = split_info(info, split)
    if _is_loadable(info):
        return read_records(info, stored_split, False, None, None)
    read_shard = {
        tfds.core.FileFormat.PARQUET: _read_parquet,
        tfds.core.FileFormat.ARRAY_RECORD: _read_array_record,
    }.get(info.file_format, _read_tfrecord)

    def read_split() -> Iterator[bytes]:
        for part in stored_split.file_instructions:
            yield from itertools.islice(read_shard(part.filename), part.skip, part.skip + part.take)

    return tf.data.Dataset.from_generator(read_split, output_signature=tf.TensorSpec((), tf.string))


def _read_tfrecord(path: str) -> Iterator[bytes]:
    """Reads a shard that TensorFlow cannot open. Its checksums are left to `verify`."""
    with io.BufferedReader(paths.reading(path), _BATCH_BYTES) as stream:
        while header := stream.read(_RECORD_HEADER.size):
            (size,) = _RECORD_HEADER.unpack(header)
            yield stream.read(size + _CHECKSUM_BYTES)[:size]


def _read_parquet(path: str) -> Iterator[bytes]:
    with paths.reading(path) as stream:
        for rows in pq.ParquetFile(stream).iter_batches(_PARQUET_BATCH_SIZE):
            yield from rows["data"].to_pylist()


def _read_array_record(path: str) -> Iterator[bytes]:
    from array_record.python.array_record_module import ArrayRecordReader

    with tempfile.NamedTemporaryFile() as copy:
        if not tensorflow_reads(path):  # Nor can this reader.
            with paths.reading(path) as stream:
                shutil.copyfileobj(stream, copy, _BATCH_BYTES)
            copy.flush()
            path = copy.name
        reader = ArrayRecordReader(str(path))
        for _ in range(reader.num_records()):
            yield reader.read()
