"""`shardsmith.verify`: checks that the files of a built dataset are as they were written."""

import os

import tensorflow_datasets as tfds

from shardsmith.errors import DataError
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths
from shardsmith.storage.data_dir import dataset_folder


def verify(
    dataset: str | tfds.core.DatasetBuilder, *, data_dir: str | os.PathLike[str] | None = None
) -> None:
    """Checks every file of a dataset against the checksum in its manifest.

    Args:
        dataset: A name as `tfds.load` takes it, or a builder such as `build` returns.
        data_dir: Where TFDS keeps datasets. By default, `~/tensorflow_datasets`.

    Raises:
        DataError: If a file is missing or damaged. The message names each such file.
    """
    folder = dataset_folder(dataset, data_dir) if isinstance(dataset, str) else dataset.data_dir
    verify_folder(folder)


def verify_folder(folder: str) -> Manifest:
    """Checks the dataset in a folder, and returns its manifest."""
    path = paths.as_path(folder)
    manifest = Manifest.read(path)
    if damage := manifest.damage(path, ThreadRunner()):
        plainly = ", without append," if len(manifest.segments) > 1 else ""
        advice = f"Run its `shardsmith build` again{plainly} to repair {folder}."
        raise DataError("\n".join([*damage, advice]))
    return manifest
