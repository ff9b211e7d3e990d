"""Plain TFDS builders, written as a careful user would write them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_datasets as tfds

Examples = Iterator[tuple[Any, dict[str, Any]]]


def build(features: dict[str, Any], examples: Callable[[], Any], out: Path, **config: Any) -> int:
    class Stock(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self) -> Any:
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            return {"train": self._generate_examples()}

        def _generate_examples(self) -> Any:
            return examples()

    builder = Stock(data_dir=out)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(**config))
    return builder.info.splits["train"].num_examples


def text(source: Path, out: Path) -> int:
    def examples() -> Examples:
        settings = {"dtype": str, "keep_default_na": False, "skip_blank_lines": False}
        for chunk in pd.read_csv(source, chunksize=100_000, **settings):
            for key, value in zip(chunk.index.tolist(), chunk["text"].tolist(), strict=True):
                yield key, {"text": value}

    return build({"text": tfds.features.Text()}, examples, out)


def ragged(source: Path, out: Path) -> int:
    def examples() -> Examples:
        with source.open() as lines:
            yield from enumerate(map(json.loads, lines))

    sequence = tfds.features.Sequence
    features = {
        "label": tfds.features.ClassLabel(num_classes=10),
        "sequence_feature": sequence(np.int64),
        "seq_of_seqs_feature": sequence(sequence(np.float32)),
    }
    return build(features, examples, out)


def images(source: Path, out: Path) -> int:
    def examples() -> Examples:
        for key, name, value in pd.read_csv(source / "metadata.csv").itertuples():
            yield key, {"image": str(source / name), "file_name": name, "value": value}

    features = {"image": tfds.features.Image(), "file_name": np.str_, "value": np.float32}
    return build(features, examples, out)


def grids(source: Path, out: Path) -> int:
    def read(path: Path) -> np.ndarray:
        return pd.read_csv(path, header=None, dtype=np.float32).to_numpy()

    def examples() -> Examples:
        for path in source.glob("input_*.csv"):
            label = path.with_name(path.name.replace("input", "label"))
            yield path.name, {"input": read(path), "label": read(label)}

    grid = tfds.features.Tensor(shape=(160, 160), dtype=np.float32)
    return build({"input": grid, "label": grid}, examples, out)


def text_on_beam(source: Path, out: Path, flags: list[str]) -> int:
    """Dask's `Reshuffle` spreads nothing, so the chunks are listed up front."""
    import apache_beam as beam

    def rows(chunk: pd.DataFrame) -> Examples:
        return ((key, {"text": text}) for key, text in chunk["text"].items())

    def examples() -> Any:
        settings = {"dtype": str, "keep_default_na": False, "skip_blank_lines": False}
        return beam.Create([*pd.read_csv(source, chunksize=25_000, **settings)]) | beam.FlatMap(
            rows
        )

    options = beam.options.pipeline_options.PipelineOptions(flags)
    return build({"text": tfds.features.Text()}, examples, out, beam_options=options)
