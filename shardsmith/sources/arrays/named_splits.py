"""Finds the splits that the names of a file's arrays give, as `x_train` and `test/x` do."""

import dataclasses
import re

from shardsmith.core.names import SPLIT_WORDS
from shardsmith.option_values import parse_variables
from shardsmith.options import Options
from shardsmith.sources.arrays.selection import Arrays
from shardsmith.sources.arrays.stored import StoredArray

_SPLIT_WORD = re.compile(
    r"^(?P<before>{0})[/_-]|[/_-](?P<after>{0})$".format("|".join(SPLIT_WORDS)), re.IGNORECASE
)


def arrays_by_split(arrays: Arrays, options: Options) -> dict[str, Arrays]:
    """Returns each split's arrays without its word in their names, or nothing if there are none.

    An array that names no split is in all of them. To tell splits from words such as the last of
    `max_val`, some array must be there for training and for another split too.
    """
    own: dict[str, dict[str, StoredArray]] = {}
    shared = {}
    for name, array in arrays.items():
        if match := _SPLIT_WORD.search(name):
            split = SPLIT_WORDS[(match["before"] or match["after"]).lower()]
            plain = name[: match.start()] + name[match.end() :]
            if plain in own.setdefault(split, {}) or plain in arrays:
                return {}
            own[split][plain] = dataclasses.replace(array, name=plain)
        else:
            shared[name] = array
    held_out = {name for split in own if split != "train" for name in own[split]}
    if options.splits_from_names is False or held_out.isdisjoint(own.get("train", ())):
        return {}
    spellings = parse_variables(options.variables or ()).values()
    wanted = {name.strip().lstrip("/") for spelled in spellings for name in spelled.split("+")}
    if wanted and wanted.isdisjoint(own["train"]):  # They are named in full.
        return {}
    return {split: shared | own[split] for split in own}
