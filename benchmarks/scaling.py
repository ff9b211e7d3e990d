"""Builds on Beam, on a Dask cluster of one worker process for each core, on loopback."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks import building, inputs
from benchmarks.harness import Contender, PeakMemory, compare

_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"


@contextlib.contextmanager
def cluster(folder: Path, workers: int | None = None) -> Iterator[tuple[str, list[int]]]:
    """The scheduler's address, and the workers' process ids."""
    import distributed

    dask, file = Path(sys.executable).with_name("dask"), folder / "scheduler.json"
    file.unlink(missing_ok=True)
    shared = ["--scheduler-file", file, "--host", "127.0.0.1"]
    shared += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [dask, "worker", *shared, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
    commands = [
        [dask, "scheduler", *shared, "--port", "0"],
        *[worker] * (workers or psutil.cpu_count()),
    ]
    with contextlib.ExitStack() as stack:
        processes = []
        for command in commands:
            processes.append(
                stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            )
            stack.callback(processes[-1].kill)
        with distributed.Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(len(commands) - 1, timeout=60)
        yield json.loads(file.read_text())["address"], [each.pid for each in processes[1:]]


def stock(source: Path, out: Path, flags: list[str]) -> int:
    from benchmarks import stock

    return stock.text_on_beam(source, out, flags)


def text(folder: Path) -> None:
    sizes = {"whole": 6_000_000, "part": 100_000, "small": 5_000}
    whole, part, small = (inputs.text_csv(folder / f"{name}.csv", n) for name, n in sizes.items())

    def on_runner(title: str, *flags: str) -> None:
        compare(
            f"Build on Beam: text CSV, {title}",
            "Rows",
            Contender(
                "Stock TFDS Beam builder", partial(stock, flags=[*flags]), part, small, repeats=1
            ),
            Contender(
                "shardsmith", partial(building.ours, beam_options=[*flags]), whole, small, repeats=3
            ),
        )

    with cluster(folder) as (address, _):
        on_runner(
            "Dask",
            f"--runner={_DASK}",
            f"--dask_client_address={address}",
            "--dask_partition_size=1",
        )
    processes = [
        f"--direct_num_workers={psutil.cpu_count()}",
        "--direct_running_mode=multi_processing",
    ]
    on_runner("FnApiRunner in processes", "--runner=FnApiRunner", *processes)


def worker_memory(folder: Path) -> None:
    print("\n### Build on Beam: a Dask worker's memory\n\n| Rows | Peak memory |\n| ---: | ---: |")
    for rows in (2_000_000, 20_000_000):
        source = inputs.text_csv(folder / f"{rows}.csv", rows)
        with cluster(folder) as (address, workers), contextlib.ExitStack() as stack:
            meters = [stack.enter_context(PeakMemory(pid)) for pid in workers]
            building.ours(source, folder / str(rows), beam_options=f"dask={address}")
        print(f"| {rows:,} | {max(each.peak for each in meters) / 1e6:,.0f} MB |", flush=True)
