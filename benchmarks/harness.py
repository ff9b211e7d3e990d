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
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import psutil

RUNS = 3  # A figure is the median of this many.
_MEMORY_SAMPLE_SECONDS = 0.05


class Work(NamedTuple):
    """What a job did.

    Attributes:
        items: The rows, images or pairs that it handled.
        seconds: The time to count, if the comparison leaves out some set-up. By default, all of it.
    """

    items: int
    seconds: float | None = None


# A job takes an input, and an empty folder for its output.
Job = Callable[[Path, Path], Work]


@dataclasses.dataclass(frozen=True)
class Contender:
    """One row of a table.

    Attributes:
        name: The row's label.
        job: What is timed.
        source: The input of the timed runs.
        small_source: The input of the first run, which pays for imports and is shown apart.
        warm_up: For shardsmith, the input of an untimed run that compiles the kernels. It must be
            about as large as `source`, because a small input takes other paths.
    """

    name: str
    job: Job
    source: Path
    small_source: Path
    warm_up: Path | None = None


class _Run(NamedTuple):
    items: int
    rate: float
    seconds: float  # Includes any set-up that the rate leaves out.
    peak_bytes: int


@dataclasses.dataclass
class _Result:
    first_run: _Run
    runs: list[_Run] = dataclasses.field(default_factory=list)

    @property
    def rate(self) -> float:
        return statistics.median(run.rate for run in self.runs)


def compare(title: str, unit: str, *contenders: Contender) -> None:
    """Prints each contender's median rate, and its ratio to the first one's."""
    results = _take_turns(contenders)
    print(f"\n### {title}\n")
    print(f"| | {unit} | {unit}/s | Range | Ratio | First run | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for contender, result in zip(contenders, results, strict=True):
        rates = [run.rate for run in result.runs]
        print_row(
            contender.name,
            f"{result.runs[0].items:,}",
            f"{result.rate:,.0f}",
            f"{(max(rates) - min(rates)) / result.rate:.0%}",
            f"{result.rate / results[0].rate:.2f}",
            f"{result.first_run.seconds:.1f} s",
            megabytes(max(run.peak_bytes for run in result.runs)),
        )


def fill_page_cache(folder: Path) -> None:
    """Reads every file in a folder, so that a kept dataset is as quick to read as a new one."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as stream:
            while stream.read(1 << 20):
                pass


def print_row(*cells: str) -> None:
    """Prints one row of a Markdown table."""
    print(f"| {' | '.join(cells)} |", flush=True)


def megabytes(size: int) -> str:
    """Returns a number of bytes as the tables show it."""
    return f"{size / 1e6:,.0f} MB"


def _take_turns(contenders: Sequence[Contender]) -> list[_Result]:
    """Runs the contenders in turn, which spreads a shared machine's drift over all of them."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(_new_process()) for _ in contenders]
        results = [
            _Result(_start(contender, process))
            for contender, process in zip(contenders, processes, strict=True)
        ]
        for _ in range(RUNS):
            for contender, process, result in zip(contenders, processes, results, strict=True):
                result.runs.append(process.submit(_run, contender.job, contender.source).result())
    return results


def _start(contender: Contender, process: concurrent.futures.Executor) -> _Run:
    """Gets a contender's process ready to be timed, and returns its first run."""
    first_run = process.submit(_run, contender.job, contender.small_source).result()
    if contender.warm_up is not None:
        process.submit(_always_compile_kernels).result()
        process.submit(_run, contender.job, contender.warm_up).result()
    return first_run


@contextlib.contextmanager
def _new_process() -> Iterator[concurrent.futures.Executor]:
    """Yields a fresh interpreter, with an empty Numba cache as after installing."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        concurrent.futures.ProcessPoolExecutor(1, context, _prepare_process, (cache,)) as process,
    ):
        yield process


def _prepare_process(numba_cache: str) -> None:
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    os.environ["NUMBA_CACHE_DIR"] = numba_cache
    sink = os.open(os.devnull, os.O_WRONLY)  # Peers' banners would break up the tables.
    os.dup2(sink, 1)
    os.dup2(sink, 2)


def _always_compile_kernels() -> None:
    """Keeps a little-used kernel from reaching its limit, and compiling, in a timed run."""
    from shardsmith.core.tuning import tuning

    tuning.uncompiled_steps = 0


def _run(job: Job, source: Path) -> _Run:
    """Runs a job once, and measures its time and memory."""
    os.sync()  # Nobody pays for writing back what an earlier run left in the page cache.
    with tempfile.TemporaryDirectory(dir=source.parent) as output, PeakMemory() as memory:
        started = time.perf_counter()
        work = job(source, Path(output))
        seconds = time.perf_counter() - started
    counted_seconds = seconds if work.seconds is None else work.seconds
    return _Run(work.items, work.items / counted_seconds, seconds, memory.peak_bytes)


class PeakMemory:
    """Samples the resident memory of a process and its children. By default, it is this one.

    Attributes:
        peak_bytes: The most that was resident.
        peak_unmapped_bytes: The same without mapped files, whose pages the system can take back.
    """

    def __init__(self, pid: int | None = None) -> None:
        self.peak_bytes = 0
        self.peak_unmapped_bytes = 0
        self._process = psutil.Process(pid)
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def __enter__(self) -> Self:
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        while not self._done.wait(_MEMORY_SAMPLE_SECONDS):
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [self._process, *self._process.children(recursive=True)]
                usages = [process.memory_info() for process in family]
                resident_bytes = sum(usage.rss for usage in usages)
                mapped_bytes = sum(getattr(usage, "shared", 0) for usage in usages)  # Linux has it.
                self.peak_bytes = max(self.peak_bytes, resident_bytes)
                self.peak_unmapped_bytes = max(
                    self.peak_unmapped_bytes, resident_bytes - mapped_bytes
                )
