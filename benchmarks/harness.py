"""Times contenders, each in a fresh process, and prints them side by side."""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

# Takes an input and an empty folder. Returns how many items it handled, and optionally the
# seconds to count, where it has set-up that the comparison leaves out.
Job = Callable[[Path, Path], int | tuple[int, float]]


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    items: int
    rate: float  # The median of the repeats.
    first_run: float  # Seconds for a small input in a new process: imports and compilation.
    peak_bytes: int


def measure(name: str, job: Job, source: Path, warm_up: Path, repeats: int = 3) -> Result:
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_measure, name, job, source, warm_up, repeats).result()


def report(title: str, unit: str, baseline: Result, *others: Result) -> None:
    print(f"\n### {title}\n")
    print(f"| | {unit} | {unit}/s | Ratio | First run | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for result in (baseline, *others):
        print(
            f"| {result.name} | {result.items:,} | {result.rate:,.0f} "
            f"| {result.rate / baseline.rate:.2f} | {result.first_run:.1f} s "
            f"| {result.peak_bytes / 1e6:,.0f} MB |",
            flush=True,
        )


def _measure(name: str, job: Job, source: Path, warm_up: Path, repeats: int) -> Result:
    _silence()
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache  # So that the first run includes compiling.
        _, first_run, _ = _run(job, warm_up, source.parent)
        with PeakMemory() as memory:
            runs = [_run(job, source, source.parent) for _ in range(repeats)]
    rate = statistics.median(items / seconds for items, _, seconds in runs)
    return Result(name, runs[0][0], rate, first_run, memory.peak)


def _run(job: Job, source: Path, parent: Path) -> tuple[int, float, float]:
    """Items, seconds in all, and seconds that count."""
    out = Path(tempfile.mkdtemp(dir=parent))
    os.sync()  # Nobody pays for writing back what an earlier run left in the page cache.
    try:
        started = time.perf_counter()
        outcome = job(source, out)
        seconds = time.perf_counter() - started
    finally:
        shutil.rmtree(out)
    items, counted = outcome if isinstance(outcome, tuple) else (outcome, seconds)
    return items, seconds, counted


def _silence() -> None:
    """Peers print progress bars and banners, which would break up the tables."""
    sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 1)
    os.dup2(sink, 2)


class PeakMemory(threading.Thread):
    """Samples the resident memory of a process and its children. By default, of this one."""

    def __init__(self, pid: int | None = None) -> None:
        super().__init__()
        self._pid = pid

    def __enter__(self) -> "PeakMemory":
        self.peak, self._done = 0, threading.Event()
        self.start()
        return self

    def run(self) -> None:
        own = psutil.Process(self._pid)
        while not self._done.wait(0.05):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [own, *own.children(recursive=True)]
                self.peak = max(self.peak, sum(each.memory_info().rss for each in family))

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self.join()
