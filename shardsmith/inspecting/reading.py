"""A dataset's features and examples, flat, whatever its file format."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.core.tuning import tuning
from shardsmith.loading.structure import leaves, name_of
from shardsmith.loading.tf.load import load
from shardsmith.loading.tf.mapping import mapped
from shardsmith.loading.tf.records import read_records, split_info
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.storage import paths

_BATCH_BYTES = 1 << 20


def leaf_features(feature: Feature, name: str = "") -> dict[str, Feature]:
    """By names such as "objects/bbox", and without the sequences around them."""
    if types.is_sequence(feature):
        return leaf_features(feature.feature, name)
    if not isinstance(feature, tfds.features.FeaturesDict):
        return {name or "value": feature}
    parts = (leaf_features(part, f"{name}/{key}" if name else key) for key, part in feature.items())
    return {key: leaf for part in parts for key, leaf in part.items()}


def batches(builder: Any, split: str) -> Iterator[dict[str, Any]]:
    """Ragged where shapes vary."""
    info = builder.info
    rows = _BATCH_BYTES * info.splits.total_num_examples // max(1, int(info.dataset_size))
    has_images = any(
        isinstance(each, tfds.features.Image) for each in leaf_features(info.features).values()
    )
    size = 4 if has_images else min(max(1, rows), tuning.statistics_batch_rows)
    if _is_tfrecord(info):
        found = load(builder, split, batch_size=size, ragged=True)
    else:
        found = mapped(_records(info, split), info.features.deserialize_example).ragged_batch(size)
    options = tf.data.Options()
    options.autotune.enabled = False  # It would fill memory with batches that wait their turn.
    return map(_flat, found.with_options(options))


def first_examples(builder: Any, split: str, count: int) -> list[dict[str, Any]]:
    """NumPy values, and lists for what is ragged."""
    examples = (
        _records(builder.info, split).take(count).map(builder.info.features.deserialize_example)
    )
    return [
        {
            name: each.to_list() if isinstance(each, tf.RaggedTensor) else each.numpy()
            for name, each in _flat(example).items()
        }
        for example in examples
    ]


def as_python(value: Any, feature: Feature) -> Any:
    """Lists, numbers and text, with names for classes and None for what is missing."""
    if isinstance(value, np.ndarray | list):
        return [as_python(item, feature) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if types.is_label(feature):
        return None if value < 0 else feature.int2str(int(value))
    if isinstance(value, float | np.floating):
        text = str(np.dtype(feature.np_dtype).type(value))  # So that a float32 0.1 is 0.1.
        return None if text == "nan" else text if "inf" in text else float(text)
    return value.item() if isinstance(value, np.generic) else value


def as_text(value: Any, feature: Feature, width: int) -> str:
    """A value in a line."""
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > 32:
        return f"{'x'.join(map(str, value.shape))} of {value.dtype}"
    plain = as_python(value[:width] if isinstance(value, np.ndarray | list) else value, feature)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _flat(example: Any) -> dict[str, Any]:
    found = leaves(example).items()
    return {
        name_of(at): each for at, each in found if isinstance(each, tf.Tensor | tf.RaggedTensor)
    }


def _is_tfrecord(info: Any) -> bool:
    return info.file_format in (None, tfds.core.FileFormat.TFRECORD)


def _records(info: Any, split: str) -> tf.data.Dataset:
    found = split_info(info, split)
    if _is_tfrecord(info):
        return read_records(info, found, False, None, None)

    def read() -> Iterator[bytes]:
        for part in found.file_instructions:
            yield from itertools.islice(
                _records_in(part.filename, info.file_format), part.skip, part.skip + part.take
            )

    return tf.data.Dataset.from_generator(read, output_signature=tf.TensorSpec((), tf.string))


def _records_in(file: str, file_format: Any) -> Iterator[bytes]:
    if file_format == tfds.core.FileFormat.PARQUET:
        with paths.reading(file) as stream:
            for rows in pq.ParquetFile(stream).iter_batches(256):
                yield from rows["data"].to_pylist()
    else:
        from array_record.python.array_record_module import ArrayRecordReader

        reader = ArrayRecordReader(str(file))
        yield from (reader.read() for _ in range(reader.num_records()))
