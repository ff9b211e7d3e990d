"""Reads mutated text grids with the compiled scanner, and prints what came of them as JSON.

`test_raster_limits.py` runs it in a process of its own, with Numba's bounds checks on.
"""

import collections
import json
import random
import sys
from pathlib import Path

import numba
import numpy as np

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, UnreadableFile
from shardsmith.options import Options
from shardsmith.sources.media.grid_files.reading import read_grid

SEEDS = [
    b"1.5,-2,nan\n3,4.25,6\n",
    b",0,1,2\r\n0,1.5,,3\r\n1,4,5,6e-8\r\n",
    b'Title\ny/x;10;20;30\n"a;b";1,5;2,5;3\nc;4;5;6',
    b"  1   2\t3\r  4   5   -nan\r",
    b"ncols 3\nnrows 2\nxllcorner 0\nNODATA_value -9999\n1 2 -9999\n4 5 6\n",
    b"0|1|2|\n3|4|5|\n",
    b"7",
]
PIECES = [bytes([byte]) for byte in b'\0\t\n\r ",-.019;Nane|\xff']
PIECES += [
    b"nan",
    b"na",
    b"inf",
    b"1e999",
    b"9" * 30,
    b"\r\n",
    b'""',
    "é".encode(),
    b"\xef\xbb\xbf",
]
OPTIONS = [
    Options(),
    Options(),
    Options(grid_header=True),
    Options(grid_index=True),
    Options(grid_header=False, grid_index=False, nodata=1),
]


def mutated(rng):
    text = bytearray(rng.choice(SEEDS))
    for _ in range(rng.randint(1, 5)):
        start = rng.randint(0, len(text))
        stop = start + rng.choice([0, 0, 1, 1, 3, len(text)])
        repeated = text[start:stop] * 2
        text[start:stop] = rng.choice([b"", repeated, rng.choice(PIECES), rng.choice(PIECES) * 3])
    return bytes(text)


def main(folder, count):
    tuning.uncompiled_steps = 0
    path, outcomes, crashes = Path(folder, "a.csv"), collections.Counter(), {}
    for seed in range(int(count)):
        rng = random.Random(seed)
        text = mutated(rng)
        path.write_bytes(text)
        try:
            read_grid(str(path), np.dtype(rng.choice(["f4", "f8", "i4"])), rng.choice(OPTIONS))
            outcomes["read"] += 1
        except (UnreadableFile, DataError):
            outcomes["refused"] += 1
        except Exception as error:
            crashes.setdefault(repr(error)[:100], f"{seed=}: {text!r}")
    print(json.dumps({"crashes": crashes, "checks_bounds": numba.config.BOUNDSCHECK, **outcomes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
