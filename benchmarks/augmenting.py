"""Augmentation speed, as a training loop sees it."""

import concurrent.futures
import functools
import os
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Contender, compare
from benchmarks.loading import bare_records, built, timed_pass

_BATCH = 32


def _pairs(source: Path) -> tuple[np.ndarray, np.ndarray, int]:
    """A batch of images and masks, and how many batches to time, which the name gives."""
    images = np.random.default_rng(0).integers(0, 256, (_BATCH, 224, 224, 3), np.uint8)
    return images, images[..., :1] % 5, int(source.name)


def _batches(source: Path) -> Any:
    import tensorflow as tf

    images, masks, count = _pairs(source)
    return tf.data.Dataset.from_tensors({"image": images, "mask": masks}).repeat(count)


def ours(source: Path, _: Path) -> tuple[int, float]:
    from shardsmith import augment

    steps = [augment.Flip(), augment.Affine(rotate=15, zoom=0.1, shift=0.1)]
    compose = augment.Compose(steps, {"image": "image", "mask": "mask"})
    return timed_pass(compose.apply(_batches(source), seed=0).prefetch(2), _BATCH)


def keras_layers(source: Path, _: Path) -> tuple[int, float]:
    import tensorflow as tf
    from keras import layers

    def chain(values: Any, interpolation: str) -> Any:
        for layer in chains[interpolation]:
            values = layer(values, training=True)
        return values

    chains = {
        kind: [
            layers.RandomFlip("horizontal", seed=1),
            layers.RandomRotation(15 / 360, interpolation=kind, seed=2),
            layers.RandomZoom(0.1, interpolation=kind, seed=3),
            layers.RandomTranslation(0.1, 0.1, interpolation=kind, seed=4),
        ]
        for kind in ("bilinear", "nearest")
    }
    batches = _batches(source).map(
        lambda batch: (chain(batch["image"], "bilinear"), chain(batch["mask"], "nearest")),
        tf.data.AUTOTUNE,
    )
    return timed_pass(batches.prefetch(2), _BATCH)


def albumentations(source: Path, _: Path) -> tuple[int, float]:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as a
    import cv2

    cv2.setNumThreads(1)
    images, masks, count = _pairs(source)

    amounts = {"rotate": (-15, 15), "scale": (0.9, 1.1), "translate_percent": (-0.1, 0.1)}

    @functools.cache
    def steps_of(thread: int) -> Any:
        affine = a.Affine(**amounts, border_mode=cv2.BORDER_REFLECT, p=1)
        return a.Compose([a.HorizontalFlip(), affine], seed=0)

    def batch(_: int) -> list[np.ndarray]:
        compose = steps_of(threading.get_ident())
        done = [compose(image=image, mask=mask) for image, mask in zip(images, masks, strict=True)]
        return [np.stack([each[name] for each in done]) for name in ("image", "mask")]

    started = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(len(images) for images, _ in pool.map(batch, range(count)))
    return total, time.perf_counter() - started


def images(folder: Path) -> None:
    compare(
        "Augment: flip, rotate, zoom and shift, 224x224 images with masks",
        "Pairs",
        Contender("Keras layers", keras_layers, folder / "30", folder / "2"),
        Contender("shardsmith", ours, folder / "200", folder / "2"),
        Contender("Albumentations, a thread a core", albumentations, folder / "200", folder / "2"),
    )


def _grid_steps() -> Any:
    from shardsmith import augment

    steps = [augment.Flip(), augment.Flip("vertical"), augment.Turn(), augment.Offset(0, 5, p=0.1)]
    return augment.Compose(steps, {"input": "grid", "label": "grid"})


def from_shards(data_dir: Path, _: Path) -> tuple[int, float]:
    import shardsmith

    settings = {"batch_size": _BATCH, "drop_remainder": True, "augment": _grid_steps(), "seed": 0}
    return timed_pass(shardsmith.load("bench", data_dir=data_dir, **settings), _BATCH)


def from_csv(source: Path, _: Path) -> tuple[int, float]:
    import tensorflow as tf

    def grid(path: Any) -> Any:
        lines = tf.strings.split(tf.strings.strip(tf.io.read_file(path)), "\n")
        return tf.reshape(
            tf.strings.to_number(tf.strings.split(lines, ",").flat_values), [160, 160]
        )

    def pair(path: Any) -> dict[str, Any]:
        return {
            "input": grid(path),
            "label": grid(tf.strings.regex_replace(path, "input_", "label_")),
        }

    paths = tf.data.Dataset.from_tensor_slices(sorted(map(str, source.glob("input_*")))[:1024])
    batches = paths.map(pair, tf.data.AUTOTUNE).batch(_BATCH, drop_remainder=True)
    return timed_pass(_grid_steps().apply(batches, seed=0).prefetch(2), _BATCH)


def grids(folder: Path) -> None:
    whole, small = (inputs.grid_pairs(folder / str(count), count) for count in (6_400, 64))
    compare(
        "Load and augment: 160x160 pairs, with flips, turns and an offset",
        "Pairs",
        Contender("CSV files parsed in tf.data", from_csv, whole, small),
        Contender("shardsmith", from_shards, built(whole), built(small)),
        Contender(
            "Bare records, unparsed",
            functools.partial(bare_records, batch_size=_BATCH),
            built(whole),
            built(small),
        ),
    )
