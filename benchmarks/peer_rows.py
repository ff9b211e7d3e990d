"""Turns the inputs into the rows that other loaders store, and their rows into batches.

Arrays are stored as raw bytes, which each of those loaders reads fastest. A batch is then decoded
and padded with a few NumPy calls, and equals the one that `shardsmith.batches` gives.
"""

import functools
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import simplejpeg

from benchmarks.inputs import GRID_SHAPE, IMAGE_SHAPE

Row = dict[str, bytes | int | float]
Batch = dict[str, np.ndarray]


def read_rows(source: Path) -> Iterator[Row]:
    """Yields the rows of any input of `benchmarks.inputs`."""
    if source.suffix == ".csv":
        return _text_rows(source)
    if source.suffix == ".jsonl":
        return _ragged_rows(source)
    if (source / "metadata.csv").exists():
        return _image_rows(source)
    return _grid_rows(source)


def _text_rows(source: Path) -> Iterator[Row]:
    table = pd.read_csv(source, dtype=str, keep_default_na=False, skip_blank_lines=False)
    for text in table["text"].tolist():
        yield {"text": text.encode()}


def _ragged_rows(source: Path) -> Iterator[Row]:
    with source.open() as lines:
        for row in map(json.loads, lines):
            lists = row["seq_of_seqs_feature"]
            yield {
                "label": row["label"],
                "integers": np.array(row["sequence_feature"], np.int64).tobytes(),
                "floats": np.concatenate(lists, dtype=np.float32).tobytes(),
                "lengths": bytes(map(len, lists)),
            }


def _image_rows(source: Path) -> Iterator[Row]:
    for name, value in pd.read_csv(source / "metadata.csv").itertuples(index=False):
        yield {"image": (source / name).read_bytes(), "file_name": name.encode(), "value": value}


def _grid_rows(source: Path) -> Iterator[Row]:
    @functools.cache  # The files repeat a few grids.
    def parse(text: str) -> bytes:
        return np.loadtxt(io.StringIO(text), np.float32, delimiter=",").tobytes()

    for path in sorted(source.glob("input_*.csv")):
        key = path.stem.removeprefix("input_")
        label = (source / f"label_{key}.csv").read_text()
        yield {"id": key.encode(), "input": parse(path.read_text()), "label": parse(label)}


def batch_rows(rows: Sequence[Row]) -> Batch:
    """Makes a batch of a list of rows."""
    return batch_columns({name: [row[name] for row in rows] for name in rows[0]})


def batch_columns(columns: Mapping[str, Sequence[Any]]) -> Batch:
    """Makes a batch of the values of some rows, by column."""
    if "text" in columns:
        return {"text": np.asarray(columns["text"], object)}
    if "integers" in columns:
        return _ragged_batch(columns)
    if "image" in columns:
        return _image_batch(columns)
    return {
        "id": np.asarray(columns["id"], object),
        "input": _join(columns["input"], np.float32).reshape(-1, *GRID_SHAPE),
        "label": _join(columns["label"], np.float32).reshape(-1, *GRID_SHAPE),
    }


def _ragged_batch(columns: Mapping[str, Sequence[Any]]) -> Batch:
    integers = _join(columns["integers"], np.int64)
    lengths = _pad(_join(columns["lengths"], np.uint8), _sizes(columns["lengths"]))
    return {
        "label": np.asarray(columns["label"], np.int64),
        "sequence_feature": _pad(integers, _sizes(columns["integers"]) // integers.itemsize),
        "seq_of_seqs_feature": _pad(_join(columns["floats"], np.float32), lengths),
    }


def _image_batch(columns: Mapping[str, Sequence[Any]]) -> Batch:
    images = np.empty((len(columns["image"]), *IMAGE_SHAPE), np.uint8)
    for content, image in zip(columns["image"], images, strict=True):
        simplejpeg.decode_jpeg(np.frombuffer(content, np.uint8), fastdct=True, buffer=image)
    return {
        "image": images,
        "file_name": np.asarray(columns["file_name"], object),
        "value": np.asarray(columns["value"], np.float32),
    }


def _join(values: Sequence[bytes], dtype: type) -> np.ndarray:
    return np.frombuffer(bytearray().join(values), dtype)


def _sizes(values: Sequence[bytes]) -> np.ndarray:
    return np.fromiter(map(len, values), np.int64, len(values))


def _pad(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Cuts flat values into lists of these lengths, and pads them with zeros to the longest."""
    is_value = np.arange(lengths.max()) < lengths[..., None]
    padded = np.zeros(is_value.shape, values.dtype)
    padded[is_value] = values
    return padded
