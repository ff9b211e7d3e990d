"""What a shuffled build asks of its storage and its driver grows no faster than the data.

The sizes are scaled down, so that the smallest build takes three levels, as one of 10 TB does.
"""

import collections
import itertools
import pickle
from pathlib import Path

import pytest

import shardsmith
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import receipts
from shardsmith.storage.local import LocalStorage
from tests.helpers import tuned

SIZES = [2400, 24_000, 240_000]  # In rows.
ROWS_PER_SHARD = 1200
TUNING = {"piece_bytes": 20_000, "pile_bytes": 20_000, "fan_out_bits": 2}


def costs_of_a_build(folder, rows):
    """Builds a table of so many rows, and counts what that takes."""
    costs = collections.Counter()
    source = folder / "a.csv"
    source.write_text("x\n" + "".join(f"row {number:095}\n" for number in range(rows)))

    def count_reads(*_):
        costs["reads"] += 1

    def count_ranges(_, files, *__):
        costs["reads"] += len(files)

    def count_file(path, receipt):
        costs["files"] += 1
        costs["journal bytes"] += receipt.size if Path(path).name.startswith("result-") else 0

    def count_stage(_, stage, tasks):
        costs["levels"] += stage in ("Encoding", "Shuffling")
        costs["bytes of tasks"] += sum(len(pickle.dumps(task)) for task in tasks)

    with pytest.MonkeyPatch.context() as patch, tuned(**TUNING):
        spy(patch, LocalStorage, "open", count_reads)
        spy(patch, LocalStorage, "read_bytes", count_reads)
        spy(patch, LocalStorage, "read_ranges", count_ranges)
        spy(patch, receipts, "hand_in", count_file)
        spy(patch, ThreadRunner, "__call__", count_stage)
        shardsmith.build(source, data_dir=folder, num_shards=rows // ROWS_PER_SHARD, workers=1)
    return costs


def spy(patch, owner, name, count):
    """Shows `count` the arguments of each call of a function."""
    function = getattr(owner, name)

    def count_and_call(*arguments):
        count(*arguments)
        return function(*arguments)

    patch.setattr(owner, name, count_and_call)


@pytest.fixture(scope="module")
def costs(tmp_path_factory):
    return {rows: costs_of_a_build(tmp_path_factory.mktemp("linear"), rows) for rows in SIZES}


def test_the_smallest_build_takes_three_levels(costs):
    assert costs[SIZES[0]]["levels"] == 3


@pytest.mark.parametrize(("rows", "more_rows"), list(itertools.pairwise(SIZES)))
@pytest.mark.parametrize("cost", ["reads", "files", "journal bytes", "bytes of tasks"])
def test_ten_times_the_input_costs_at_most_15_times_as_much(costs, cost, rows, more_rows):
    assert 5 < costs[more_rows][cost] / costs[rows][cost] <= 15
