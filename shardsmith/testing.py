"""Lets the author of a builder check the fast path against TFDS's own writer."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

__all__ = ["assert_matches_reference"]


def assert_matches_reference(
    builder_cls: type[Any],
    *arguments: Any,
    download_config: tfds.download.DownloadConfig | None = None,
    **keywords: Any,
) -> None:
    """Builds a dataset both ways, and compares features, shard lengths, examples and order.

    The reference is TFDS's writer run over `_generate_examples`, so keep the source small.

    Args:
        builder_cls: A subclass of one of shardsmith's builders, such as `FastBuilder`.
        *arguments: Arguments for the builder, such as a source in place of its own.
        download_config: A `tfds.download.DownloadConfig` for both builds.
        **keywords: Options for the builder.
    """
    with tempfile.TemporaryDirectory(prefix="shardsmith-") as folder:
        fast = builder_cls(*arguments, data_dir=Path(folder, "fast"), **keywords)
        fast.download_and_prepare(download_config=download_config)
        stock = builder_cls(*arguments, data_dir=Path(folder, "stock"), **keywords)
        tfds.core.GeneratorBasedBuilder.download_and_prepare(stock, download_config=download_config)
        _assert_same_dataset(
            tfds.builder_from_directory(fast.data_dir).info,
            tfds.builder_from_directory(stock.data_dir).info,
        )


def _assert_same_dataset(fast: tfds.core.DatasetInfo, reference: tfds.core.DatasetInfo) -> None:
    _assert_same("features", fast.features.to_json(), reference.features.to_json())
    _assert_same("splits", sorted(fast.splits), sorted(reference.splits))
    for name, split in fast.splits.items():
        _assert_same_split(name, split, reference.splits[name])


def _assert_same_split(
    name: str, fast: tfds.core.SplitInfo, reference: tfds.core.SplitInfo
) -> None:
    _assert_same(f"shard lengths of {name}", fast.shard_lengths, reference.shard_lengths)
    _assert_same(f"size of {name}", fast.num_bytes, reference.num_bytes)
    pairs = zip(_read_examples(fast), _read_examples(reference), strict=True)
    for index, (fast_example, reference_example) in enumerate(pairs):
        _assert_same(f"example {index} of {name}", fast_example, reference_example)


def _read_examples(split: tfds.core.SplitInfo) -> list[bytes]:
    """Reads a split's examples, with their keys sorted: TFDS writes them in no fixed order."""
    records = tf.data.TFRecordDataset([str(path) for path in split.filepaths])
    return [
        tf.train.Example.FromString(record).SerializeToString(deterministic=True)
        for record in records.as_numpy_iterator()
    ]


def _assert_same(what: str, fast: object, reference: object) -> None:
    if fast != reference:
        raise AssertionError(
            f"The {what} differ.\nFast path: {fast!r:.2000}\nReference: {reference!r:.2000}"
        )
