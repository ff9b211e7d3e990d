"""Writes the seeded input files."""

import dataclasses
import io
import json
import string
import tempfile
import wave
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

IMAGE_SHAPE = (224, 224, 3)
GRID_SHAPE = (160, 160)
RAGGED_CLASSES = 10

# The sizes of a first run. Each fills at least one batch.
SMALL_ROWS = 1_000
SMALL_FILES = 64

_ROWS_AT_A_TIME = 200_000
_DISTINCT_WORDS = 20_000
_DISTINCT_IMAGES = 64
_DISTINCT_GRIDS = 17


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Writes a workload's inputs to a folder, and returns their paths.

    Attributes:
        folder: An empty folder for the workload's own use.
        scale: Multiplies the sizes that are asked for. None shrinks below the size of a first run.
        kept_folder: Where inputs are kept for later runs. By default, they go in `folder`.
    """

    folder: Path
    scale: float = 1.0
    kept_folder: Path | None = None

    def scaled(self, count: int, floor: int) -> int:
        """Returns `count` times the scale, but does not shrink it below `floor`."""
        return max(round(count * self.scale), min(count, floor))

    def text(self, rows: int) -> Path:
        rows = self.scaled(rows, SMALL_ROWS)
        return self._write_once(f"text_{rows}.csv", write_text_csv, rows)

    def ragged(self, rows: int) -> Path:
        rows = self.scaled(rows, SMALL_ROWS)
        return self._write_once(f"ragged_{rows}.jsonl", write_ragged_jsonl, rows)

    def images(self, count: int, suffix: str = ".jpg") -> Path:
        count = self.scaled(count, SMALL_FILES)
        return self._write_once(f"{suffix[1:]}_{count}", write_images, count, suffix)

    def wav_files(self, count: int) -> Path:
        count = self.scaled(count, SMALL_FILES)
        return self._write_once(f"wav_{count}", write_wav_files, count)

    def grid_pairs(self, count: int) -> Path:
        count = self.scaled(count, SMALL_FILES)
        return self._write_once(f"grids_{count}", write_grid_pairs, count)

    def _write_once(self, name: str, write: Callable[..., None], *arguments: object) -> Path:
        return write_once((self.kept_folder or self.folder) / name, write, *arguments)


def write_once(path: Path, write: Callable[..., object], *arguments: object) -> Path:
    """Calls `write(path, *arguments)` unless the path exists. If stopped, it leaves no half."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unfinished = Path(folder, path.name)
            write(unfinished, *arguments)
            unfinished.rename(path)
    return path


def write_text_csv(path: Path, rows: int) -> None:
    """Writes one column of about 80 bytes a row. 1% are empty, and 10% quote a comma."""
    random = np.random.default_rng(0)
    letters = np.array(list(string.ascii_lowercase))
    words = pa.array(
        "".join(random.choice(letters, random.integers(2, 10))) for _ in range(_DISTINCT_WORDS)
    )
    with path.open("wb") as stream:
        stream.write(b"text\n")
        for start in range(0, rows, _ROWS_AT_A_TIME):
            lines = _text_lines(random, words, min(_ROWS_AT_A_TIME, rows - start))
            stream.write(("\n".join(lines) + "\n").encode())


def _text_lines(random: np.random.Generator, words: pa.Array, count: int) -> list[str]:
    offsets = np.append(0, np.cumsum(random.integers(5, 21, count)))
    chosen_words = words.take(random.integers(0, len(words), offsets[-1]))
    lines = pc.binary_join(pa.ListArray.from_arrays(offsets, chosen_words), " ")
    quoted_lines = pc.binary_join_element_wise('"', lines, ', too"', "")
    draws = random.random(count)
    draws[-1] = 0.5  # A blank last line would not be a row.
    lines = pc.if_else(draws > 0.9, quoted_lines, lines)
    return pc.if_else(draws < 0.01, "", lines).to_pylist()


def write_ragged_jsonl(path: Path, rows: int) -> None:
    """Writes a label, about 20 integers, and about 4 by 4 ragged floats in each row."""
    random = np.random.default_rng(0)
    with path.open("w") as stream:
        for _ in range(rows):
            lengths = random.integers(1, 8, random.integers(1, 8))
            row = {
                "label": int(random.integers(RAGGED_CLASSES)),
                "sequence_feature": random.integers(0, 30_000, random.integers(1, 40)).tolist(),
                "seq_of_seqs_feature": [random.random(size).round(4).tolist() for size in lengths],
            }
            stream.write(json.dumps(row) + "\n")


def write_images(folder: Path, count: int, suffix: str) -> None:
    """Writes pictures, and a table with a value for each."""
    random = np.random.default_rng(0)
    folder.mkdir()
    contents = [_picture(random, suffix) for _ in range(_DISTINCT_IMAGES)]
    names = [f"{index}_data{suffix}" for index in range(count)]
    for index, name in enumerate(names):
        (folder / name).write_bytes(contents[index % _DISTINCT_IMAGES])
    table = pd.DataFrame({"file_name": names, "value": random.random(count).round(3)})
    table.to_csv(folder / "metadata.csv", index=False)


def write_wav_files(folder: Path, count: int) -> None:
    """Writes about a second of noise at 16 kHz to each file, in ten folders."""
    random = np.random.default_rng(0)
    for index in range(count):
        path = folder / f"word_{index % 10}" / f"{index}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(path), "wb") as file:
            file.setparams((1, 2, 16_000, 0, "NONE", ""))
            file.writeframes(random.integers(-9000, 9000, random.integers(12_000, 20_000), "i2"))


def _picture(random: np.random.Generator, suffix: str) -> bytes:
    """Returns an image file that is smooth with some grain, as photos are."""
    smooth = Image.fromarray(random.integers(30, 220, (7, 7, 3), np.uint8)).resize(IMAGE_SHAPE[:2])
    pixels = (np.asarray(smooth) + random.normal(0, 5, IMAGE_SHAPE)).clip(0, 255).astype(np.uint8)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, Image.registered_extensions()[suffix], quality=85)
    return stream.getvalue()


def write_grid_pairs(folder: Path, count: int) -> None:
    """Writes pairs of CSV grids of wave heights, with four decimals and no header."""
    random = np.random.default_rng(0)
    folder.mkdir()
    grids = [pd.DataFrame(random.random(GRID_SHAPE) * 8) for _ in range(_DISTINCT_GRIDS)]
    texts = [grid.to_csv(header=False, index=False, float_format="%.4f") for grid in grids]
    for index in range(count):
        (folder / f"input_{index}.csv").write_text(texts[index % _DISTINCT_GRIDS])
        (folder / f"label_{index}.csv").write_text(texts[(index + 1) % _DISTINCT_GRIDS])
