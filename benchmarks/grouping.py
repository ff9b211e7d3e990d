"""Measures the rate and the memory of making groups and windows of a large table."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_ROWS, Inputs, write_once

_ROWS_PER_SENSOR = 200
_ROWS_AT_A_TIME = 1_000_000


def readings_at_scale(inputs: Inputs) -> None:
    """Groups readings whose sensors are mixed all through the file, and cuts them as one series."""

    def readings(rows: int) -> Path:
        folder = inputs.kept_folder or inputs.folder
        return write_once(folder / f"readings_{rows}.csv", write_readings, rows)

    rows = inputs.scaled(60_000_000, SMALL_ROWS)
    large, small = readings(rows), readings(SMALL_ROWS)
    medium = readings(inputs.scaled(3_000_000, SMALL_ROWS))
    cases: dict[str, dict[str, Any]] = {
        "A group for each sensor": {"group_by": "sensor", "order_by": "time"},
        "One series, in windows of 100": {"order_by": "time", "window": 100},
    }
    contenders = [
        Contender(name, partial(_build, options), large, small, warm_up=medium)
        for name, options in cases.items()
    ]
    compare("Build: groups and windows at scale", "Rows", *contenders)


def _build(options: dict[str, Any], source: Path, data_dir: Path) -> Work:
    import shardsmith

    shardsmith.build(source, name="bench", data_dir=data_dir, **options)
    return Work(int(source.stem.removeprefix("readings_")))


def write_readings(path: Path, rows: int) -> None:
    """Writes a reading for each second, each from a random sensor."""
    random = np.random.default_rng(0)
    sensors = pa.array([f"sensor_{number}" for number in range(rows // _ROWS_PER_SENSOR + 1)])
    with path.open("wb") as file:
        for start in range(0, rows, _ROWS_AT_A_TIME):
            count = min(_ROWS_AT_A_TIME, rows - start)
            columns = {
                "sensor": sensors.take(random.integers(0, len(sensors), count)),
                "time": 1_700_000_000 + np.arange(start, start + count),
                "value": random.integers(0, 10_000, count) / 100,
            }
            layout = pyarrow.csv.WriteOptions(include_header=start == 0, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, layout)
