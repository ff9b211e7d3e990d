"""A mutated record is read as protobuf reads it, or refused. No kernel leaves its buffer."""

import os
import random

import pytest

from tests import record_fuzzing as fuzzing
from tests.helpers import run_with_bounds_checks

CASE_COUNT = 75 * int(os.environ.get("EXAMPLES", 40))


def test_compiled_kernels_stay_within_bounds(tmp_path):
    output = run_with_bounds_checks("tests.record_fuzzing", CASE_COUNT, cache=tmp_path)
    assert CASE_COUNT // 5 < int(output) < CASE_COUNT * 4 // 5  # Both ways were taken.


def test_uncompiled_kernels_agree_with_protobuf_on_a_shard(tmp_path, tune):
    tune(uncompiled_steps=float("inf"))
    assert fuzzing.decode_cases(range(10**9, 10**9 + 300), tmp_path) > 60


@pytest.mark.usefixtures("both_kernel_modes")
def test_every_spelling_that_protobuf_allows_is_decoded():
    choices = random.Random(0)
    strings = [fuzzing.Writer(choices).example(fuzzing.random_lists(choices)) for _ in range(100)]
    columns = fuzzing.DECODER.decode(fuzzing.as_records(strings))
    for row, record in enumerate(strings):
        example = {place: column.rows(row, row + 1) for place, column in columns.items()}
        fuzzing.assert_agrees_with_protobuf(record, example)
