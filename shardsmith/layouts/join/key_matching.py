"""Finds which column of a table names files, and which rows go with which file."""

import dataclasses
import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import TEXT, to_numpy
from shardsmith.errors import DataError, list_some

_KEY_NAMES = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|file|files|filename|fname|path|filepath|image|img|photo|sku)"
    r"($|[\W_]))|[a-z](Id|ID)$"
)
_SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{1,4}$"
_MOST_PARTS = 6
_MOST_DEPTHS = 16
_FILES_SAMPLED = 500


class View(NamedTuple):
    """A way to read an id from a file's name."""

    pattern: str | None  # Its first group, in the name. None for the name or path itself.
    rank: int = 0  # Lower is more believable.

    def keys(self, names: pd.Series, row_keys: pd.Series) -> pd.Series:
        """Each file's keys. A path has one for each number of folders that `row_keys` show."""
        if self.pattern is None:
            depths = row_keys.str.count("/").unique()[:_MOST_DEPTHS].tolist() or [0]
            tails = [
                names.str.replace(rf"^.*/((?:[^/]*/){{{depth}}}[^/]*)$", r"\1", regex=True)
                for depth in depths
            ]
            whole = pd.concat(tails).str.lstrip("/")
            return pd.concat([whole, whole.str.replace(_SUFFIX, "", regex=True)])
        if "/" not in self.pattern:
            names = names.str.replace(r"^.*/", "", regex=True)
        return names.str.extract(self.pattern).iloc[:, 0].dropna()


@dataclasses.dataclass(frozen=True)
class Key:
    """A column and a view that agree."""

    column: str
    view: View
    matches: int  # Distinct ids, in a sample of the files.


def texts(values: Any) -> pd.Series:
    return pd.Series(pd.array(values, "string[pyarrow]"))


def tidy(keys: pd.Series) -> pd.Series:
    """Keys without what no one means by them: outer spaces, `./`, and the kind of slash."""
    keys = keys.dropna().str.strip().str.replace("\\", "/", regex=False)
    return keys[keys != ""].str.replace(r"^(\.?/)+", "", regex=True)


def foldings(keys: pd.Series) -> Iterator[pd.Series]:
    """Ever looser spellings: as written, in one case and Unicode form, without zero padding."""
    yield keys
    is_plain = keys.str.contains(r"[^\x00-\x7f]").sum() == 0
    yield (keys := (keys if is_plain else keys.str.normalize("NFC")).str.lower())
    yield keys.str.replace(r"(^|\D)0+(\d)", r"\1\2", regex=True)


def pair_up(left: pd.Series, right: pd.Series) -> pd.DataFrame:
    """The indices, `left` and `right`, of keys that match, with the `rank` of the spelling."""
    levels: list[pd.DataFrame] = []
    for rank, (ours, theirs) in enumerate(zip(foldings(left), foldings(right), strict=True)):
        if rank and ours.equals(left) and theirs.equals(right):
            continue
        found = pd.merge(_keyed(ours, "left"), _keyed(theirs, "right"), on="key")
        levels.append(found[["left", "right"]].drop_duplicates().assign(rank=rank))
    return pd.concat(levels, ignore_index=True)


def closest(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that neither side has a better one than."""
    is_best = [pairs.groupby(side)["rank"].transform("min") for side in ("left", "right")]
    best = pairs[(pairs["rank"] == is_best[0]) & (pairs["rank"] == is_best[1])]
    return best.drop_duplicates(["left", "right"])[["left", "right"]].reset_index(drop=True)


def find_key(names: pd.Series, table: dict[str, pd.Series], views: list[View]) -> Key | None:
    """The column and view that match the most files, or None if none matches any.

    Raises:
        DataError: If two are as good, and would pair files and rows differently.
    """
    names = names.iloc[:: max(1, len(names) // _FILES_SAMPLED)]
    columns = {name: tidy(keys) for name, keys in _eligible(table).items()}
    row_keys = pd.concat([texts([]), *(keys[:_FILES_SAMPLED] for keys in columns.values())])
    seen = {view: _loosest(view.keys(names, row_keys)) for view in views}
    loose = {name: _loosest(keys) for name, keys in columns.items()}
    found = [
        Key(name, view, min(hits.nunique(), hits.index.nunique()))
        for name, keys in loose.items()
        for shared in [_among(keys, pd.concat(seen.values()))]
        if len(shared)
        for view, ids in seen.items()
        if len(hits := _among(ids, shared))
    ]
    if not found:
        return None
    most = max(key.matches for key in found)
    found = [key for key in found if is_key_name(key.column) and 2 * key.matches >= most] or found
    found.sort(key=lambda key: (-key.matches, key.view.rank))
    best, *rivals = found

    def pairs(key: Key) -> set[tuple[int, int]]:
        sides = _keyed(seen[key.view], "left"), _keyed(loose[key.column], "right")
        return set(pd.merge(*sides, on="key")[["left", "right"]].itertuples(index=False))

    for rival in rivals:
        is_level = (rival.matches, rival.view.rank) == (best.matches, best.view.rank)
        if is_level and best.matches > 1 and pairs(rival) != pairs(best):
            raise DataError(
                f"Columns {best.column!r} and {rival.column!r} both match the file names. "
                "Set id_column to the right one."
                if rival.column != best.column
                else f"Two parts of names like {posixpath.basename(names.iloc[0])!r} match column "
                f"{best.column!r}. "
                f"Set id_pattern to {best.view.pattern!r} or {rival.view.pattern!r}."
            )
    return best


def no_match(
    names: pd.Series, table: dict[str, pd.Series], file: str, pattern: str | None
) -> DataError:
    columns = [name for name in table if is_key_name(name)] or list(table)
    ids = (
        View(pattern).keys(names, names) if pattern else names.str.replace(r"^.*/", "", regex=True)
    )
    lines = [f"  column {name!r}: {list_some(table[name].dropna()[:6], 5)}" for name in columns[:3]]
    found = list_some(ids[:6], 5) or f"none, in names like {posixpath.basename(names.iloc[0])!r}"
    return DataError(
        "\n".join(
            [
                f"No file matches a row of {file}.",
                f"  {'ids in file names' if pattern else 'files'}: {found}",
                *lines,
                "Set id_column and id_pattern to say what to match. To read the files with no "
                "table, set metadata to ''; to read the table alone, set files.",
            ]
        )
    )


def is_key_name(column: str) -> bool:
    return _KEY_NAMES.search(column) is not None


def _eligible(table: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Small numbers match by chance, so beside a column named like a key they are only values."""
    if not any(map(is_key_name, table)):
        return table
    return {
        name: keys
        for name, keys in table.items()
        if is_key_name(name) or not keys.dropna().str.fullmatch(r"[-\d.]*").all()
    }


def likely_views(names: pd.Series) -> Iterator[View]:
    """The name itself, and the parts of it that could be an id."""
    yield View(None)
    names = names.iloc[:: max(1, len(names) // _FILES_SAMPLED)]
    stems = names.str.replace(r"^.*/", "", regex=True).str.replace(_SUFFIX, "", regex=True).tolist()
    prefix = re.sub(r"[^\W_]+$", "", os.path.commonprefix(stems))
    ending = re.sub(r"[^\W_]+$", "", os.path.commonprefix([stem[::-1] for stem in stems]))[::-1]
    if prefix or ending:
        yield View(rf"^{re.escape(prefix)}(.+){re.escape(ending)}\.\w+$", 1)
    words = min(max(len(re.findall(r"[^_ .-]+", stem)) for stem in stems), _MOST_PARTS)
    for count in range(words if words > 1 else 0):
        yield View(rf"^(?:[^_ .-]+[_ .-]+){{{count}}}([^_ .-]+)", 2)
        yield View(rf"^((?:[^_ .-]+[_ .-]+){{{count}}}[^_ .-]+)", 3)
    runs = min(max(len(re.findall(r"\d+", stem)) for stem in stems), _MOST_PARTS)
    for count in range(runs):
        yield View(rf"(?:^|\D)(\d+)(?:\D+\d+){{{count}}}\D*\.\w+$", 4)


def _among(keys: pd.Series, others: pd.Series) -> pd.Series:
    """pandas' `isin` would take the others one by one."""
    return keys[to_numpy(pc.is_in(pa.array(keys, TEXT), pa.array(others, TEXT)))]


def _loosest(keys: pd.Series) -> pd.Series:
    return list(foldings(keys))[-1]


def _keyed(keys: pd.Series, side: str) -> pd.DataFrame:
    return pd.DataFrame({"key": keys.array, side: np.asarray(keys.index)})
