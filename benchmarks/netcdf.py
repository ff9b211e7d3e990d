"""Measures the memory and the time that a NetCDF file of 4 GB takes, however it is laid out."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.building import build_with_shardsmith
from benchmarks.harness import PeakMemory, megabytes, print_row
from benchmarks.inputs import Inputs
from benchmarks.media_shapes import in_new_process

_SIDE = 256
_STRIPE = 16  # The rows of the maps that are written at a time, and the side of a long chunk.
_VARIABLES = ("u", "v")


def large_files(inputs: Inputs) -> None:
    """Prints the peak memory of builds that stack two variables as channels."""
    steps = inputs.scaled(7_700, 8)
    size = megabytes(steps * _SIDE**2 * 4 * len(_VARIABLES))
    print(f"\n### {steps:,} steps of two {_SIDE}x{_SIDE} maps in NetCDF, {size}\n")
    print("| | Seconds | Peak memory |")
    print("| --- | ---: | ---: |")
    layouts = {
        "Classic": None,
        "NetCDF-4, compressed by step": (1, _SIDE, _SIDE),
        "NetCDF-4, compressed by place": (steps, _STRIPE, _STRIPE),
    }
    for name, chunks in layouts.items():
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            path = Path(folder, "wind.nc")
            _write(path, steps, chunks)
            seconds, peak_bytes = in_new_process(partial(_build, path))
        print_row(name, f"{seconds:.1f}", megabytes(peak_bytes))


def _write(path: Path, steps: int, chunks: tuple[int, int, int] | None) -> None:
    import netCDF4

    shape = {"time": steps, "lat": _SIDE, "lon": _SIDE}
    storage = {"zlib": True, "complevel": 1, "chunksizes": chunks} if chunks else {}
    random = np.random.default_rng(0)
    with netCDF4.Dataset(path, "w", format="NETCDF4" if chunks else "NETCDF3_64BIT_DATA") as file:
        file.set_fill_off()
        for axis, size in shape.items():
            file.createDimension(axis, size)
        clock = file.createVariable("time", "i4", ["time"])
        clock[:], clock.units = np.arange(steps), "hours since 2020-01-01"
        for name in _VARIABLES:
            variable = file.createVariable(name, "f4", list(shape), fill_value=-999, **storage)
            if chunks and chunks[0] > 1:
                for top in range(0, _SIDE, _STRIPE):
                    variable[:, top : top + _STRIPE] = random.random((steps, _STRIPE, _SIDE), "f4")
            else:
                for step in range(steps):
                    variable[step] = random.random((_SIDE, _SIDE), "f4")


def _build(path: Path) -> tuple[float, int]:
    start = time.perf_counter()
    with PeakMemory() as memory:
        build_with_shardsmith(path, path.parent / "built", variables={"wind": _VARIABLES})
    return time.perf_counter() - start, memory.peak_bytes
