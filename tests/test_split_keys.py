"""Checks that the rows of one key share a split, however the key is spelled."""

import pandas as pd
import pytest

from tests.helpers import column

USERS = range(40)
HALVES = {"splits": {"train": 0.5, "test": 0.5}, "split_by": "user"}


def table(spelling, users=USERS):
    return "n,user\n" + "".join(f"{user},{spelling.format(user)}\n" for user in users)


def released_split(key):
    """Computes the split of a key as the released hash does, in Python's own integers."""
    state = 0xCBF29CE484222325
    for byte in key.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return "train" if state ^ state >> 31 < 2**63 else "test"


def in_both_splits(built):
    return set(column(built, "n", "train")) & set(column(built, "n", "test"))


@pytest.mark.parametrize(
    ("first", "second"),
    [("{}", "{}.0"), ("{}.0", "{}.00"), ("{}", "{} "), ("{}", "{}e0"), ("{}.5", "{}.50")],
)
def test_spellings_of_a_key_share_a_split(write, build, source, first, second):
    write("a.csv", table(first))
    write("b.csv", table(second))
    assert in_both_splits(build(source, **HALVES)) == set()


def test_large_key_shares_a_split_with_its_float(build, write, source):
    frame = pd.DataFrame({"n": USERS, "user": [10**11 + user for user in USERS]})
    write("a.parquet", frame.to_parquet())
    write("b.parquet", frame.astype({"user": float}).to_parquet())
    assert in_both_splits(build(source, **HALVES, columns=["n"])) == set()


def test_spellings_share_a_split_among_text_keys(write, build, source):
    write("a.csv", table("{}") + table("u{}", range(100, 140)).partition("\n")[2])
    write("b.csv", table("{}.0"))
    assert in_both_splits(build(source, **HALVES)) == set()


@pytest.mark.parametrize("others", [[], range(100, 110)])
def test_keys_spelled_one_way_do_not_move(write, build, source, others):
    write("a.csv", table("{}.0", [*USERS, *others]))
    if others:
        write("b.csv", table("{}", others))
    in_test = [user for user in column(build(source, **HALVES), "n", "test") if user in USERS]
    assert in_test == [user for user in USERS if released_split(f"{user}.0") == "test"]


def test_text_keys_that_are_equal_as_numbers_do_not_move(write, build, source):
    write("a.csv", table("{}.10"))
    write("b.csv", table("{}.1"))
    built = build(source, **HALVES, features={"user": "text"})
    assert {released_split(key) for key in column(built, "user", "test")} == {"test"}
