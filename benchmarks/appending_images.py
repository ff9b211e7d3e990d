"""Measures an append of images against a full build."""

import os
import time
from pathlib import Path

from benchmarks.building import build_with_shardsmith
from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_FILES, Inputs

_TABLE = "metadata.csv"


def one_percent(inputs: Inputs) -> None:
    """Compares two ways to the same examples, so the ratio is how many times quicker one is."""
    whole, small = inputs.images(30_000), inputs.images(SMALL_FILES)
    compare(
        "Append: 1% more JPEG files, and their rows in a CSV",
        "Images",
        Contender("Full build", build_with_shardsmith, whole, small, warm_up=whole),
        Contender("Append", append_last_percent, whole, small, warm_up=whole),
    )


def append_last_percent(source: Path, output: Path) -> Work:
    """Builds all but the last 1% of some images, and times only the append of those."""
    growing, data_dir = output / "source", output / "data"
    growing.mkdir()
    header, *rows = (source / _TABLE).read_text().splitlines(keepends=True)
    old_count = len(rows) * 99 // 100

    def add(new_rows: list[str]) -> None:
        for name in (row.partition(",")[0] for row in new_rows):
            (growing / name).hardlink_to(source / name)
        with (growing / _TABLE).open("a") as table:
            table.writelines(new_rows)

    (growing / _TABLE).write_text(header)
    add(rows[:old_count])
    build_with_shardsmith(growing, data_dir)
    add(rows[old_count:])
    os.sync()
    started = time.perf_counter()
    work = build_with_shardsmith(growing, data_dir, append=True)
    return Work(work.items, time.perf_counter() - started)
