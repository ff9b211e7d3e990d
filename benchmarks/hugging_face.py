"""Builds with Hugging Face `datasets`, written as an expert would write it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarks.harness import Work
from benchmarks.inputs import RAGGED_CLASSES

if TYPE_CHECKING:
    import datasets


def table_in_source_order(source: Path, output: Path) -> Work:
    """Reads a table. The cache that this writes is the dataset."""
    return Work(len(_read_table(source, output)))


def table_shuffled(source: Path, output: Path) -> Work:
    """Reads a table, and saves it shuffled without holding it in memory."""
    rows = _read_table(source, output)
    rows.shuffle(seed=0).save_to_disk(output / "shuffled", num_proc=os.cpu_count())
    return Work(len(rows))


def table_shuffled_in_memory(source: Path, output: Path) -> Work:
    """Reads a table, and lets Arrow shuffle it. That is faster, if the table fits in memory."""
    import datasets

    rows = _read_table(source, output)
    shuffled = rows.data.table.take(np.random.default_rng(0).permutation(len(rows)))
    # Without a fingerprint, `Dataset` would hash the whole table.
    datasets.Dataset(shuffled, fingerprint="shuffled").save_to_disk(output / "shuffled")
    return Work(len(rows))


def images(source: Path, output: Path) -> Work:
    """Saves images with their table, in source order. This is faster than `imagefolder`."""
    import datasets

    table = pd.read_csv(source / "metadata.csv", dtype={"value": np.float32})
    table["image"] = f"{source}/" + table["file_name"]
    rows = datasets.Dataset.from_pandas(table).cast_column("image", datasets.Image())
    rows.save_to_disk(output / "saved")  # Saving is what puts the files' bytes in the dataset.
    return Work(len(rows))


def _read_table(source: Path, output: Path) -> "datasets.Dataset":
    """Reads the text CSV or the ragged JSONL, with the types that shardsmith stores."""
    from datasets import ClassLabel, Dataset, Features, List, Value

    cache = str(output / "cache")
    if source.suffix == ".csv":
        return Dataset.from_csv(
            str(source),
            features=Features(text=Value("string")),
            cache_dir=cache,
            keep_default_na=False,
            skip_blank_lines=False,
        )
    features = Features(
        label=ClassLabel(num_classes=RAGGED_CLASSES),
        sequence_feature=List(Value("int64")),
        seq_of_seqs_feature=List(List(Value("float32"))),
    )
    return Dataset.from_json(str(source), features=features, cache_dir=cache)
