"""Builds all five jobs from made-up files, loads each with TFDS, and writes a report.

python examples/demo.py [FOLDER]
"""

import sys
from pathlib import Path

import sample_data
import tensorflow_datasets as tfds

from shardsmith.cli.main import main

root = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")


def shardsmith(*arguments):
    arguments = [*map(str, arguments), "--data-dir", str(root / "datasets")]
    print("\n$ shardsmith", *arguments, flush=True)
    if main(arguments):
        sys.exit(1)


def brief(value):
    if hasattr(value, "to_list"):  # It is ragged.
        return " ".join(str(row.numpy()) for row in value)
    return f"{value.dtype.name}{value.shape.as_list()}" if value.shape.rank > 1 else value.numpy()


for name, folder in sample_data.write_all(root / "files").items():
    shardsmith("build", folder)
    print("\nTwo examples, from tfds.load")
    for example in tfds.load(name, split="train[:2]", data_dir=root / "datasets"):
        print(*(f"  {key}={brief(value)!s}" for key, value in example.items()))

shardsmith("show", "grid_pairs", "--html", root / "report.html")
