"""Measures augmentation as a training loop sees it."""

import concurrent.futures
import functools
import multiprocessing
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks import loading
from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import GRID_SHAPE, IMAGE_SHAPE, SMALL_FILES, Inputs

if TYPE_CHECKING:
    import tensorflow as tf

    from shardsmith import augment

_BATCH_SIZE = 32
_DEGREES = 15
_ZOOM = 0.1
_SHIFT = 0.1
_SMALL_BATCHES = 2
_MOST_CSV_PAIRS = 1024  # Parsing CSV files is slow, so it is timed on a slice.


def images(inputs: Inputs) -> None:
    """Compares the same geometric steps on images and masks that are in memory."""
    many = _write_batch_count(inputs, 200)
    few = _write_batch_count(inputs, 30)
    small = _write_batch_count(inputs, _SMALL_BATCHES)
    compare(
        "Augment: flip, rotate, zoom and shift, 224x224 images with masks",
        "Pairs",
        Contender("Keras layers", _augment_with_keras, few, small),
        Contender("shardsmith", _augment_with_shardsmith, many, small),
        Contender("Albumentations, a process a core", _augment_with_albumentations, many, small),
    )


def _write_batch_count(inputs: Inputs, count: int) -> Path:
    """Writes the only input that the image jobs need, which is how many batches to time."""
    path = inputs.folder / f"batches_{count}.txt"
    path.write_text(str(inputs.scaled(count, _SMALL_BATCHES)))
    return path


@functools.cache
def _image_batch() -> dict[str, np.ndarray]:
    pixels = np.random.default_rng(0).integers(0, 256, (_BATCH_SIZE, *IMAGE_SHAPE), np.uint8)
    return {"image": pixels, "mask": pixels[..., :1] % 5}


def _image_batches(count_file: Path) -> "tf.data.Dataset":
    import tensorflow as tf

    return tf.data.Dataset.from_tensors(_image_batch()).repeat(int(count_file.read_text()))


def _augment_with_shardsmith(count_file: Path, _: Path) -> Work:
    from shardsmith import augment

    steps = augment.Compose(
        [augment.Flip(), augment.Affine(rotate=_DEGREES, zoom=_ZOOM, shift=_SHIFT)],
        {"image": "image", "mask": "mask"},
    )
    batches = steps.apply(_image_batches(count_file), seed=0)
    return loading.time_pass(batches.prefetch(2), _BATCH_SIZE)


def _augment_with_keras(count_file: Path, _: Path) -> Work:
    import tensorflow as tf

    # A layer has one interpolation, so masks need their own layers, with the same seeds.
    augment_images = _keras_layers("bilinear")
    augment_masks = _keras_layers("nearest")
    batches = _image_batches(count_file).map(
        lambda batch: (augment_images(batch["image"]), augment_masks(batch["mask"])),
        tf.data.AUTOTUNE,
    )
    return loading.time_pass(batches.prefetch(2), _BATCH_SIZE)


def _keras_layers(interpolation: str) -> Callable[[Any], Any]:
    """Returns the steps as Keras has them. It has no one layer that rotates, zooms and shifts."""
    from keras import layers

    return layers.Pipeline(
        [
            layers.RandomFlip("horizontal", seed=1),
            layers.RandomRotation(_DEGREES / 360, interpolation=interpolation, seed=2),
            layers.RandomZoom(_ZOOM, interpolation=interpolation, seed=3),
            layers.RandomTranslation(_SHIFT, _SHIFT, interpolation=interpolation, seed=4),
        ]
    )


def _augment_with_albumentations(count_file: Path, _: Path) -> Work:
    """Forks a worker for each core, as a `DataLoader` does, since threads wait for the GIL."""
    _albumentations_steps()  # The workers inherit the imports.
    workers = os.cpu_count()
    context = multiprocessing.get_context("fork")
    with concurrent.futures.ProcessPoolExecutor(workers, context) as pool:
        list(pool.map(_albumentations_batch, range(workers)))  # Starting them is not timed.
        started = time.perf_counter()
        pair_count = sum(pool.map(_albumentations_batch, range(int(count_file.read_text()))))
        return Work(pair_count, time.perf_counter() - started)


@functools.cache
def _albumentations_steps() -> Any:
    import albumentations
    import cv2

    cv2.setNumThreads(1)
    affine = albumentations.Affine(
        rotate=(-_DEGREES, _DEGREES),
        scale=(1 - _ZOOM, 1 + _ZOOM),
        translate_percent=(-_SHIFT, _SHIFT),
        border_mode=cv2.BORDER_REFLECT,
        p=1,
    )
    return albumentations.Compose([albumentations.HorizontalFlip(), affine], seed=0)


def _albumentations_batch(_: int) -> int:
    """Makes one batch, and returns only its size: a `DataLoader` would share it, not copy it."""
    steps = _albumentations_steps()
    batch = _image_batch()
    pairs = [
        steps(image=image, mask=mask)
        for image, mask in zip(batch["image"], batch["mask"], strict=True)
    ]
    for name in batch:
        np.stack([pair[name] for pair in pairs])
    return len(pairs)


def grids(inputs: Inputs) -> None:
    """Compares four ways to feed pairs of grids to the same steps."""
    whole = inputs.grid_pairs(6_400)
    small = inputs.grid_pairs(SMALL_FILES)
    whole_data = loading.build_beside(whole)
    small_data = loading.build_beside(small)
    read_bare_records = functools.partial(loading.read_bare_records, batch_size=_BATCH_SIZE)
    compare(
        "Load and augment: 160x160 pairs, with flips, turns and an offset",
        "Pairs",
        Contender("CSV files parsed in tf.data", _grids_from_csv, whole, small),
        Contender("tfds.load", _grids_from_tfds, whole_data, small_data),
        Contender("shardsmith.load", _grids_from_load, whole_data, small_data),
        Contender(
            "shardsmith.batches, shuffled",
            _grids_from_batches,
            whole_data,
            small_data,
            warm_up=whole_data,
        ),
        Contender("Bare records, unparsed", read_bare_records, whole_data, small_data),
    )


def _grid_steps() -> "augment.Compose":
    from shardsmith import augment

    steps = [augment.Flip(), augment.Flip("vertical"), augment.Turn(), augment.Offset(0, 5, p=0.1)]
    return augment.Compose(steps, {"input": "grid", "label": "grid"})


def _time_grid_steps(batches: "tf.data.Dataset") -> Work:
    return loading.time_pass(_grid_steps().apply(batches, seed=0).prefetch(2), _BATCH_SIZE)


def _grids_from_load(data_dir: Path, output: Path) -> Work:
    return loading.load_with_shardsmith(
        data_dir, output, _BATCH_SIZE, augment=_grid_steps(), seed=0
    )


def _grids_from_batches(data_dir: Path, output: Path) -> Work:
    return loading.read_batches(data_dir, output, _BATCH_SIZE, augment=_grid_steps())


def _grids_from_tfds(data_dir: Path, _: Path) -> Work:
    return _time_grid_steps(loading.tfds_batches(data_dir, _BATCH_SIZE, shuffle=False))


def _grids_from_csv(source: Path, _: Path) -> Work:
    import tensorflow as tf

    def read_grid(path: tf.Tensor) -> tf.Tensor:
        lines = tf.strings.split(tf.strings.strip(tf.io.read_file(path)), "\n")
        cells = tf.strings.split(lines, ",").flat_values
        return tf.reshape(tf.strings.to_number(cells), GRID_SHAPE)

    def read_pair(input_path: tf.Tensor) -> dict[str, tf.Tensor]:
        label_path = tf.strings.regex_replace(input_path, "input_", "label_")
        return {"input": read_grid(input_path), "label": read_grid(label_path)}

    input_paths = sorted(map(str, source.glob("input_*")))[:_MOST_CSV_PAIRS]
    pairs = tf.data.Dataset.from_tensor_slices(input_paths).map(read_pair, tf.data.AUTOTUNE)
    return _time_grid_steps(pairs.batch(_BATCH_SIZE, drop_remainder=True))
