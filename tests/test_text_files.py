"""Spans of text files, against Python's own splitting of lines."""

import numpy as np
import pytest

from shardsmith.sources.text_files import count_lines


@pytest.mark.parametrize("size", [0, 1, 2, 224, 225, 226, 5000])
def test_every_kind_of_line_end_counts_once(both_kernel_modes, size):
    data = np.random.default_rng(size).choice(np.frombuffer(b"a\r\n", np.uint8), size)
    lines = (data.tobytes() + b"last").splitlines()
    assert count_lines(data) == len(lines) - 1
