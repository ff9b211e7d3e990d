"""The stateless permutation is a bijection, is uniform, and never changes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.loading.order.permutation import FullShuffle, derive_key, derive_keys, permute_each


def permutation(count, key):
    return FullShuffle().permute(np.arange(count), count, key)


def permutations(count, how_many, places=None):
    """Returns a row for each of some epochs, with what its order has at these places."""
    places = np.arange(count) if places is None else np.array(places)
    keys = derive_keys(derive_key(7), np.arange(how_many))
    flat = permute_each(np.tile(places, how_many), count, np.repeat(keys, len(places)))
    return flat.reshape(how_many, -1)


def deviations_from_uniform(outcomes, possible):
    """Returns how many standard deviations the chi-squared statistic lies from its mean."""
    counts = np.unique(outcomes, return_counts=True)[1]
    counts = np.pad(counts, (0, possible - len(counts)))
    chi_squared = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return abs(chi_squared - (possible - 1)) / math.sqrt(2 * (possible - 1))


@pytest.fixture
def compiled(tune):
    tune(uncompiled_steps=0)


@given(st.integers(1, 700), st.integers(0, 2**63 - 1))
def test_every_number_comes_once(count, key):
    assert sorted(permutation(count, key)) == list(range(count))


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (10, [2, 8, 9, 0]),
        (195, [175, 8, 70, 97]),
        (196, [104, 0, 35, 95]),
        (64515, [7189, 8086, 19929, 32131]),
        (64516, [2317, 17101, 15427, 5527]),
        (60000000, [26539257, 27405338, 13036584, 42399525]),
        (1000000000000, [327889251284, 989511275388, 628407894031, 341641660282]),
    ],
)
def test_the_orders_that_checkpoints_rely_on_stay_the_same(count, expected, both_kernel_modes):
    assert FullShuffle().permute(np.arange(4), count, derive_key(0, 0)).tolist() == expected


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6])
def test_all_orders_of_a_few_examples_are_equally_likely(count, compiled):
    orders = permutations(count, 40_000) @ count ** np.arange(count)
    assert deviations_from_uniform(orders, math.factorial(count)) < 4


@pytest.mark.parametrize("count", [9, 16, 35, 196, 255])
def test_neighbours_go_to_any_two_places(count, compiled):
    pairs = permutations(count, 200_000, [0, 1]) @ [count, 1]
    assert deviations_from_uniform(pairs, count * (count - 1)) < 4


@pytest.mark.parametrize("count", [9, 15, 25, 64])
def test_odd_and_even_permutations_are_equally_likely(count, compiled):
    orders = permutations(count, 1000)
    inversions = np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=(1, 2))
    assert 0.44 < (inversions % 2).mean() < 0.56


@pytest.mark.parametrize("lag", [1, 2, 1002])
def test_a_large_order_has_no_pattern_between_nearby_places(lag, compiled):
    cells = permutation(1_000_000, derive_key(3)) // 10_000
    assert deviations_from_uniform(cells[lag:] * 100 + cells[:-lag], 10_000) < 4


def test_seeds_share_no_epochs():
    assert len({derive_key(seed, epoch) for seed in range(30) for epoch in range(30)}) == 900


@pytest.mark.parametrize("place", [-1, 5])
def test_a_place_out_of_range_is_refused(place):
    with pytest.raises(IndexError):
        FullShuffle().permute(np.array([place]), 5, 0)
