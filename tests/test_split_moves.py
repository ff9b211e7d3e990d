"""The warning that a rebuild or a later version moved examples between splits."""

from pathlib import Path

import pytest

from shardsmith.comparing.digests import Digester
from tests.helpers import picture, saved, stored_rows

SPLITS = {"train": 0.7, "test": 0.3}


@pytest.fixture
def rebuild(build, write):
    def rebuild(numbers, header="x", name="rows.csv", **options):
        file = write(name, "\n".join(map(str, [header, *numbers, ""])))
        return build(file.parent, **{"name": "moving", "splits": SPLITS} | options)

    return rebuild


@pytest.fixture
def examples_read(monkeypatch):
    """The sizes of all the reads that a comparison makes."""
    sizes, read = [], Digester.read

    def counting_read(self, numbers):
        sizes.append(len(numbers))
        return read(self, numbers)

    monkeypatch.setattr(Digester, "read", counting_read)
    return sizes


def held_out(builder):
    return {row["x"] for row in stored_rows(builder, "test")}


@pytest.mark.parametrize("options", [{}, {"version": "2.0.0"}])
def test_an_inserted_row_is_warned_of_with_exact_counts(rebuild, warned, options):
    before = held_out(rebuild(range(1, 50)))
    after = held_out(rebuild(range(50), **options)) - {0}
    routes = f"{len(before - after)} from test to train, {len(after - before)} from train to test"
    assert routes in warned()


def test_the_advice_keeps_rows_in_place(rebuild, warned):
    rebuild(range(1, 50), split_by="x")
    rebuild(range(70), split_by="x")
    assert warned() == ""


def test_a_changed_option_is_named(rebuild, warned):
    rebuild(range(50), "id")
    rebuild(range(50), "id", splits={"train": 0.5, "test": 0.5})
    assert "undo the change to splits" in warned()


def test_an_id_that_is_new_does_not_vouch_for_the_earlier_splits(rebuild, warned):
    rebuild(range(50))
    rebuild([f"{number},{number}" for number in range(50)], "id,x")
    assert "between splits" in warned()


def test_rows_that_are_divided_by_id_are_not_read(rebuild, examples_read):
    rebuild(range(10, 50), "id")
    rebuild(range(40), "id")
    assert examples_read == []


def test_an_added_file_with_keys_is_not_read(rebuild, examples_read):
    rebuild(range(30), split_by="x")
    rebuild(range(30, 60), name="more.csv", split_by="x")
    assert examples_read == []


def test_a_change_to_one_split_is_not_read(rebuild, examples_read):
    rebuild(range(50))
    rebuild([99, *range(1, 50)])
    assert examples_read == []


def test_a_large_dataset_with_no_moves_is_only_sampled(rebuild, examples_read, tune):
    tune(compared_bytes=2000)
    rebuild(range(2000))
    rebuild(range(2100))
    assert 0 < sum(examples_read) < 400


def test_a_sample_finds_shifted_rows(rebuild, warned, tune):
    tune(compared_bytes=8000)
    rebuild(range(2000), shuffle=True)
    rebuild([1999, *range(1999)], shuffle=True)
    assert "between splits" in warned()


def test_copies_on_both_sides_are_no_moves(rebuild, warned):
    rebuild([1, 2] * 20)
    rebuild([1, 2] * 30)
    assert "between splits" not in warned()


def test_a_file_that_went_to_another_split_is_warned_of(build, write, source, warned):
    for number, split in enumerate(["train", "train", "test"]):
        write(f"{split}/cat/{number}.png", saved(picture(number)))
    build(source, name="moving")
    (source / "train/cat/0.png").rename(source / "test/cat/0.png")
    build(source, name="moving")
    assert "moved 1 example between splits: 1 from train to test" in warned()


@pytest.mark.parametrize("pattern", ["*train.tfrecord*", "features.json"])
def test_a_damaged_dataset_is_still_replaced(rebuild, pattern):
    next(Path(rebuild(range(1, 50)).data_dir).glob(pattern)).write_text("{}")
    assert rebuild(range(50)).info.splits.total_num_examples == 50


def test_moves_in_s3_are_warned_of(rebuild, bucket, warned):
    rebuild(range(1, 50), data_dir=bucket)
    rebuild(range(50), data_dir=bucket)
    assert "from train to test" in warned()
