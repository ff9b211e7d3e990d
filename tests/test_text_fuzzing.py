"""Mutated CSV and JSON is read or refused. It never crashes a scanner, or makes one hang."""

import os

from tests.helpers import REPOSITORY, run
from tests.text_fuzzing import read_case

CASE_COUNT = 15 * int(os.environ.get("EXAMPLES", 40))


def test_compiled_scanners_stay_within_bounds(tmp_path):
    # Numba's cache does not tell checked code from unchecked, so this needs one of its own.
    process = run(
        *("python", "-m", "tests.text_fuzzing", CASE_COUNT),
        cwd=REPOSITORY,
        NUMBA_BOUNDSCHECK="1",
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) > CASE_COUNT // 4  # Enough got past the first checks.


def test_uncompiled_scanners_stay_within_bounds(tmp_path, tune):
    tune(uncompiled_steps=float("inf"))
    read_count = sum(read_case(seed, tmp_path) for seed in range(10**6, 10**6 + 200))
    assert read_count > 50
