"""Measures how the search for near copies grows with the number of images."""

import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_FILES, Inputs, write_once

_SIDE = 160
_LEAST_RECALL = 0.95


def compare_sizes(inputs: Inputs) -> None:
    """Searches 10,000 JPEG files and ten times as many, with and without the time to read them."""

    def images(count: int) -> Path:
        folder = inputs.kept_folder or inputs.folder
        return write_once(folder / f"copies_{count}", write_copies, count)

    counts = [inputs.scaled(count, SMALL_FILES) for count in (10_000, 100_000)]
    for title, job in {"reading and searching": _read_and_search, "searching": _search}.items():
        contenders = [
            Contender(f"{count:,} images", job, images(count), images(SMALL_FILES))
            for count in counts
        ]
        compare(f"Near duplicates: {title}", "Images", *contenders)


def _read_and_search(source: Path, output: Path) -> Work:
    return Work(_search(source, output).items)


def _search(source: Path, _: Path) -> Work:
    from shardsmith.sources.media.near_copies.search import group_copies
    from shardsmith.sources.media.near_copies.signatures import file_signature

    files = sorted(source.iterdir())
    signatures = np.array([file_signature(file.read_bytes()) for file in files])
    started = time.perf_counter()
    firsts = group_copies(signatures)
    seconds = time.perf_counter() - started

    scenes = np.array([int(file.stem.partition("_")[2]) for file in files])
    is_copy = scenes != np.arange(len(files))
    assert np.mean(firsts[is_copy] == scenes[is_copy]) >= _LEAST_RECALL, "Copies were missed."
    assert (scenes[firsts] == scenes).all(), "Different images were grouped."
    return Work(len(files), seconds)


def write_copies(folder: Path, count: int) -> None:
    """Writes images of which a tenth copy the one before, a tenth the first, and 2% are flat."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        scene = {1: number - 1, 2: 0}.get(number % 10, number)
        cells = np.random.default_rng(scene).integers(0, 256, (6, 6, 3), np.uint8)
        if number % 50 == 3:
            cells[:] = cells[0, 0]
        side = _SIDE if scene == number else int(random.integers(_SIDE // 2, _SIDE))
        image = Image.fromarray(cells).resize((side, side), Image.Resampling.BICUBIC)
        image.save(folder / f"{number:07}_{scene}.jpg", quality=int(random.integers(40, 90)))
