"""Measures what tables of odd shapes cost, beside plain tables that hold as much."""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import RUNS, megabytes, print_row
from benchmarks.inputs import Inputs

_SCRATCH_SAMPLE_SECONDS = 0.1
_ROWS_PER_FILE = 20


class _Case(NamedTuple):
    """A source, and how to build it. If it has a `target`, it is compared with the case before."""

    name: str
    source: Path
    options: dict[str, Any] = {}
    target: int | None = None


class _Cost(NamedTuple):
    process_seconds: float
    build_seconds: float
    peak_bytes: int
    is_refused: bool
    scratch_bytes: int


def compare_shapes(inputs: Inputs) -> None:
    """Prints the CPU time, memory and scratch of each shape, built in a new process."""
    print("\n### Build: tables of odd shapes\n")
    print("| | CPU | Ratio | Target | CPU without imports | Ratio | Peak memory | Peak scratch |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    for cases in _write_cases(inputs):
        # Only the first run of a case compiles kernels, so the medians leave that out.
        runs = [[_measure(case) for case in cases] for _ in range(RUNS)]
        costs = [_medians(each) for each in zip(*runs, strict=True)]
        for case, cost in zip(cases, costs, strict=True):
            _print_case(case, cost, plain=costs[0])


def _medians(runs: tuple[_Cost, ...]) -> _Cost:
    return _Cost._make(map(statistics.median_low, zip(*runs, strict=True)))


def _print_case(case: _Case, cost: _Cost, plain: _Cost) -> None:
    print_row(
        case.name + (", refused" if cost.is_refused else ""),
        f"{cost.process_seconds:.1f} s",
        f"{cost.process_seconds / plain.process_seconds:.1f}" if case.target else "",
        f"at most {case.target}" if case.target else "",
        f"{cost.build_seconds:.1f} s",
        f"{cost.build_seconds / plain.build_seconds:.1f}" if case.target else "",
        megabytes(cost.peak_bytes),
        megabytes(cost.scratch_bytes),
    )


def _measure(case: _Case) -> _Cost:
    """Builds a case in a new process, and watches its scratch from this one."""
    scratch_sizes = [0]
    done = threading.Event()
    with tempfile.TemporaryDirectory(dir=case.source.parent) as data_dir:

        def watch() -> None:
            while not done.wait(_SCRATCH_SAMPLE_SECONDS):
                scratch_sizes.append(_scratch_bytes(data_dir))

        watcher = threading.Thread(target=watch)
        watcher.start()
        arguments = [str(case.source), data_dir, json.dumps(case.options)]
        try:
            output = subprocess.check_output([sys.executable, "-m", __name__, *arguments])
        finally:
            done.set()
            watcher.join()
    return _Cost._make([*json.loads(output), max(scratch_sizes)])


def _scratch_bytes(data_dir: str) -> int:
    """Adds up the files in the build's hidden folder, without the dataset's own draft."""
    total = 0
    for folder, _, names in os.walk(data_dir):
        if "/." in folder.removeprefix(data_dir) and not folder.endswith("/draft"):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    total += Path(folder, name).stat().st_size
    return total


def _build(source: str, data_dir: str, options: str) -> None:
    """Builds a source in this process, and prints all of its `_Cost` but the scratch."""
    import shardsmith
    import shardsmith.builders.pipeline

    import_seconds = _cpu_seconds()
    is_refused = False
    try:
        shardsmith.build(source, name="bench", data_dir=data_dir, **json.loads(options))
    except shardsmith.DataError:
        is_refused = True
    status = Path("/proc/self/status").read_text()  # `ru_maxrss` would include the parent's peak.
    peak_bytes = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    print(json.dumps([_cpu_seconds(), _cpu_seconds() - import_seconds, peak_bytes, is_refused]))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def _write_cases(inputs: Inputs) -> list[list[_Case]]:
    """Writes the sources. The cases of one list take turns, and the first is the plain one."""

    def written(name: str, write: Callable[[Path], None]) -> Path:
        write(inputs.folder / name)
        return inputs.folder / name

    columns = files = inputs.scaled(10_000, 100)
    classes = inputs.scaled(1_000_000, 1_000)
    categories = inputs.scaled(200_000, 1_000)
    narrow = written("narrow.csv", partial(_write_numbers, rows=2 * columns, columns=100))
    wide = written("wide.csv", partial(_write_numbers, rows=200, columns=columns))
    one_file = written("one", partial(_write_lines, files=1, rows=files * _ROWS_PER_FILE))
    many_files = written("many", partial(_write_lines, files=files, rows=_ROWS_PER_FILE))
    names = written("names.csv", partial(_write_names, count=classes))
    categorical = written("categorical.parquet", partial(_write_categorical, count=categories))
    uneven = written("uneven.parquet", partial(_write_uneven, rows=inputs.scaled(5_000, 10)))
    sparse = written("sparse.jsonl", _write_sparse)
    return [
        [
            _Case(f"{200 * columns:,} CSV cells in 100 columns", narrow),
            _Case(f"As many in {columns:,} columns", wide, target=3),
        ],
        [
            _Case(f"{files * _ROWS_PER_FILE:,} JSONL rows in one file", one_file),
            _Case(f"As many in {files:,} files", many_files, target=3),
        ],
        [
            _Case(f"{classes:,} different names as text", names, {"features": {"name": "text"}}),
            _Case("As many classes of a label", names, {"features": {"name": "label"}}, target=5),
        ],
        [_Case(f"Parquet with a categorical of {categories:,} values", categorical)],
        [_Case(f"{megabytes(uneven.stat().st_size)} of Parquet that begins short", uneven)],
        [_Case("20,000 JSONL rows with 5 of 5,000 keys each", sparse)],
    ]


def _write_numbers(path: Path, rows: int, columns: int) -> None:
    """Writes columns of integers and of decimals in turn."""
    numbers = np.random.default_rng(0).random((rows, columns)) * 1000
    header = ",".join(f"c{number}" for number in range(columns))
    np.savetxt(path, numbers, (["%d", "%.2f"] * columns)[:columns], ",", header=header, comments="")


def _write_lines(folder: Path, files: int, rows: int) -> None:
    folder.mkdir()
    for file in range(files):
        numbers = range(file * rows, (file + 1) * rows)
        objects = ({"n": n, "text": f"row number {n}", "score": n % 8 / 8} for n in numbers)
        lines = "".join(json.dumps(each) + "\n" for each in objects)
        (folder / f"part-{file:05}.jsonl").write_text(lines)


def _write_names(path: Path, count: int) -> None:
    numbers = np.random.default_rng(0).permutation(count).tolist()
    path.write_text("name\n" + "".join(f"product_{number}\n" for number in numbers))


def _write_categorical(path: Path, count: int) -> None:
    codes = np.random.default_rng(0).integers(0, count, 2 * count)
    values = pd.Categorical.from_codes(codes, [f"product_{number}" for number in range(count)])
    pd.DataFrame({"product": values}).to_parquet(path)


def _write_uneven(path: Path, rows: int) -> None:
    """Writes 64 short rows and then rows of 100 KB, in one row group."""
    random = np.random.default_rng(0)
    values = [b"short"] * 64 + [random.bytes(100_000) for _ in range(rows)]
    pq.write_table(pa.table({"content": values}), path, write_batch_size=64)


def _write_sparse(path: Path) -> None:
    keys = np.random.default_rng(0).integers(0, 5_000, (20_000, 5)).tolist()
    path.write_text("".join(json.dumps({f"key_{n}": 1 for n in row}) + "\n" for row in keys))


if __name__ == "__main__":
    _build(*sys.argv[1:])
