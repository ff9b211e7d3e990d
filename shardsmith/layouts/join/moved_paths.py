"""Finds the files that a table names by the paths that they had on another machine."""

import posixpath

import pandas as pd

from shardsmith.layouts.join import file_ids, key_matching
from shardsmith.layouts.join.file_ids import IdRule
from shardsmith.layouts.join.key_matching import folded

_PATH_OF_A_FILE = r"[/\\].*\.[A-Za-z]\w{1,4}\s*$"
_ROOTED = r"\s*(?:[/\\~]|\w+:)"  # From the root, the home folder, a drive or a URL's scheme.
_MAX_FOLDERS = 32


def with_local_paths(
    keys: pd.Series, file_paths: pd.Series, root: str, table_folders: pd.Series
) -> pd.Series | None:
    """Returns the keys with `/content/img/a.png` as the path of `img/a.png`, or None for no change.

    A key must end with the whole of a file's name, from the source's folder or from the table's.
    The longest such name wins, unless another key names that file too.

    Args:
        keys: A column of a table.
        file_paths: The files' absolute paths.
        root: The start of those paths, which is the source's folder.
        table_folders: For each row, the folder of its table within the source.
    """
    if not file_ids.sample(keys).str.contains(_PATH_OF_A_FILE).any():
        return None
    tidied = key_matching.tidy(keys)
    names = folded(file_paths.str.removeprefix(f"{root}/"))
    if key_matching.is_among(folded(tidied), names).all():  # The usual case, made quick.
        return None

    upward = _resolve_upward(tidied, table_folders)
    tidied[upward.index] = key_matching.tidy(f"{root}/" + upward)
    as_written = key_matching.match_keys(IdRule(None).ids(file_paths, tidied), tidied)
    strangers = tidied.drop(upward.index.union(as_written.right.unique()))
    if len(as_written):  # Then another relative path is that of a file which is missing.
        strangers = strangers[keys[strangers.index].str.match(_ROOTED)]
    matches = _match_endings(folded(strangers), folded(table_folders), names)
    matches["key"] = tidied[matches.right].array
    is_contested = matches.groupby("left").key.transform("nunique") > 1
    is_ambiguous = matches.right.duplicated(keep=False)
    matches = matches[~(is_contested | is_ambiguous | matches.left.isin(as_written.left))]
    if matches.empty and upward.empty:
        return None
    local = keys.copy()
    local[upward.index] = f"{root}/" + upward
    local[matches.right] = file_paths[matches.left].array
    return local


def _resolve_upward(keys: pd.Series, table_folders: pd.Series) -> pd.Series:
    """Returns the names in the source of the keys such as `../img/a.png` that stay within it."""
    keys = keys[keys.str.contains(r"(?:^|/)\.\./")]
    joined = map(posixpath.join, table_folders[keys.index], keys)
    names = key_matching.texts(list(map(posixpath.normpath, joined))).set_axis(keys.index)
    return names[~names.str.startswith("../")]


def _match_endings(keys: pd.Series, table_folders: pd.Series, names: pd.Series) -> pd.DataFrame:
    """Matches names (`left`) with the keys (`right`) whose longest known ending they are."""
    found = [key_matching.match_exactly(names[:0], keys[:0])]
    for _ in range(_MAX_FOLDERS):
        keys = keys[keys.str.contains("/", regex=False)].str.replace(r"^[^/]*/", "", regex=True)
        if keys.empty:
            break
        from_table = (table_folders[keys.index] + "/" + keys).str.lstrip("/")
        for endings in (from_table, keys):
            found.append(key_matching.match_exactly(names, endings[keys.index]))
            keys = keys.drop(found[-1].right.unique())
    return pd.concat(found, ignore_index=True)
