"""Measures how soon `shardsmith.batches` starts on a large dataset, and in how much memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.building import DATASET
from benchmarks.harness import megabytes, print_row
from benchmarks.inputs import SMALL_ROWS, Inputs
from benchmarks.loading import build_beside

_ROWS = 60_000_000
_BATCH_SIZE = 256


def text_at_scale(inputs: Inputs) -> None:
    """Prints the time to the first shuffled batch at several starts, each in a new process."""
    rows = inputs.scaled(_ROWS, SMALL_ROWS)
    data_dir = build_beside(inputs.text(_ROWS))
    some = rows // 20
    print(f"\n### Shuffled batches: starting anywhere in {rows:,} rows of text\n")
    print("| | Start | First batch | Of which imports | Rows read | Rows/s | Unmapped memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as numba_cache:

        def measure(name: str, start: int, count: int) -> None:
            print_row(
                name, f"{start:,}", *_read_in_new_process(data_dir, start, count, numba_cache)
            )

        measure("With an empty Numba cache", 0, some)  # This fills it for the others.
        measure("A whole epoch", 0, rows)
        measure("From the middle", rows // 2, some)
        measure("From the last row", rows - 1, some)
        measure("After 1,000 epochs", 1_000 * rows + rows // 3, some)
        if hasattr(os, "posix_fadvise"):
            _empty_page_cache(data_dir)
            measure("With an empty page cache", rows // 2, 100 * _BATCH_SIZE)


def _read_in_new_process(data_dir: Path, start: int, count: int, numba_cache: str) -> list[str]:
    """Reads `count` rows from `start` on, and returns the cells of the table."""
    arguments = map(str, (DATASET, data_dir, _BATCH_SIZE, start, count))
    command = [sys.executable, "-m", "benchmarks.resumed_job", *arguments]
    launched = time.time()
    output = subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": numba_cache})
    report = json.loads(output)
    return [
        f"{report['first_batch'] - launched:.2f} s",
        f"{report['imported'] - launched:.2f} s",
        f"{report['rows']:,}",
        f"{report['rows'] / (report['finished'] - report['imported']):,.0f}",
        megabytes(report["unmapped_bytes"]),
    ]


def _empty_page_cache(folder: Path) -> None:
    os.sync()  # Pages that are not yet written would stay.
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
