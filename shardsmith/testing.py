"""For authors of builders: checks the fast path against TFDS's own writer."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

__all__ = ["assert_matches_reference"]


def assert_matches_reference(
    builder_cls: type[Any], *arguments: Any, download_config: Any = None, **keywords: Any
) -> None:
    """Builds a dataset both ways, and compares features, shard lengths, examples and order.

    The reference is TFDS's writer run over `_generate_examples`, so keep the source small.

    Args:
        builder_cls: A subclass of one of shardsmith's builders.
        *arguments: For the builder, such as a source in place of its own.
        download_config: A `tfds.download.DownloadConfig` for both builds.
        **keywords: Options for the builder.
    """
    with tempfile.TemporaryDirectory(prefix="shardsmith-") as folder:
        fast = builder_cls(*arguments, data_dir=Path(folder, "fast"), **keywords)
        fast.download_and_prepare(download_config=download_config)
        stock = builder_cls(*arguments, data_dir=Path(folder, "stock"), **keywords)
        tfds.core.GeneratorBasedBuilder.download_and_prepare(stock, download_config=download_config)
        ours, theirs = (tfds.builder_from_directory(each.data_dir).info for each in (fast, stock))
        _same("features", ours.features.to_json(), theirs.features.to_json())
        _same("splits", sorted(ours.splits), sorted(theirs.splits))
        for name, split in ours.splits.items():
            expected = theirs.splits[name]
            _same(f"shard lengths of {name}", split.shard_lengths, expected.shard_lengths)
            _same(f"size of {name}", split.num_bytes, expected.num_bytes)
            for index, pair in enumerate(zip(_examples(split), _examples(expected), strict=True)):
                _same(f"example {index} of {name}", *pair)


def _examples(split: Any) -> list[bytes]:
    """TFDS writes an example's keys in no fixed order, so they are put in one."""
    records = tf.data.TFRecordDataset([str(path) for path in split.filepaths]).as_numpy_iterator()
    return [
        tf.train.Example.FromString(each).SerializeToString(deterministic=True) for each in records
    ]


def _same(what: str, fast: object, reference: object) -> None:
    if fast != reference:
        raise AssertionError(
            f"The {what} differ.\nFast path: {fast!r:.2000}\nReference: {reference!r:.2000}"
        )
