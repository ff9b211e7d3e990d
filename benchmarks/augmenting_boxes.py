"""Measures a detector's input: JPEGs of mixed sizes with boxes, letterboxed, flipped and warped."""

import io
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import loading
from benchmarks.harness import Contender, Work, compare, fill_page_cache
from benchmarks.inputs import SMALL_FILES, Inputs, write_once

if TYPE_CHECKING:
    from shardsmith import augment

_SIDE = 640
_BATCH_SIZE = 16
_DEGREES = 10
_ZOOM = 0.25
_SHIFT = 0.1
_GREY = 114

# Widths and heights that are common in COCO and Pascal VOC, and those of video frames.
_SIZES = [
    *[(640, 480), (640, 427), (480, 640), (427, 640), (500, 375), (375, 500), (500, 333)],
    *[(612, 612), (640, 360), (1024, 768), (1280, 720), (1920, 1080)],
]
_MOST_BOXES = 14
_CLASSES = 80
_CORNERS = ["xmin", "ymin", "xmax", "ymax"]


def compare_loaders(inputs: Inputs) -> None:
    """Compares shuffled loading, from the files or the records to padded batches."""
    whole = _photos(inputs, 2_400)
    small = _photos(inputs, SMALL_FILES)
    whole_data = loading.build_beside(whole)
    small_data = loading.build_beside(small)
    fill_page_cache(whole)
    compare(
        f"Load and augment: JPEGs with boxes, letterbox to {_SIDE}, flip and affine",
        "Images",
        Contender("DataLoader with Albumentations", _from_data_loader, whole, small),
        Contender("shardsmith.batches", _from_batches, whole_data, small_data, warm_up=whole_data),
        Contender("shardsmith.load", _from_load, whole_data, small_data),
    )


def _photos(inputs: Inputs, count: int) -> Path:
    count = inputs.scaled(count, SMALL_FILES)
    folder = (inputs.kept_folder or inputs.folder) / f"boxed_photos_{count}"
    return write_once(folder, _write_photos, count)


def _write_photos(folder: Path, count: int) -> None:
    """Writes pictures, and a table with a row for each box."""
    random = np.random.default_rng(0)
    folder.mkdir()
    contents = [_photo(random, size) for size in _SIZES]
    rows = []
    for index in range(count):
        name, kind = f"{index}.jpg", index % len(_SIZES)
        (folder / name).write_bytes(contents[kind])
        for _ in range(random.integers(1, _MOST_BOXES + 1)):
            start = random.uniform(0, 0.6, 2)
            corners = np.array([start, start + random.uniform(0.05, 0.4, 2)]) * _SIZES[kind]
            rows.append([name, *corners.astype(int).ravel(), random.integers(_CLASSES)])
    table = pd.DataFrame(rows, columns=["file_name", *_CORNERS, "label"])
    table.to_csv(folder / "metadata.csv", index=False)


def _photo(random: np.random.Generator, size: tuple[int, int]) -> bytes:
    """Returns a JPEG that is smooth with some grain, as photos are."""
    smooth = np.asarray(
        Image.fromarray(random.integers(30, 220, (24, 24, 3), np.uint8)).resize(size)
    )
    pixels = (smooth + random.normal(0, 8, smooth.shape)).clip(0, 255).astype(np.uint8)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=90)
    return stream.getvalue()


def _steps() -> "augment.Compose":
    from shardsmith import augment

    affine = augment.Affine(rotate=_DEGREES, zoom=_ZOOM, shift=_SHIFT)
    return augment.Compose(
        [augment.Letterbox(_SIDE), augment.Flip(), affine],
        {"image": "image", "objects/bbox": "boxes"},
        fill={"image": _GREY},
    )


def _from_batches(data_dir: Path, output: Path) -> Work:
    return loading.read_batches(data_dir, output, _BATCH_SIZE, augment=_steps())


def _from_load(data_dir: Path, output: Path) -> Work:
    return loading.load_with_shardsmith(
        data_dir, output, _BATCH_SIZE, augment=_steps(), shuffle=True, seed=0
    )


class _Photos:
    """A PyTorch dataset. Its boxes are in memory, and OpenCV decodes straight to RGB."""

    def __init__(self, folder: Path) -> None:
        import albumentations
        import cv2

        cv2.setNumThreads(0)  # The workers take all the cores.
        self._examples = [
            (str(folder / name), rows[_CORNERS].to_numpy(np.float32), rows["label"].to_numpy())
            for name, rows in pd.read_csv(folder / "metadata.csv").groupby("file_name")
        ]
        steps = [
            albumentations.LongestMaxSize(_SIDE),
            albumentations.PadIfNeeded(_SIDE, _SIDE, fill=(_GREY,) * 3),
            albumentations.HorizontalFlip(),
            albumentations.Affine(
                rotate=(-_DEGREES, _DEGREES),
                scale=(1 - _ZOOM, 1 + _ZOOM),
                keep_ratio=True,
                translate_percent=(-_SHIFT, _SHIFT),
                fill=(_GREY,) * 3,
                p=1,
            ),
        ]
        boxes = albumentations.BboxParams("pascal_voc", label_fields=["labels"])
        self._steps = albumentations.Compose(steps, boxes, seed=0)

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int) -> dict[str, Any]:
        import cv2

        path, boxes, labels = self._examples[index]
        return self._steps(
            image=cv2.imread(path, cv2.IMREAD_COLOR_RGB), bboxes=boxes, labels=labels
        )


def _collate(examples: list[dict[str, Any]]) -> tuple[Any, np.ndarray]:
    """Stacks the images straight into shared memory, and pads the boxes with their labels."""
    from torch.utils.data import default_collate

    most = max(len(example["labels"]) for example in examples)
    objects = np.full((len(examples), most, 5), -1, np.float32)
    for padded, example in zip(objects, examples, strict=True):
        count = len(example["labels"])
        padded[:count, :4] = example["bboxes"]
        padded[:count, 4] = example["labels"]
    return default_collate([example["image"] for example in examples]), objects


def _from_data_loader(folder: Path, _: Path) -> Work:
    """Times a second pass, with a worker for each core that is running already."""
    from torch.utils.data import DataLoader

    loader = DataLoader(
        _Photos(folder),
        _BATCH_SIZE,
        shuffle=True,
        drop_last=True,
        collate_fn=_collate,
        num_workers=os.cpu_count() or 1,
        multiprocessing_context="fork",
        persistent_workers=True,
    )
    for _batch in loader:  # A pass that was broken off would leave work for the timed one.
        pass
    started = time.perf_counter()
    return Work(sum(len(images) for images, _boxes in loader), time.perf_counter() - started)
