"""Measures the time and the memory that COCO annotations add to a build of images."""

import concurrent.futures
import itertools
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.building import build_with_shardsmith
from benchmarks.harness import Contender, compare, megabytes, print_row
from benchmarks.inputs import IMAGE_SHAPE, SMALL_FILES, Inputs, write_images, write_once

_SIDE = IMAGE_SHAPE[0]
_CLASSES = 80
_OBJECTS_PER_IMAGE = 7.3  # As in COCO's own training split.
_DISTINCT_OBJECTS = 1_000

Annotator = Callable[[np.random.Generator], dict[str, Any]]


def beside_a_table(inputs: Inputs) -> None:
    """Compares builds of the same JPEG files, with one value each and with COCO boxes."""
    table, small_table = inputs.images(20_000), inputs.images(SMALL_FILES)
    boxes, small_boxes = (_with_boxes(inputs, count) for count in (20_000, SMALL_FILES))
    compare(
        f"Build: 224x224 JPEG files with {_OBJECTS_PER_IMAGE} COCO boxes each",
        "Images",
        Contender("A plain table", build_with_shardsmith, table, small_table, warm_up=table),
        Contender("COCO boxes", build_with_shardsmith, boxes, small_boxes, warm_up=boxes),
    )


def large_files(inputs: Inputs) -> None:
    """Prints the peak memory of builds from 500 MB of COCO, on one line and annotations first."""
    size = inputs.scaled(500_000_000, 200_000)
    count = inputs.scaled(120_000, SMALL_FILES)
    print(f"\n### Memory for a COCO file of {megabytes(size)}, with {count:,} images\n")
    print("| Each object has | Objects | Time | Peak memory |")
    print("| --- | ---: | ---: | ---: |")
    folder = inputs.folder / "large"
    _write_pictures(folder, count)
    for name, annotator in {"A polygon": _polygon, "Only a box": _box}.items():
        objects = round(size / _bytes_per_object(annotator))
        _write_coco(folder / "annotations.json", count, objects, annotator)
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as new:
            seconds, peak_bytes = new.submit(_measure_build, folder).result()
        print_row(name, f"{objects:,}", f"{seconds:.0f} s", megabytes(peak_bytes))


def _measure_build(source: Path) -> tuple[float, int]:
    """Returns a build's seconds, and the most that this process has ever had resident."""
    with tempfile.TemporaryDirectory(dir=source.parent) as output:
        started = time.perf_counter()
        build_with_shardsmith(source, Path(output))
        seconds = time.perf_counter() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _with_boxes(inputs: Inputs, count: int) -> Path:
    count = inputs.scaled(count, SMALL_FILES)

    def write(folder: Path) -> None:
        _write_pictures(folder, count)
        _write_coco(folder / "annotations.json", count, round(count * _OBJECTS_PER_IMAGE), _box)

    return write_once((inputs.kept_folder or inputs.folder) / f"coco_{count}", write)


def _write_pictures(folder: Path, count: int) -> None:
    write_images(folder, count, ".jpg")
    (folder / "metadata.csv").unlink()


def _write_coco(path: Path, image_count: int, object_count: int, annotator: Annotator) -> None:
    """Writes annotations in no order of images, as COCO's own are."""
    owners = np.random.default_rng(0).integers(image_count, size=object_count).tolist()
    bodies = itertools.cycle(_distinct_objects(annotator))
    rest = {
        "images": [
            {"id": index, "file_name": f"{index}_data.jpg", "height": _SIDE, "width": _SIDE}
            for index in range(image_count)
        ],
        "categories": [{"id": 2 * label, "name": f"class {label}"} for label in range(_CLASSES)],
    }
    with path.open("w") as stream:
        stream.write('{"annotations": [')
        for number, owner in enumerate(owners):
            stream.write(", " * (number > 0) + _annotation(number, owner, next(bodies)))
        stream.write("], " + json.dumps(rest).removeprefix("{"))


def _annotation(number: int, owner: int, body: str) -> str:
    return f'{{"id": {number}, "image_id": {owner}, {body.removeprefix("{")}'


def _distinct_objects(annotator: Annotator) -> list[str]:
    random = np.random.default_rng(0)
    return [json.dumps(annotator(random)) for _ in range(_DISTINCT_OBJECTS)]


def _bytes_per_object(annotator: Annotator) -> float:
    texts = [_annotation(100_000, 10_000, body) for body in _distinct_objects(annotator)]
    return sum(map(len, texts)) / len(texts)


def _box(random: np.random.Generator) -> dict[str, Any]:
    x, y, width, height = random.uniform(8, _SIDE / 2, 4).round(2).tolist()
    return {
        "category_id": 2 * int(random.integers(_CLASSES)),
        "bbox": [x, y, width, height],
        "area": round(width * height, 2),
        "iscrowd": 0,
    }


def _polygon(random: np.random.Generator) -> dict[str, Any]:
    """Returns a box with an ellipse in it, of about as many corners as COCO's polygons have."""
    annotation = _box(random)
    corner, size = np.reshape(annotation["bbox"], (2, 2))
    angles = np.linspace(0, 2 * np.pi, random.integers(8, 48), endpoint=False)
    points = corner + size * (1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2
    return annotation | {"segmentation": [points.round(2).ravel().tolist()]}
