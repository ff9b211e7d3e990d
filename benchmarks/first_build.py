"""Measures what an empty Numba cache adds to a small build, as in a new container or notebook."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import RUNS, print_row
from benchmarks.inputs import Inputs

_ROWS = 200
_TARGET_RATIO = 2


def compare_caches(inputs: Inputs) -> None:
    """Prints how long `shardsmith build` takes with an empty cache, and with a filled one."""
    sources = {
        "Text CSV": inputs.text(_ROWS),
        "Ragged JSONL": inputs.ragged(_ROWS),
        "224x224 JPEG files": inputs.images(_ROWS),
    }
    print(f"\n### First build: {_ROWS} rows in a new process\n")
    print("| | Empty cache | Filled cache | Ratio | Target | Kernels compiled |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, source in sources.items():
        _print_source(name, source)


def _print_source(name: str, source: Path) -> None:
    """Times builds with the two caches in turn, and prints their medians."""
    empty_times = []
    filled_times = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            empty_times.append(_time_build(source, cache))
            filled_times.append(_time_build(source, cache))  # The first build filled it.
            kernel_count = len(list(Path(cache).rglob("*.nbi")))  # Numba's index of a function.
    empty = statistics.median(empty_times)
    filled = statistics.median(filled_times)
    print_row(
        name,
        f"{empty:.1f} s",
        f"{filled:.1f} s",
        f"{empty / filled:.2f}",
        f"at most {_TARGET_RATIO}",
        str(kernel_count),
    )


def _time_build(source: Path, numba_cache: str) -> float:
    """Returns the seconds that a new process takes to build a source into an empty data dir."""
    with tempfile.TemporaryDirectory(dir=source.parent) as data_dir:
        command = [sys.executable, "-m", "shardsmith", "build", source, "--data-dir", data_dir]
        environment = os.environ | {"NUMBA_CACHE_DIR": numba_cache}
        started = time.perf_counter()
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
    if process.returncode != 0:
        raise RuntimeError(f"The build of {source} failed:\n{process.stderr}")
    return seconds
