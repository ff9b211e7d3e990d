"""python -m benchmarks [WORKLOAD ...]"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import augmenting, building, loading, scaling

WORKLOADS = {
    "build-text": building.text,
    "build-ragged": building.ragged,
    "build-60m": building.text_at_scale,
    "build-jpeg": partial(building.images, suffix=".jpg", count=20_000),
    "build-bmp": partial(building.images, suffix=".bmp", count=5_000),
    "build-30k-images": building.images_at_scale,
    "build-grids": building.grids,
    "load-text": loading.text,
    "load-ragged": loading.ragged,
    "load-images": loading.images,
    "augment-images": augmenting.images,
    "augment-grids": augmenting.grids,
    "beam-text": scaling.text,
    "beam-memory": scaling.worker_memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)} (default: all)")
    for name in parser.parse_args().workloads or WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="shardsmith-bench-") as folder:
            WORKLOADS[name](Path(folder))
