"""The block shuffle, and the choice between it and the full one."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.core.tuning import GB, MB
from shardsmith.loading.order import blocks as blocks_module
from shardsmith.loading.order.blocks import Blocks, BlockShuffle, shuffle_for
from shardsmith.loading.order.permutation import FullShuffle

layouts = st.builds(Blocks, st.integers(1, 2000), st.integers(1, 40), st.integers(1, 12))
keys = st.integers(0, 2**63 - 1)


class Split:
    """Has what the choice of a shuffle looks at."""

    def __init__(self, size, is_remote=False, record_bytes=100):
        self.size, self.is_remote, self.record_bytes = size, is_remote, record_bytes

    def __len__(self):
        return self.size // self.record_bytes


def epoch(blocks, key):
    return BlockShuffle(blocks).permute(np.arange(blocks.records), blocks.records, key)


@pytest.fixture
def memory(monkeypatch):
    return lambda size: monkeypatch.setattr(blocks_module, "available_memory", lambda: size)


@given(layouts, keys)
def test_each_example_comes_once(blocks, key):
    assert sorted(epoch(blocks, key)) == list(range(blocks.records))


@given(layouts, keys)
def test_a_place_does_not_depend_on_the_others_that_are_asked_for(blocks, key):
    places = np.random.default_rng(key).integers(blocks.records, size=5)
    numbers = BlockShuffle(blocks).permute(places, blocks.records, key)
    assert numbers.tolist() == epoch(blocks, key)[places].tolist()


@given(layouts, keys, st.floats(0, 1))
def test_each_example_of_a_subset_comes_once(blocks, key, share):
    kept = np.flatnonzero(np.random.default_rng(key).random(blocks.records) < share)
    shuffle = BlockShuffle(blocks).within(kept.astype(np.uint32))
    assert sorted(shuffle.permute(np.arange(len(kept)), len(kept), key)) == list(range(len(kept)))


@pytest.mark.parametrize("share", [1, 0.2])
def test_no_more_blocks_are_in_use_at_once_than_a_window_has(share):
    kept = np.flatnonzero(np.random.default_rng(0).random(20_003) < share)
    shuffle = BlockShuffle(Blocks(20_003, 100, 8))
    shuffle = shuffle if share == 1 else shuffle.within(kept)
    blocks = kept[shuffle.permute(np.arange(len(kept)), len(kept), 5)] // 100
    in_use = np.zeros(len(kept), int)
    for block in set(blocks):
        places = np.flatnonzero(blocks == block)
        in_use[places[0] : places[-1] + 1] += 1
    assert in_use.max() == 8


def test_batches_of_data_sorted_by_class_have_every_class():
    classes = epoch(Blocks(200_000, 100, 128), 1) // 20_000
    assert min(len(set(batch)) for batch in classes.reshape(-1, 200)) == 10


def test_a_few_windows_have_every_class_even_of_more_than_a_window_has_blocks():
    classes = epoch(Blocks(64_000, 10, 16), 1) // 1000
    assert len(set(classes[: 8 * 160])) == 64


def test_any_block_comes_first_about_equally_often():
    shuffle = BlockShuffle(Blocks(240, 10, 4))
    firsts = [shuffle.permute(np.zeros(1, int), 240, key)[0] // 10 for key in range(1200)]
    assert np.bincount(firsts, minlength=24) == pytest.approx(np.full(24, 50), abs=25)


def test_windows_are_made_of_other_blocks_in_another_epoch():
    def windows(key):
        return set(map(frozenset, epoch(Blocks(8000, 10, 8), key).reshape(-1, 80) // 10))

    assert not windows(1) & windows(2)


def test_data_that_fits_one_window_comes_as_in_a_full_shuffle():
    expected = FullShuffle().permute(np.arange(75), 75, 3)
    assert epoch(Blocks(75, 10, 8), 3).tolist() == expected.tolist()


def test_the_last_examples_of_a_terabyte_take_little_memory():
    split = Split(1000 * GB)
    shuffle, places = shuffle_for(split), np.arange(len(split) - 100, len(split))
    shuffle.permute(places, len(split), 0)  # This may compile.
    tracemalloc.start()
    shuffle.permute(places, len(split), 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * MB


def test_a_pickled_shuffle_gives_the_same_order():
    shuffle = pickle.loads(pickle.dumps(BlockShuffle(Blocks(500, 10, 4))))
    assert shuffle.permute(np.arange(500), 500, 2).tolist() == epoch(Blocks(500, 10, 4), 2).tolist()


@pytest.mark.parametrize("available", [1 * GB, 1000 * GB])
@pytest.mark.parametrize(
    ("split", "choice", "kind"),
    [
        (Split(32 * GB), True, FullShuffle),
        (Split(33 * GB), True, BlockShuffle),
        (Split(1 * GB, is_remote=True), True, BlockShuffle),
        (Split(1 * GB), "blocks", BlockShuffle),
        (Split(33 * GB, is_remote=True), "full", FullShuffle),
        (Split(33 * GB, is_remote=True, record_bytes=MB), True, FullShuffle),
    ],
)
def test_the_choice_depends_on_the_data_and_not_on_memory(memory, available, split, choice, kind):
    memory(available)
    assert type(shuffle_for(split, choice)) is kind


def test_classes_share_a_window():
    assert shuffle_for(Split(33 * GB), streams=4).blocks.stripes == 32


def test_more_classes_than_a_window_has_blocks_are_shuffled_in_full():
    assert type(shuffle_for(Split(33 * GB), streams=129)) is FullShuffle


def test_a_full_shuffle_of_more_than_the_memory_is_warned_of(memory, warned):
    memory(4 * GB)
    shuffle_for(Split(5 * GB))
    assert "The split has 5.0 GB, and this process may use 4.0 GB" in warned()


@pytest.mark.parametrize("choice", ["full", "blocks"])
def test_choosing_a_shuffle_ends_the_warning(memory, warned, choice):
    memory(4 * GB)
    shuffle_for(Split(5 * GB), choice)
    assert warned() == ""


def test_the_order_stays_as_checkpoints_know_it():
    split = Split(33 * GB)
    numbers = shuffle_for(split).permute(np.array([0, 1, 10**6, 3 * 10**8]), len(split), 7)
    assert numbers.tolist() == [329679361, 18153219, 126364857, 21748739]
