"""Matches two series of keys, as people spell them: in any case, with or without zero padding.

Matches are a DataFrame with the columns `left` and `right`, which hold the keys' indices.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import TEXT, to_numpy


def texts(values: Any) -> pd.Series:
    """Returns values as a series of strings, on which pandas works without a Python loop."""
    return pd.Series(pd.array(values, "string[pyarrow]"))


def tidy(keys: pd.Series) -> pd.Series:
    """Drops empty keys, and what no one means by a key: outer spaces, `./`, the kind of slash."""
    keys = keys.dropna().str.strip().str.replace("\\", "/", regex=False)
    return keys[keys != ""].str.replace(r"^(\.?/)+", "", regex=True)


def folded(keys: pd.Series) -> pd.Series:
    """Returns the keys in one letter case and Unicode form."""
    is_ascii = not keys.str.contains(r"[^\x00-\x7f]").any()
    return (keys if is_ascii else keys.str.normalize("NFC")).str.lower()


def spellings(keys: pd.Series) -> list[pd.Series]:
    """Returns ever looser spellings: as written, folded, and unpadded."""
    in_one_case = folded(keys)
    unpadded = in_one_case.str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)
    return [keys, in_one_case, unpadded]


def is_among(keys: pd.Series, others: pd.Series) -> np.ndarray:
    """Tells which keys are among the others. pandas' `isin` would take those one by one."""
    return to_numpy(pc.is_in(pa.array(keys, TEXT), pa.array(others, TEXT)))


def match_exactly(left: pd.Series, right: pd.Series) -> pd.DataFrame:
    """Returns the matches of keys that are equal."""
    left_table = pd.DataFrame({"key": left.array, "left": np.asarray(left.index)})
    right_table = pd.DataFrame({"key": right.array, "right": np.asarray(right.index)})
    return left_table.merge(right_table, on="key")[["left", "right"]].drop_duplicates()


def match_keys(left: pd.Series, right: pd.Series) -> pd.DataFrame:
    """Returns the matches in every spelling, each with a `rank`: the looser, the higher."""
    matches = []
    both_sides = zip(spellings(left), spellings(right), strict=True)
    for rank, (left_keys, right_keys) in enumerate(both_sides):
        is_new_spelling = rank == 0 or not (left_keys.equals(left) and right_keys.equals(right))
        if is_new_spelling:
            matches.append(match_exactly(left_keys, right_keys).assign(rank=rank))
    return pd.concat(matches, ignore_index=True)


def best_matches(matches: pd.DataFrame) -> pd.DataFrame:
    """Keeps the matches for which neither side has one of a lower rank."""
    is_best_for_left = matches["rank"] == matches.groupby("left")["rank"].transform("min")
    is_best_for_right = matches["rank"] == matches.groupby("right")["rank"].transform("min")
    best = matches.loc[is_best_for_left & is_best_for_right, ["left", "right"]]
    return best.drop_duplicates().reset_index(drop=True)
