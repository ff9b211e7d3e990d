"""Times contenders, each in a process of its own, and prints them side by side."""

import concurrent.futures
import contextlib
import dataclasses
import multiprocessing
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

# Takes an input and an empty folder. Returns how many items it handled, and optionally the
# seconds to count, where it has set-up that the comparison leaves out.
Job = Callable[[Path, Path], int | tuple[int, float]]


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    job: Job
    source: Path
    warm_up: Path  # A small input. Its run in a new process includes imports and compilation.
    repeats: int = 5


@dataclasses.dataclass(frozen=True)
class _Run:
    items: int
    rate: float
    seconds: float  # With any set-up that the rate leaves out.
    peak_bytes: int


def compare(title: str, unit: str, *contenders: Contender) -> None:
    """Prints each contender's median rate, and its ratio to the first one's."""
    results = _take_turns(contenders)
    baseline = statistics.median(run.rate for run in results[0][1:])
    print(f"\n### {title}\n")
    print(f"| | {unit} | {unit}/s | Range | Ratio | First run | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for contender, (first, *runs) in zip(contenders, results, strict=True):
        rates = [run.rate for run in runs]
        rate, peak = statistics.median(rates), max(run.peak_bytes for run in runs)
        print(
            f"| {contender.name} | {runs[0].items:,} | {rate:,.0f} "
            f"| {(max(rates) - min(rates)) / rate:.0%} | {rate / baseline:.2f} "
            f"| {first.seconds:.1f} s | {peak / 1e6:,.0f} MB |",
            flush=True,
        )


def _take_turns(contenders: Sequence[Contender]) -> list[list[_Run]]:
    """Each one's runs, the warm-up first. Turns spread a shared machine's drift over all."""
    context = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        entrants: list[tuple[Contender, concurrent.futures.Executor, list[_Run]]] = []
        for contender in contenders:
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            pool = concurrent.futures.ProcessPoolExecutor(1, context, _prepare, (cache,))
            entrants.append((contender, stack.enter_context(pool), []))
        for turn in range(1 + max(each.repeats for each in contenders)):
            for contender, process, runs in entrants:
                if turn <= contender.repeats:
                    source = contender.source if turn else contender.warm_up
                    runs.append(process.submit(_run, contender.job, source).result())
    return [runs for _, _, runs in entrants]


def _prepare(cache: str) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["NUMBA_CACHE_DIR"] = cache  # An empty one, so that the first run compiles.
    sink = os.open(os.devnull, os.O_WRONLY)  # Peers' banners would break up the tables.
    os.dup2(sink, 1)
    os.dup2(sink, 2)


def _run(job: Job, source: Path) -> _Run:
    os.sync()  # Nobody pays for writing back what an earlier run left in the page cache.
    with tempfile.TemporaryDirectory(dir=source.parent) as out, PeakMemory() as memory:
        started = time.perf_counter()
        outcome = job(source, Path(out))
        seconds = time.perf_counter() - started
    items, counted = outcome if isinstance(outcome, tuple) else (outcome, seconds)
    return _Run(items, items / counted, seconds, memory.peak)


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
