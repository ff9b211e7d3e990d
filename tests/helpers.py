"""Reads datasets back through TFDS alone."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image

from shardsmith.core.tuning import tuning

REPOSITORY = Path(__file__).parents[1]
REAL_DATA = REPOSITORY.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real files are absent")


KERNEL_MODES = {"compiled": 0, "uncompiled": float("inf")}  # As `tuning.uncompiled_steps`.


@contextlib.contextmanager
def tuned(**sizes):
    """Changes some of the tuning sizes for a while. The `tune` fixture does so for a whole test."""
    with pytest.MonkeyPatch.context() as patch:
        for name, size in sizes.items():
            patch.setattr(tuning, name, size)
        yield


def plain(value):
    """Tensors as Python values. NaN becomes "nan", so that equal results compare equal."""
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, tf.RaggedTensor):
        return plain(value.to_list())
    if isinstance(value, tf.Tensor):
        return plain(value.numpy())
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "nan" if value != value else value


def dataset(builder, split="train"):
    return tfds.builder_from_directory(builder.data_dir).as_dataset(split=split)


def rows(builder, split="train"):
    return [plain(example) for example in dataset(builder, split)]


def stored_rows(builder, split="train"):
    """As `rows`, through TFDS's parser for NumPy, which is far quicker than a graph."""
    features = tfds.builder_from_directory(builder.data_dir).info.features
    shards = sorted(Path(builder.data_dir).glob(f"*-{split}.tfrecord-*-of-?????"))
    records = [
        record for shard in shards for record in tf.compat.v1.io.tf_record_iterator(str(shard))
    ]
    return [plain(features.deserialize_example_np(record)) for record in records]


def column(builder, name, split="train"):
    return [row[name] for row in rows(builder, split)]


def shard_bytes(builder):
    return {path.name: path.read_bytes() for path in Path(builder.data_dir).glob("*-of-*")}


def run(*command, cwd=None, **environment):
    """Runs a program of this virtual environment."""
    program = Path(sys.executable).with_name(command[0])
    return subprocess.run(
        [program, *map(str, command[1:])],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        timeout=240,
    )


def run_with_bounds_checks(module, *arguments, cache):
    """Runs a module whose kernels raise if they leave an array, and returns what it prints.

    Numba's cache does not tell checked code from unchecked, so this needs a folder of its own.
    """
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache)}
    process = run("python", "-m", module, *arguments, cwd=REPOSITORY, **settings)
    assert process.returncode == 0, process.stderr
    return process.stdout


def picture(seed=0, height=4, width=6, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def saved(image, file_format="png", **settings):
    stream = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(stream, file_format, **settings)
    return stream.getvalue()


def by(key, builder, split="train"):
    """Examples as NumPy values, by one of their features."""
    return {plain(each[key]): each for each in dataset(builder, split).as_numpy_iterator()}
