"""Measures an append of rows at the end of a file, beside a full build of that file."""

import logging
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.building import build_with_shardsmith
from benchmarks.harness import RUNS, print_row
from benchmarks.inputs import SMALL_ROWS, Inputs, write_text_csv

_ROWS = 6_000_000
_TARGET = 0.1


def text(inputs: Inputs) -> None:
    """Prints the time of a full build, and that of appending 1% more rows to its file."""
    # The empty rows are copies of each other, and their warnings would break up the table.
    logging.getLogger("shardsmith").setLevel(logging.ERROR)
    rows = inputs.scaled(_ROWS, SMALL_ROWS)
    added = inputs.folder / "added.csv"
    write_text_csv(added, rows // 100)
    _, _, new_rows = added.read_bytes().partition(b"\n")
    # The first round compiles the kernels.
    _, *rounds = (_build_and_append(inputs.text(_ROWS), new_rows) for _ in range(1 + RUNS))
    full, append = map(statistics.median, zip(*rounds, strict=True))

    print("\n### Append: 1% more rows at the end of a text CSV in two splits\n")
    print("| | Rows encoded | Time | Ratio | Target |")
    print("| --- | ---: | ---: | ---: | ---: |")
    print_row("Full build", f"{rows:,}", f"{full:.2f} s", "1.00", "")
    ratio, target = f"{append / full:.3f}", f"at most {_TARGET}"
    print_row("Append", f"{rows // 100:,}", f"{append:.2f} s", ratio, target)


def _build_and_append(original: Path, new_rows: bytes) -> tuple[float, float]:
    """Returns the seconds that a build of a copy takes, and then those of an append to it."""
    with tempfile.TemporaryDirectory(dir=original.parent) as folder:
        source, data_dir = Path(shutil.copy(original, folder)), Path(folder, "data")
        full = _time_build(source, data_dir, append=False)
        with source.open("ab") as stream:
            stream.write(new_rows)
        return full, _time_build(source, data_dir, append=True)


def _time_build(source: Path, data_dir: Path, append: bool) -> float:
    os.sync()  # Neither build pays for writing back what came before it.
    started = time.perf_counter()
    build_with_shardsmith(source, data_dir, append=append, splits={"train": 0.8, "test": 0.2})
    return time.perf_counter() - started
