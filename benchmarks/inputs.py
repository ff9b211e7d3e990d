"""Seeded input files."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
