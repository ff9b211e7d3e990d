"""Compares `shardsmith.batches` with other loaders, all shuffling and giving the same batches."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import loading, peer_loaders, peer_stores
from benchmarks.harness import Contender, Work, compare
from benchmarks.inputs import SMALL_FILES, SMALL_ROWS, Inputs

# `tfds.load` buffers decoded examples, so with large ones a long buffer would slow it.
_SHORT_BUFFER = 1_000


def text(inputs: Inputs) -> None:
    """Compares shuffled batches of text."""
    whole, part, small = map(inputs.text, (3_000_000, 1_000_000, SMALL_ROWS))
    _compare_loaders("text", 256, whole, part, small)


def ragged(inputs: Inputs) -> None:
    """Compares shuffled batches of padded sequences."""
    whole, small = map(inputs.ragged, (400_000, SMALL_ROWS))
    _compare_loaders("padded ragged sequences", 64, whole, whole, small)


def grids(inputs: Inputs) -> None:
    """Compares shuffled batches of grid pairs."""
    whole, small = map(inputs.grid_pairs, (6_400, SMALL_FILES))
    _compare_loaders("160x160 pairs", 32, whole, whole, small, _SHORT_BUFFER)


def images(inputs: Inputs) -> None:
    """Compares shuffled batches of decoded JPEG files."""
    whole, small = map(inputs.images, (10_000, SMALL_FILES))
    _compare_loaders("224x224 JPEG", 32, whole, whole, small, _SHORT_BUFFER)


def _compare_loaders(
    subject: str,
    batch_size: int,
    whole: Path,
    part: Path,
    small: Path,
    tfds_buffer: int = loading.SHUFFLE_BUFFER,
) -> None:
    """Stores the sources in each loader's format, and prints a table.

    Grain and litdata are written a row at a time, so they get only `part`.
    """

    def contender(
        name: str,
        job: Callable[..., Work],
        store: Callable[[Path], Path],
        source: Path = whole,
        compiles: bool = False,
    ) -> Contender:
        stored = store(source)
        job = partial(job, batch_size=batch_size)
        return Contender(name, job, stored, store(small), warm_up=stored if compiles else None)

    tfds_load = partial(loading.load_with_tfds, shuffle=True, shuffle_buffer=tfds_buffer)
    shardsmith_load = partial(loading.load_with_shardsmith, shuffle=True)
    build = loading.build_beside
    compare(
        f"Shuffled batches: {subject}, batch {batch_size}",
        "Rows",
        contender("tfds.load, with a buffer", tfds_load, build),
        contender("shardsmith.batches", loading.read_batches, build, compiles=True),
        contender("shardsmith.load, with a buffer", shardsmith_load, build),
        contender(
            "shardsmith.data_source in a DataLoader", peer_loaders.data_source, build, compiles=True
        ),
        contender("HF datasets", peer_loaders.hugging_face, peer_stores.hugging_face),
        contender("Grain on ArrayRecord", peer_loaders.grain, peer_stores.array_record, part),
        contender("litdata, within chunks", peer_loaders.litdata, peer_stores.litdata, part),
    )
