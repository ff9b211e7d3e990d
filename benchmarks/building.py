"""Measures how fast datasets are built."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import hugging_face, stock
from benchmarks.harness import Contender, Job, Work, compare
from benchmarks.inputs import SMALL_FILES, SMALL_ROWS, Inputs

DATASET = "bench"


def build_with_shardsmith(source: Path, output: Path, **options: Any) -> Work:
    """Builds a source as the dataset `DATASET`, with `output` as the data dir."""
    import shardsmith

    builder = shardsmith.build(source, name=DATASET, data_dir=output, **options)
    return Work(builder.info.splits.total_num_examples)


def text(inputs: Inputs) -> None:
    """Compares builds of a text CSV."""
    _compare_tables(
        "Build: text CSV",
        stock.text,
        whole=inputs.text(6_000_000),
        part=inputs.text(500_000),
        small=inputs.text(SMALL_ROWS),
    )


def ragged(inputs: Inputs) -> None:
    """Compares builds of ragged JSONL."""
    _compare_tables(
        "Build: ragged JSONL",
        stock.ragged,
        whole=inputs.ragged(1_000_000),
        part=inputs.ragged(40_000),
        small=inputs.ragged(SMALL_ROWS),
    )


def _compare_tables(title: str, stock_job: Job, whole: Path, part: Path, small: Path) -> None:
    """Compares builds of a table. Stock TFDS is slow, so it gets only a part of it."""
    compare(
        title,
        "Rows",
        Contender("Stock TFDS", stock_job, part, small),
        Contender("shardsmith", build_with_shardsmith, whole, small, warm_up=whole),
        Contender("HF datasets, shuffled", hugging_face.table_shuffled, whole, small),
        Contender(
            "HF datasets, shuffled in memory", hugging_face.table_shuffled_in_memory, whole, small
        ),
        Contender("HF datasets, source order", hugging_face.table_in_source_order, whole, small),
    )


def fast_builder(inputs: Inputs) -> None:
    """Compares builders that differ only in their base class."""
    for kind, job, make, rows in [
        ("text CSV", stock.text, inputs.text, 500_000),
        ("ragged JSONL", stock.ragged, inputs.ragged, 40_000),
    ]:
        source, small = make(rows), make(SMALL_ROWS)
        compare(
            f"Build: one generator of {kind}, with either base class",
            "Rows",
            Contender("GeneratorBasedBuilder", job, source, small),
            Contender("FastBuilder", partial(job, is_fast=True), source, small, warm_up=source),
        )


def text_at_scale(inputs: Inputs) -> None:
    """Compares shardsmith's rate and memory at two sizes, and counts the larger one's rows."""
    import shardsmith

    small = inputs.text(SMALL_ROWS)
    medium = inputs.text(6_000_000)
    large = inputs.text(60_000_000)
    compare(
        "Build: text CSV at scale",
        "Rows",
        Contender("6 million", build_with_shardsmith, medium, small, warm_up=medium),
        Contender("60 million", build_with_shardsmith, large, small, warm_up=medium),
    )
    build_with_shardsmith(large, inputs.folder)
    batches = shardsmith.load(DATASET, data_dir=inputs.folder, batch_size=8192)
    print(f"\nLoading counted {sum(len(batch['text']) for batch in batches):,} rows.")


def images(inputs: Inputs, suffix: str, count: int) -> None:
    """Compares builds of image files with a table. Only shardsmith checks the files."""
    whole = inputs.images(count, suffix)
    small = inputs.images(SMALL_FILES, suffix)
    compare(
        f"Build: 224x224 {suffix} files with a CSV",
        "Images",
        Contender("Stock TFDS, unchecked", stock.images, whole, small),
        Contender("shardsmith", build_with_shardsmith, whole, small, warm_up=whole),
        Contender("HF datasets, unchecked, source order", hugging_face.images, whole, small),
    )


def images_at_scale(inputs: Inputs) -> None:
    """Compares shardsmith's rate and memory for two numbers of JPEG files."""
    small = inputs.images(SMALL_FILES)
    few = inputs.images(3_000)
    many = inputs.images(30_000)
    compare(
        "Build: JPEG files at scale",
        "Images",
        Contender("3,000", build_with_shardsmith, few, small, warm_up=few),
        Contender("30,000", build_with_shardsmith, many, small, warm_up=many),
    )


def wav_files(inputs: Inputs) -> None:
    """Compares builds of WAV files in class folders. Only shardsmith finds those that are cut."""
    whole = inputs.wav_files(20_000)
    small = inputs.wav_files(SMALL_FILES)
    compare(
        "Build: one-second WAV files in class folders",
        "Files",
        Contender("Stock TFDS, unchecked", stock.wav_files, whole, small),
        Contender("shardsmith", build_with_shardsmith, whole, small, warm_up=whole),
    )


def grids(inputs: Inputs) -> None:
    """Compares builds of pairs of CSV grids."""
    whole = inputs.grid_pairs(2_000)
    part = inputs.grid_pairs(400)
    small = inputs.grid_pairs(4)
    compare(
        "Build: pairs of 160x160 CSV grids",
        "Pairs",
        Contender("Stock TFDS", stock.grids, part, small),
        Contender("shardsmith", build_with_shardsmith, whole, small, warm_up=whole),
    )
