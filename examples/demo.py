"""Builds a dataset of each kind from made-up files, loads it with TFDS, and writes a report.

python examples/demo.py [FOLDER]
"""

import sys
from pathlib import Path

import sample_data
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.cli.main import main as run_command

FLAGS = {"prose": ["--text-unit", "file"]}  # The other sources need none.


def run_shardsmith(*arguments):
    """Prints a `shardsmith` command and runs it. Exits if it fails."""
    arguments = [str(argument) for argument in arguments]
    print("\n$ shardsmith", *arguments, flush=True)
    if run_command(arguments) != 0:
        sys.exit(1)


def describe(value):
    """Returns a tensor as short text. An image or a grid shows only its type and shape."""
    if isinstance(value, dict):
        return " ".join(f"{key}:{describe(field)}" for key, field in value.items())
    if isinstance(value, tf.RaggedTensor):
        return " ".join(str(row.numpy()) for row in value)
    if value.shape.rank > 1:
        return f"{value.dtype.name}{value.shape.as_list()}"
    return str(value.numpy())


def main(root):
    """Writes the files, the datasets and the report under `root`."""
    data_dir = root / "datasets"
    for name, folder in sample_data.write_all(root / "files").items():
        run_shardsmith("build", folder, *FLAGS.get(name, []), "--data-dir", data_dir)
        print("\nTwo examples, from tfds.load")
        for example in tfds.load(name, split="train[:2]", data_dir=data_dir):
            print(*(f"  {key}={describe(value)}" for key, value in example.items()))
    run_shardsmith("show", "grid_pairs", "--html", root / "report.html", "--data-dir", data_dir)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo"))
