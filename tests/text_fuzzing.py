"""Reads seeded mutations of CSV and JSON. Run it with Numba's bounds checks on:

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.text_fuzzing CASES [FIRST_SEED]

Anything but a `DataError` ends it with a traceback, and so does a case that hangs.
"""

import faulthandler
import json
import random
import sys
import tempfile
from pathlib import Path
from unittest import mock

from shardsmith.core.tasks import Workspace, run_here
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.sources.tables.csv import settling
from shardsmith.sources.tables.opening import Table, open_tables

SECONDS_FOR_A_CASE = 200  # The first ones compile the kernels.
OBJECTS = [{"a": [1, [2.5]], "t": 'x"\\]', "r": {"k": None}}, {"t": "2024-01-31"}, {"a": []}]
SOUND_FILES = [
    ("a.csv", 'a,b,c\r\n1,"x\r\n""y""",2.5\r\n2,5" disk,\r\n3,é,-1e5\r\nTotal,6,\r\n'),
    ("a.csv", "sep=;\nReport\n\nk;x;d;\na;1.234,5;31.01.2024;\nb;n/a;01.02.2024 10:00;\n"),
    ("a.csv", 'a | b\n1 | "x | y" \n2 | z\n3 | ""\n'),
    ("a.csv", 'name    n  note\nred hat 1  "a b"\ncap     2\n'),
    ("a.tsv", 'text\tn\n"Stop\t1\nfine\t2,5\ngo"\t3\nlast\t4\n'),
    ("a.csv", 'text\nhello\n\n"a\nb"\n'),
    ("a.jsonl", "\n".join(map(json.dumps, OBJECTS))),
    ("a.json", json.dumps(OBJECTS, indent="\t")),
]
TOKENS = [
    *(bytes([byte]) for byte in b'",;|\t\r\n \\[]{}:.-0\0\x0b\x1c\xff\xc3'),
    *(b"\xef\xbb\xbf", b"\xc2\xa0", b"\r\n", b'""', b"null", b"\\ud800", b"1e999", b"9" * 30),
    *(b"[" * 40, b'["]",' * 40),
]
OPTIONS = [
    *[{}] * 4,
    *({"header": False}, {"header": True}, {"quoting": False}, {"skip_rows": 1}),
    *({"delimiter": " "}, {"delimiter": ","}, {"decimal": ","}, {"encoding": "cp1252"}),
]


def mutated(text, choices):
    """Returns a text with a few insertions, deletions, repeats and cuts."""
    data = bytearray(text.encode())
    for _ in range(choices.randint(1, 5)):
        start = choices.randint(0, len(data))
        stop = start + choices.choice([0, 0, 1, 1, 5, 20, len(data)])
        repeated = data[start:stop] * 3
        data[start:stop] = choices.choice([b"", repeated, *choices.sample(TOKENS, 4)])
    return bytes(data)


def read_case(seed, folder):
    """Reads one mutation to its end, and tells whether that went without a refusal."""
    choices = random.Random(seed)
    name, text = choices.choice(SOUND_FILES)
    data = mutated(text, choices)
    options = Options(**choices.choice(OPTIONS))
    (folder / name).write_bytes(data)
    workspace = Workspace(run_here, folder)
    try:
        with (
            mock.patch.object(tuning, "piece_bytes", choices.choice([3, 16, 1000, 1000])),
            mock.patch.object(settling, "_SAMPLE_BYTES", choices.choice([10, 1000])),
        ):
            [table] = open_tables([Table(str(folder / name))], options, workspace)
        for piece in table.pieces:
            batch = piece.read()
            assert len(batch.origin.numbers()) == batch.length
    except DataError:
        return False
    except Exception as error:
        error.add_note(f"Seed {seed}, with {options.given()}: {data!r}")
        raise
    return True


def main(case_count, first_seed=0):
    tuning.uncompiled_steps = 0
    read_count = 0
    for seed in range(first_seed, first_seed + case_count):
        faulthandler.dump_traceback_later(SECONDS_FOR_A_CASE, exit=True)
        with tempfile.TemporaryDirectory() as folder:
            read_count += read_case(seed, Path(folder))
    print(read_count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
