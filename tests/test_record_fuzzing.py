"""A mutated record is read as protobuf reads it, or refused. No kernel leaves its buffer."""

import os
import random

import pytest

from tests import record_fuzzing as fuzzing
from tests.helpers import REPOSITORY, run

CASE_COUNT = 75 * int(os.environ.get("EXAMPLES", 40))


def test_compiled_kernels_stay_within_bounds(tmp_path):
    # Numba's cache does not tell checked code from unchecked, so this needs one of its own.
    process = run(
        *("python", "-m", "tests.record_fuzzing", CASE_COUNT),
        cwd=REPOSITORY,
        NUMBA_BOUNDSCHECK="1",
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert process.returncode == 0, process.stderr
    assert CASE_COUNT // 5 < int(process.stdout) < CASE_COUNT * 4 // 5  # Both ways were taken.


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
