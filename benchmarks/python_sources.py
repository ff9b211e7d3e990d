"""Measures builds from a generator of dicts, and from Arrow batches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from benchmarks import stock
from benchmarks.building import DATASET
from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_ROWS, Inputs, write_once

_BATCH_ROWS = 50_000


def generator(inputs: Inputs) -> None:
    """Compares builds from one generator, whose own time counts for every contender."""
    whole, part, small = (_arrow_file(inputs, rows) for rows in (2_000_000, 200_000, SMALL_ROWS))
    compare(
        "Build: a generator of dicts",
        "Rows",
        Contender("Stock TFDS", _stock, part, small),
        Contender("shardsmith", _from_dicts, whole, small, warm_up=whole),
        Contender("HF from_generator, source order", _hugging_face, whole, small),
    )


def arrow(inputs: Inputs) -> None:
    """Compares builds from Arrow batches. Stock TFDS needs them as dicts."""
    whole, part, small = (_arrow_file(inputs, rows) for rows in (6_000_000, 200_000, SMALL_ROWS))
    compare(
        "Build: Arrow batches",
        "Rows",
        Contender("Stock TFDS", _stock, part, small),
        Contender("shardsmith", _from_batches, whole, small, warm_up=whole),
    )


def _arrow_file(inputs: Inputs, rows: int) -> Path:
    text = inputs.text(rows)
    return write_once(text.with_suffix(".arrows"), _write_batches, text)


def _write_batches(path: Path, text: Path) -> None:
    """Writes rows of an id, about 80 bytes of text and a score."""
    schema = pa.schema({"id": pa.int64(), "text": pa.string(), "score": pa.float32()})
    settings: dict[str, Any] = {"keep_default_na": False, "skip_blank_lines": False}
    with pa.ipc.new_stream(str(path), schema) as writer:
        for frame in pd.read_csv(text, chunksize=_BATCH_ROWS, dtype=str, **settings):
            ids = frame.index.to_numpy()
            writer.write(pa.table([ids, frame["text"], ids % 64 / 64], schema.names).cast(schema))


def _batches(source: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(source)) as stream:
        yield from pa.ipc.open_stream(stream)


def _dicts(source: Path) -> Iterator[dict[str, Any]]:
    for batch in _batches(source):
        columns = [column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns]
        for key, text, score in zip(*columns, strict=True):
            yield {"id": key, "text": text, "score": score}


def _stock(source: Path, output: Path) -> Work:
    return stock.dicts(_dicts(source), output)


def _from_dicts(source: Path, output: Path) -> Work:
    return _build(_dicts(source), output)


def _from_batches(source: Path, output: Path) -> Work:
    return _build(_batches(source), output)


def _build(rows: Iterator[Any], output: Path) -> Work:
    import shardsmith

    builder = shardsmith.build(rows, name=DATASET, data_dir=output)
    return Work(builder.info.splits.total_num_examples)


def _hugging_face(source: Path, output: Path) -> Work:
    from datasets import Dataset, Features, Value

    features = Features(id=Value("int64"), text=Value("string"), score=Value("float32"))
    rows = Dataset.from_generator(_dicts, features, str(output), gen_kwargs={"source": source})
    return Work(len(rows))
