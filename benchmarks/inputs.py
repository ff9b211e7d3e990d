"""Seeded input files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

_ROWS_AT_A_TIME = 200_000


def text_csv(path: Path, rows: int) -> Path:
    """One column of about 80 bytes a row. 1% are empty, and 10% are quoted around a comma."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = pa.array("".join(random.choice(letters, random.integers(2, 10))) for _ in range(20_000))
    with path.open("wb") as stream:
        stream.write(b"text\n")
        for start in range(0, rows, _ROWS_AT_A_TIME):
            count = min(_ROWS_AT_A_TIME, rows - start)
            offsets = np.append(0, np.cumsum(random.integers(5, 21, count)))
            chosen = words.take(random.integers(0, len(words), offsets[-1]))
            lines = pc.binary_join(pa.ListArray.from_arrays(offsets, chosen), " ")
            quoted = pc.binary_join_element_wise('"', lines, ', too"', "")
            draw = random.random(count)
            draw[-1] = 0.5  # A blank last line would not be a row.
            lines = pc.if_else(draw < 0.01, "", pc.if_else(draw > 0.9, quoted, lines))
            stream.write(("\n".join(lines.to_pylist()) + "\n").encode())
    return path


def ragged_jsonl(path: Path, rows: int) -> Path:
    """A label, about 20 integers, and about 4 by 4 ragged floats a row."""
    random = np.random.default_rng(0)
    with path.open("w") as stream:
        for _ in range(rows):
            lengths = random.integers(1, 8, random.integers(1, 8))
            row = {
                "label": int(random.integers(10)),
                "sequence_feature": random.integers(0, 30_000, random.integers(1, 40)).tolist(),
                "seq_of_seqs_feature": [random.random(size).round(4).tolist() for size in lengths],
            }
            stream.write(json.dumps(row) + "\n")
    return path


def images(folder: Path, count: int, suffix: str) -> Path:
    """224x224 pictures, smooth with some grain as photos are, and a table of their values."""
    random = np.random.default_rng(0)
    folder.mkdir()
    contents = []
    for _ in range(64):
        smooth = Image.fromarray(random.integers(30, 220, (7, 7, 3), np.uint8)).resize((224, 224))
        pixels = (np.asarray(smooth) + random.normal(0, 5, (224, 224, 3))).clip(0, 255)
        Image.fromarray(pixels.astype(np.uint8)).save(
            path := folder / f"0_data{suffix}", quality=85
        )
        contents.append(path.read_bytes())
    names = [f"{index}_data{suffix}" for index in range(count)]
    for index, name in enumerate(names):
        (folder / name).write_bytes(contents[index % len(contents)])
    table = {"file_name": names, "value": random.random(count).round(3)}
    pd.DataFrame(table).to_csv(folder / "metadata.csv", index=False)
    return folder


def grid_pairs(folder: Path, count: int) -> Path:
    """160x160 wave heights with four decimals, and no header."""
    random = np.random.default_rng(0)
    folder.mkdir()
    grids = [pd.DataFrame(random.random((160, 160)) * 8) for _ in range(17)]
    texts = [grid.to_csv(header=False, index=False, float_format="%.4f") for grid in grids]
    for index in range(count):
        (folder / f"input_{index}.csv").write_text(texts[index % 17])
        (folder / f"label_{index}.csv").write_text(texts[(index + 1) % 17])
    return folder
