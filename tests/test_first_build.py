"""A small build does not wait for the compiler."""

import json

import pytest

from tests.helpers import picture, run, saved

ROWS = 200
BUILD = "import shardsmith, sys; shardsmith.build(sys.argv[1], data_dir=sys.argv[2])"


def write_text(write):
    lines = (f'{row},"Review {row}, with a comma",{row / 8},{row % 3}\n' for row in range(ROWS))
    write("reviews.csv", "id,text,score,label\n" + "".join(lines))


def write_ragged(write):
    examples = ({"tokens": [[row] * 5] * (row % 7), "name": f"n{row}"} for row in range(ROWS))
    write("sequences.jsonl", "\n".join(map(json.dumps, examples)))


def write_jpegs(write):
    for row in range(ROWS):
        write(f"{row}.jpg", saved(picture(row, 64, 64), "jpeg"))
    write("metadata.csv", "id,label\n" + "".join(f"{row},c{row % 3}\n" for row in range(ROWS)))


@pytest.mark.parametrize("write_source", [write_text, write_ragged, write_jpegs])
def test_a_small_build_compiles_nothing(write_source, write, source, data_dir, tmp_path):
    write_source(write)
    cache = tmp_path / "numba"
    done = run("python", "-c", BUILD, source, data_dir, NUMBA_CACHE_DIR=str(cache))
    assert done.returncode == 0, done.stderr
    assert [path.name for path in cache.rglob("*.nbi")] == []
