"""Names the `_present` flags, which tell a missing value from the filler stored in its place.

A column or field `x` that has missing values gets a bool `x_present` beside it. If items of its
lists are missing, it gets a list of bools `x_item_present`; for the items of those items it gets
`x_item_item_present`, and so on. A place where nothing is missing has no flag.
"""

from shardsmith.schema import types
from shardsmith.schema.types import Feature, features


def flag_name(name: str, depth: int) -> str:
    """Returns the name of the flag for the values that lie `depth` lists deep in a column."""
    return name + "_item" * depth + "_present"


def flag_feature(depth: int) -> Feature:
    """Returns the feature of such a flag: a bool, in as many sequences as the values are."""
    feature = types.number_feature(bool)
    for _ in range(depth):
        feature = features.Sequence(feature)
    return feature
