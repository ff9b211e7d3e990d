"""Runs the benchmarks, and prints their tables as Markdown: python -m benchmarks [WORKLOAD ...]"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import (
    appending_images,
    appending_text,
    augmenting,
    augmenting_boxes,
    batching,
    building,
    coco,
    duplicate_warning,
    first_build,
    grouping,
    loading,
    media_shapes,
    near_duplicates,
    netcdf,
    python_sources,
    resuming,
    scaling,
    table_shapes,
)
from benchmarks.inputs import Inputs

WORKLOADS = {
    "first-build": first_build.compare_caches,
    "build-text": building.text,
    "build-ragged": building.ragged,
    "build-builder": building.fast_builder,
    "build-60m": building.text_at_scale,
    "build-generator": python_sources.generator,
    "build-arrow": python_sources.arrow,
    "append-text": appending_text.text,
    "group-60m": grouping.readings_at_scale,
    "table-shapes": table_shapes.compare_shapes,
    "build-jpeg": partial(building.images, suffix=".jpg", count=20_000),
    "build-bmp": partial(building.images, suffix=".bmp", count=5_000),
    "build-30k-images": building.images_at_scale,
    "append-images": appending_images.one_percent,
    "build-coco": coco.beside_a_table,
    "coco-memory": coco.large_files,
    "build-wav": building.wav_files,
    "build-grids": building.grids,
    "media-shapes": media_shapes.peak_memory,
    "netcdf-memory": netcdf.large_files,
    "duplicate-warning": duplicate_warning.compare_costs,
    "near-duplicates": near_duplicates.compare_sizes,
    "load-text": loading.text,
    "load-ragged": loading.ragged,
    "load-images": loading.images,
    "batches-text": batching.text,
    "batches-ragged": batching.ragged,
    "batches-grids": batching.grids,
    "batches-jpeg": batching.images,
    "batches-60m": resuming.text_at_scale,
    "augment-images": augmenting.images,
    "augment-grids": augmenting.grids,
    "augment-boxes": augmenting_boxes.compare_loaders,
    "beam-text": scaling.text,
    "beam-memory": scaling.worker_memory,
}


def main() -> None:
    """Runs the workloads that the command line names, each in a temporary folder."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: all)"
    )
    parser.add_argument(
        "--scale",
        type=float,
        default=1.0,
        help="multiplies the sizes of the inputs; 0 gives the smallest, to try the code",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FOLDER",
        help="keeps inputs, and the datasets that loaders read, in this folder for later runs",
    )
    arguments = parser.parse_args()
    kept_folder = arguments.keep and arguments.keep.absolute()
    for name in arguments.workloads:
        if name not in WORKLOADS:
            parser.error(f"there is no workload {name!r}")
    for name in arguments.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="shardsmith-bench-") as folder:
            WORKLOADS[name](Inputs(Path(folder), arguments.scale, kept_folder))


if __name__ == "__main__":
    main()
