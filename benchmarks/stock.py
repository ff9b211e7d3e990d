"""Builds with plain TFDS builders, written as an expert would write them."""

import json
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Work
from benchmarks.inputs import GRID_SHAPE, IMAGE_SHAPE, RAGGED_CLASSES

Examples = Iterator[tuple[int | str, dict[str, Any]]]

# These keep empty rows and "NA" as text, as shardsmith does.
_CSV_SETTINGS = {"dtype": str, "keep_default_na": False, "skip_blank_lines": False}
_CHUNK_ROWS = 100_000
_BEAM_CHUNK_ROWS = 2_500


def text(source: Path, output: Path, is_fast: bool = False) -> Work:
    """Builds a CSV of text, which pandas reads in chunks."""
    import tensorflow_datasets as tfds

    def examples() -> Examples:
        for chunk in pd.read_csv(source, chunksize=_CHUNK_ROWS, **_CSV_SETTINGS):
            yield from _text_examples(chunk)

    return _build({"text": tfds.features.Text()}, examples, output, is_fast)


def text_on_beam(source: Path, output: Path, flags: list[str]) -> Work:
    """Builds a CSV of text on the Beam runner that `flags` name."""
    import apache_beam as beam
    import tensorflow_datasets as tfds

    def examples() -> beam.PTransform:
        # Dask's `Reshuffle` spreads nothing, so the chunks are listed up front.
        chunks = list(pd.read_csv(source, chunksize=_BEAM_CHUNK_ROWS, **_CSV_SETTINGS))
        return beam.Create(chunks) | beam.FlatMap(_text_examples)

    options = beam.options.pipeline_options.PipelineOptions(flags)
    return _build({"text": tfds.features.Text()}, examples, output, beam_options=options)


def _text_examples(chunk: pd.DataFrame) -> Examples:
    for key, value in zip(chunk.index.tolist(), chunk["text"].tolist(), strict=True):
        yield key, {"text": value}


def dicts(rows: Iterator[dict[str, Any]], output: Path) -> Work:
    """Builds rows of an id, a text and a score."""
    import tensorflow_datasets as tfds

    features = {"id": np.int64, "text": tfds.features.Text(), "score": np.float32}
    return _build(features, lambda: enumerate(rows), output)


def ragged(source: Path, output: Path, is_fast: bool = False) -> Work:
    """Builds ragged JSONL."""
    import tensorflow_datasets as tfds

    def examples() -> Examples:
        with source.open() as lines:
            yield from enumerate(map(json.loads, lines))

    features = {
        "label": tfds.features.ClassLabel(num_classes=RAGGED_CLASSES),
        # This stores the same bytes as a `Sequence`, and does not encode item by item.
        "sequence_feature": tfds.features.Tensor(shape=(None,), dtype=np.int64),
        "seq_of_seqs_feature": tfds.features.Sequence(tfds.features.Sequence(np.float32)),
    }
    return _build(features, examples, output, is_fast)


def images(source: Path, output: Path) -> Work:
    """Builds images with their table. Given a path, TFDS stores a file without decoding it."""
    import tensorflow_datasets as tfds

    def examples() -> Examples:
        for key, name, value in pd.read_csv(source / "metadata.csv").itertuples():
            yield key, {"image": str(source / name), "file_name": name, "value": value}

    features = {
        "image": tfds.features.Image(shape=IMAGE_SHAPE),
        "file_name": tfds.features.Text(),
        "value": np.float32,
    }
    return _build(features, examples, output)


def wav_files(source: Path, output: Path) -> Work:
    """Builds folders of 16-bit WAV files, which `wave` reads faster than TFDS's pydub does."""
    import tensorflow_datasets as tfds

    def examples() -> Examples:
        for key, path in enumerate(sorted(source.glob("*/*.wav"))):
            with wave.open(str(path)) as file:
                # `Audio` stores raw samples only if it is given their bytes within an array.
                audio = np.array(file.readframes(file.getnframes()), object)
            name = f"{path.parent.name}/{path.name}"
            yield key, {"audio": audio, "file_name": name, "label": path.parent.name}

    features = {
        "audio": tfds.features.Audio(dtype=np.int16, sample_rate=16_000, encoding="bytes"),
        "file_name": tfds.features.Text(),
        "label": tfds.features.ClassLabel(names=sorted(path.name for path in source.iterdir())),
    }
    return _build(features, examples, output)


def grids(source: Path, output: Path) -> Work:
    """Builds pairs of CSV grids."""
    import tensorflow_datasets as tfds

    def read_grid(name: str) -> np.ndarray:
        return pd.read_csv(source / name, header=None, dtype=np.float32).to_numpy()

    def examples() -> Examples:
        for path in source.glob("input_*.csv"):
            key = path.stem.removeprefix("input_")
            label = read_grid(f"label_{key}.csv")
            yield key, {"id": key, "input": read_grid(path.name), "label": label}

    # A cell takes four bytes either way, but TFDS fills a list of floats far more slowly.
    grid = tfds.features.Tensor(shape=GRID_SHAPE, dtype=np.float32, encoding="bytes")
    return _build({"id": tfds.features.Text(), "input": grid, "label": grid}, examples, output)


def _build(
    features: dict[str, Any],
    examples: Callable[[], Any],
    output: Path,
    is_fast: bool = False,
    **download_config: Any,
) -> Work:
    """Builds one split from a function that returns examples, or a Beam transform of them."""
    import tensorflow_datasets as tfds

    base: Any = tfds.core.GeneratorBasedBuilder
    if is_fast:
        from shardsmith import FastBuilder

        base = FastBuilder

    class Stock(base, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self) -> tfds.core.DatasetInfo:
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            return {"train": self._generate_examples()}

        def _generate_examples(self) -> Any:
            return examples()

    builder = Stock(data_dir=output)
    config = tfds.download.DownloadConfig(try_download_gcs=False, **download_config)
    builder.download_and_prepare(download_config=config)
    return Work(builder.info.splits["train"].num_examples)
