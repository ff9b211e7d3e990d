"""Measures the memory that inputs of odd shapes take: small files that decode large, and so on."""

import concurrent.futures
import io
import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.building import DATASET, build_with_shardsmith
from benchmarks.harness import PeakMemory, megabytes, print_row
from benchmarks.inputs import SMALL_ROWS, Inputs

_HOST_CORES = 64
_LONG_ROW_BYTES = 1 << 20


class _Case(NamedTuple):
    """One row of the table. `measure` takes what `write` returns, and is by default a build."""

    name: str
    write: Callable[[Path], Path]
    measure: Callable[[Path], int] | None = None


def peak_memory(inputs: Inputs) -> None:
    """Prints the most memory that each case takes, in a process of its own."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Banners would break up the table.
    print("\n### Memory for inputs of odd shapes\n")
    print("| | Peak memory |")
    print("| --- | ---: |")
    images = inputs.scaled(300, 2)
    side = inputs.scaled(5_000, 300)
    short_rows = inputs.scaled(1_000_000, SMALL_ROWS)
    long_rows = inputs.scaled(600, 2)
    cases = [
        _Case(f"{images} flat 16-bit PNGs of 1024x1024", partial(_write_pngs, count=images)),
        _Case("The same PNGs within Parquet", partial(_write_pngs_in_parquet, count=images)),
        *(
            _Case(
                f"Two pairs of {side:,}x{side:,} {dtype} `.npy` grids, tiled",
                partial(_write_grid_pairs, side=side, dtype=dtype),
                partial(_build, tile=256),
            )
            for dtype in ("float32", "float64")
        ),
        _Case(
            f"{short_rows:,} short rows, then {long_rows} of 1 MB, with `shuffle=False`",
            lambda folder: _write_text(folder / "rows.csv", short_rows, long_rows),
            partial(_build, shuffle=False),
        ),
        _Case(
            f"Text CSV, with a mock quota of 2 cores on a host of {_HOST_CORES}",
            lambda folder: Inputs(folder, inputs.scale).text(3_000_000),
            _build_in_container,
        ),
        _Case(
            "Shuffled `load` of 1 MB examples beside a split of short ones, less imports",
            partial(_build_splits, long_rows=inputs.scaled(1_000, 2), short_rows=short_rows),
            _load_shuffled,
        ),
    ]
    for case in cases:
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            source = case.write(Path(folder))
            peak_bytes = in_new_process(partial(case.measure or _build, source))
        print_row(case.name, megabytes(peak_bytes))


def in_new_process(call: Callable[[], Any]) -> Any:
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(call).result()


def _build(source: Path, **options: Any) -> int:
    """Returns the peak memory of a build."""
    with tempfile.TemporaryDirectory(dir=source.parent) as output, PeakMemory() as memory:
        build_with_shardsmith(source, Path(output), **options)
    return memory.peak_bytes


def _build_in_container(source: Path) -> int:
    """Returns the peak memory of a build that sees many cores, and a cgroup that allows two."""
    from shardsmith.core import resource_limits

    folder = source.parent
    (folder / "cgroup").write_text("0::/\n")
    (folder / "cpu.max").write_text("200000 100000\n")
    with (
        mock.patch.multiple(resource_limits, _MEMBERSHIPS=folder / "cgroup", _CGROUPS=folder),
        mock.patch.object(os, "sched_getaffinity", lambda _: range(_HOST_CORES), create=True),
    ):
        return _build(source)


def _load_shuffled(data_dir: Path) -> int:
    """Returns the peak memory of one shuffled epoch, beyond that of the imports."""
    from shardsmith import load

    imported_bytes = psutil.Process().memory_info().rss
    with PeakMemory() as memory:
        for _ in load(DATASET, data_dir=data_dir, batch_size=8, shuffle=True):
            pass
    return memory.peak_bytes - imported_bytes


def _flat_png() -> bytes:
    stream = io.BytesIO()
    Image.fromarray(np.full((1024, 1024), 1_000, np.uint16)).save(stream, "png")
    return stream.getvalue()


def _write_pngs(folder: Path, count: int) -> Path:
    content = _flat_png()
    for index in range(count):
        (folder / f"{index}.png").write_bytes(content)
    return folder


def _write_pngs_in_parquet(folder: Path, count: int) -> Path:
    """Writes the images as Hugging Face's `datasets` does."""
    path = folder / "images.parquet"
    table = pa.table({"image": [{"bytes": _flat_png(), "path": "flat.png"}] * count})
    description = {"info": {"features": {"image": {"_type": "Image"}}}}
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(description)}), path)
    return path


def _write_grid_pairs(folder: Path, side: int, dtype: str) -> Path:
    values = np.random.default_rng(0).random((side, side), np.float32).astype(dtype)
    for name in ("input_1", "input_2", "label_1", "label_2"):
        np.save(folder / f"{name}.npy", values)
    return folder


def _build_splits(folder: Path, long_rows: int, short_rows: int) -> Path:
    """Builds a split of long rows and one of short rows, and returns the data dir."""
    source = folder / "source"
    source.mkdir()
    _write_text(source / "train.csv", 0, long_rows)
    _write_text(source / "test.csv", short_rows, 0)
    in_new_process(partial(build_with_shardsmith, source, folder / "data"))
    return folder / "data"


def _write_text(path: Path, short_rows: int, long_rows: int) -> Path:
    with path.open("w") as stream:
        stream.write("text\n")
        stream.writelines(f"short row {index}\n" for index in range(short_rows))
        stream.writelines(f"row {index} {'x' * _LONG_ROW_BYTES}\n" for index in range(long_rows))
    return path
