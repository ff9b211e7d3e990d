"""Finds which column of a table names the files."""

import dataclasses
import posixpath
import re
from collections.abc import Mapping, Sequence

import pandas as pd

from shardsmith.errors import DataError, list_some
from shardsmith.layouts.join import file_ids, key_matching
from shardsmith.layouts.join.file_ids import IdRule

_KEY_NAMES = re.compile(
    r"(?i:(^|[\W_])(id|idx|index|key|file|files|filename|fname|path|filepath|image|img|photo|sku)"
    r"($|[\W_]))|[a-z](Id|ID)$"
)
_COLUMNS_SHOWN = 3


@dataclasses.dataclass(frozen=True)
class Key:
    """A column, and a rule that reads the column's values from the names of files.

    Attributes:
        match_count: How many distinct ids they share, in a sample of the files.
    """

    column: str
    id_rule: IdRule
    match_count: int


def is_key_name(column: str) -> bool:
    """Tells whether a column is named like a key, such as `image_id` or `path`."""
    return _KEY_NAMES.search(column) is not None


def find_key(
    file_paths: pd.Series, columns: Mapping[str, pd.Series], id_rules: Sequence[IdRule]
) -> Key | None:
    """Returns the column and rule that match the most files, or None if none matches any.

    A column that is named like a key wins with only half as many matches.

    Raises:
        DataError: If two are as good, and would pair files and rows differently.
    """
    file_paths = file_ids.sample(file_paths)
    tidied = {name: key_matching.tidy(keys) for name, keys in _eligible(columns).items()}
    first_keys = [keys[: file_ids.SAMPLE_SIZE] for keys in tidied.values()]
    row_keys = pd.concat([key_matching.texts([]), *first_keys])
    ids_by_rule = {rule: _loosest(rule.ids(file_paths, row_keys)) for rule in id_rules}
    keys_by_column = {name: _loosest(keys) for name, keys in tidied.items()}

    candidates = _matching_keys(ids_by_rule, keys_by_column)
    if not candidates:
        return None
    most = max(key.match_count for key in candidates)
    well_named = [k for k in candidates if is_key_name(k.column) and 2 * k.match_count >= most]
    best, *rivals = sorted(well_named or candidates, key=_order_of_merit)

    def matches_of(key: Key) -> set[tuple[int, int]]:
        matches = key_matching.match_exactly(ids_by_rule[key.id_rule], keys_by_column[key.column])
        return set(matches.itertuples(index=False))

    for rival in rivals:
        is_as_good = _order_of_merit(rival) == _order_of_merit(best)
        if is_as_good and best.match_count > 1 and matches_of(rival) != matches_of(best):
            raise _tie_error(best, rival, file_paths.iloc[0])
    return best


def refuse_disagreement(
    file_paths: pd.Series, keys: Sequence[Key], columns: Sequence[pd.Series]
) -> None:
    """Raises a `DataError` if two keys, each with its column, give some file different rows."""
    file_paths = file_ids.sample(file_paths)
    rows_by_file = []
    for key, column in zip(keys, map(key_matching.tidy, columns), strict=True):
        matches = key_matching.match_keys(key.id_rule.ids(file_paths, column), column)
        rows_by_file.append(key_matching.best_matches(matches).groupby("left").right.min())
    first, second = rows_by_file[0].align(rows_by_file[1], join="inner")
    if (first != second).any():
        raise _tie_error(keys[0], keys[1], file_paths.iloc[0])


def no_match_error(
    file_paths: pd.Series, columns: Mapping[str, pd.Series], table_file: str, pattern: str | None
) -> DataError:
    """Returns the error for a table that names no file, with a sample of both sides."""
    if pattern:
        what, ids = "ids in file names", IdRule(pattern).ids(file_paths, file_paths)
    else:
        what, ids = "files", file_ids.base_names(file_paths)
    no_ids = f"none, in names like {posixpath.basename(file_paths.iloc[0])!r}"
    lines = [
        f"No file matches a row of {table_file}.",
        f"  {what}: {list_some(ids[:6], 5) or no_ids}",
    ]
    likely_columns = [name for name in columns if is_key_name(name)] or list(columns)
    for name in likely_columns[:_COLUMNS_SHOWN]:
        lines.append(f"  column {name!r}: {list_some(columns[name].dropna()[:6], 5)}")
    if file_ids.base_names(file_paths).isin(list(columns)).any():
        lines.append("Its columns name the files. If they are keys in JSON, set records to '*'.")
    lines.append(
        "Set id_column and id_pattern to say what to match. To read the files with no "
        "table, set metadata to ''; to read the table alone, set files."
    )
    return DataError("\n".join(lines))


def _matching_keys(
    ids_by_rule: dict[IdRule, pd.Series], keys_by_column: dict[str, pd.Series]
) -> list[Key]:
    all_ids = pd.concat(ids_by_rule.values())
    candidates = []
    for column, keys in keys_by_column.items():
        shared = _among(keys, all_ids)  # This is short, so each rule costs little.
        if shared.empty:
            continue
        for rule, ids in ids_by_rule.items():
            hits = _among(ids, shared)
            if not hits.empty:
                candidates.append(Key(column, rule, min(hits.nunique(), hits.index.nunique())))
    return candidates


def _order_of_merit(key: Key) -> tuple[int, int]:
    return -key.match_count, key.id_rule.rank


def _tie_error(best: Key, rival: Key, file_path: str) -> DataError:
    if rival.column != best.column:
        return DataError(
            f"Columns {best.column!r} and {rival.column!r} both match the file names. "
            "Set id_column to the right one."
        )
    return DataError(
        f"Two parts of names like {posixpath.basename(file_path)!r} match column {best.column!r}. "
        f"Set id_pattern to {best.id_rule.pattern!r} or {rival.id_rule.pattern!r}."
    )


def _eligible(columns: Mapping[str, pd.Series]) -> Mapping[str, pd.Series]:
    """Drops columns of numbers if another is named like a key: small numbers match by chance."""
    if not any(map(is_key_name, columns)):
        return columns
    return {
        name: keys
        for name, keys in columns.items()
        if is_key_name(name) or not keys.dropna().str.fullmatch(r"[-\d.]*").all()
    }


def _among(keys: pd.Series, others: pd.Series) -> pd.Series:
    return keys[key_matching.is_among(keys, others)]


def _loosest(keys: pd.Series) -> pd.Series:
    return key_matching.spellings(keys)[-1]
