"""Mutated CSV and JSON is read or refused. It never crashes a scanner, or makes one hang."""

import os

from tests.helpers import run_with_bounds_checks
from tests.text_fuzzing import read_case

CASE_COUNT = 15 * int(os.environ.get("EXAMPLES", 40))


def test_compiled_scanners_stay_within_bounds(tmp_path):
    output = run_with_bounds_checks("tests.text_fuzzing", CASE_COUNT, cache=tmp_path)
    assert int(output) > CASE_COUNT // 4  # Enough got past the first checks.


def test_uncompiled_scanners_stay_within_bounds(tmp_path, tune):
    tune(uncompiled_steps=float("inf"))
    read_count = sum(read_case(seed, tmp_path) for seed in range(10**6, 10**6 + 200))
    assert read_count > 50
