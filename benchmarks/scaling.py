"""Measures builds on Beam, with one worker process for each core of this machine."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import stock
from benchmarks.building import build_with_shardsmith
from benchmarks.harness import Contender, PeakMemory, compare, megabytes, print_row
from benchmarks.inputs import SMALL_ROWS, Inputs

_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
_CLUSTER_START_SECONDS = 60


class Cluster(NamedTuple):
    """A running Dask cluster."""

    address: str
    worker_pids: list[int]


@contextlib.contextmanager
def cluster(folder: Path, workers: int | None = None) -> Iterator[Cluster]:
    """Runs a Dask cluster on loopback. Each worker, by default one a core, has its own folder."""
    import distributed

    workers = workers or psutil.cpu_count()
    scheduler_file = folder.absolute() / "scheduler.json"
    scheduler_file.unlink(missing_ok=True)
    flags = ["--scheduler-file", str(scheduler_file), "--host", "127.0.0.1"]
    flags += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker_flags = [*flags, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(_run_dask(folder, "scheduler", *flags, "--port", "0"))
        pids = []
        for number in range(workers):
            own_folder = folder / f"worker-{number}"
            own_folder.mkdir(exist_ok=True)
            pids.append(stack.enter_context(_run_dask(own_folder, "worker", *worker_flags)))
        with distributed.Client(
            scheduler_file=str(scheduler_file), timeout=_CLUSTER_START_SECONDS
        ) as client:
            client.wait_for_workers(workers, timeout=_CLUSTER_START_SECONDS)
        yield Cluster(json.loads(scheduler_file.read_text())["address"], pids)


@contextlib.contextmanager
def _run_dask(folder: Path, *arguments: str) -> Iterator[int]:
    """Runs the `dask` command in a folder until the block ends, and yields its process id."""
    command = [Path(sys.executable).with_name("dask"), *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def text(inputs: Inputs) -> None:
    """Compares builds of a text CSV on Dask, and on Beam's own runner."""
    with cluster(inputs.folder) as dask:
        dask_flags = [
            f"--runner={_DASK_RUNNER}",
            f"--dask_client_address={dask.address}",
            "--dask_partition_size=1",
        ]
        _compare_on_runner(inputs, "Dask", dask_flags, stock_rows=10_000)
    process_flags = [
        "--runner=FnApiRunner",
        f"--direct_num_workers={psutil.cpu_count()}",
        "--direct_running_mode=multi_processing",
    ]
    _compare_on_runner(inputs, "FnApiRunner in processes", process_flags, stock_rows=100_000)


def _compare_on_runner(inputs: Inputs, runner: str, flags: list[str], stock_rows: int) -> None:
    whole = inputs.text(6_000_000)
    small = inputs.text(SMALL_ROWS)
    stock_job = partial(stock.text_on_beam, flags=flags)
    shardsmith_job = partial(build_with_shardsmith, beam_options=flags)
    compare(
        f"Build on Beam: text CSV, {runner}",
        "Rows",
        Contender("Stock TFDS Beam builder", stock_job, inputs.text(stock_rows), small),
        Contender("shardsmith", shardsmith_job, whole, small, warm_up=whole),
    )


def worker_memory(inputs: Inputs) -> None:
    """Prints the most memory that a Dask worker takes, for two sizes of a text CSV."""
    print("\n### Build on Beam: a Dask worker's memory\n")
    print("| Rows | Peak memory |")
    print("| ---: | ---: |")
    for rows in (2_000_000, 20_000_000):
        source = inputs.text(rows)
        with cluster(inputs.folder) as dask, contextlib.ExitStack() as stack:
            meters = [stack.enter_context(PeakMemory(pid)) for pid in dask.worker_pids]
            data_dir = inputs.folder / f"data_{rows}"
            work = build_with_shardsmith(source, data_dir, beam_options=f"dask={dask.address}")
        print_row(f"{work.items:,}", megabytes(max(meter.peak_bytes for meter in meters)))
