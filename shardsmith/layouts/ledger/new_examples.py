"""Tells the new examples of an append from the old, and refuses it if an old one has changed."""

import collections
import dataclasses
import itertools
import os
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core.earlier import Earlier
from shardsmith.core.tasks import Workspace
from shardsmith.errors import counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.ledger.digests import combine, digest_values
from shardsmith.layouts.ledger.entries import FACTS, FILE, VALUE
from shardsmith.layouts.ledger.misfits import refuse_misfit_files, refuse_misfit_values
from shardsmith.sources.media.medium import Media
from shardsmith.storage import paths
from shardsmith.storage.ledger_file import read_ledger

_NAME_WIDTH = 200


def find_new(
    examples: FileExamples,
    ledger: pa.Table,
    loaders: Mapping[str, Media],
    earlier: Earlier,
    workspace: Workspace,
) -> np.ndarray:
    """Tells of each kept example whether the earlier dataset lacks it.

    Args:
        examples: All the examples of the source.
        ledger: The rows of those that are kept.
        loaders: The media, as they hold all of those.
        earlier: The dataset that is appended to.
        workspace: What knows the source's files.

    Raises:
        DataError: If an old example has changed, or a new one does not fit.
    """
    refuse_misfit_values(examples, earlier)
    stored = read_ledger(earlier.folder)
    if stored is None:
        is_new = _find_new_by_files(examples, earlier, workspace)
    else:
        is_new = _compare(stored, ledger, earlier)
    kept = np.flatnonzero(examples.is_kept)
    for name, column in examples.media_columns.items():
        media = column.media.inheriting(workspace.inherited)
        unsettled = dataclasses.replace(column, media=media)
        refuse_misfit_files(unsettled, loaders[name], kept[~is_new], kept[is_new], earlier)
    return is_new


def _compare(stored: pa.Table, ledger: pa.Table, earlier: Earlier) -> np.ndarray:
    """Tells which rows of a ledger are new, and makes sure that it has all the stored ones."""
    _refuse_other_features(stored, ledger, earlier)
    compared = [name for name in stored.column_names if not name.startswith(FACTS)]
    before = pd.DataFrame({name: digest_values(stored[name]) for name in compared})
    after = pd.DataFrame({name: digest_values(ledger[name]) for name in compared})
    old_keys, keys = _keys(before), _keys(after)
    is_new, is_gone = ~keys.isin(old_keys), ~old_keys.isin(keys)
    if is_gone.any():
        names = stored["name"].filter(is_gone).to_pylist()
        raise earlier.refusal(_describe_changes(names, before[is_gone], after[is_new]))
    return is_new


def _keys(digests: pd.DataFrame) -> pd.Index:
    """Returns a number for each row. Rows that are alike differ by how many came before."""
    rows = pd.Series(combine(digests.to_numpy().T, len(digests)))
    repeats = rows.groupby(rows, sort=False).cumcount()
    return pd.Index(rows.to_numpy() + repeats.to_numpy(np.uint64))


def _refuse_other_features(stored: pa.Table, ledger: pa.Table, earlier: Earlier) -> None:
    before, after = (
        {name.partition("/")[2] for name in table.column_names} for table in (stored, ledger)
    )
    if gained := sorted(after - before):
        raise earlier.refusal(f"The source gives {list_some(gained)}, which the dataset lacks.")
    if lost := sorted(before - after):
        raise earlier.refusal(f"The dataset has {list_some(lost)}, which the source does not give.")


def _describe_changes(names: list[str], gone: pd.DataFrame, new: pd.DataFrame) -> str:
    """Says what became of some old examples, given their digests and those of the new ones."""
    successors = new.drop_duplicates("name").set_index("name")
    has_successor = gone["name"].isin(successors.index).to_numpy()
    changed = gone[has_successor].set_index("name")
    differences = iter((changed != successors.loc[changed.index]).idxmax(axis=1))
    names_by_column = collections.defaultdict(list)
    for name, is_there in zip(names, has_successor, strict=True):
        names_by_column[next(differences) if is_there else None].append(name)
    return " ".join(
        f"{counted(len(own), 'example')} of the dataset would {_fate(column)}: "
        f"{list_some(dict.fromkeys(own), width=_NAME_WIDTH)}."
        for column, own in names_by_column.items()
    )


def _fate(column: str | None) -> str:
    if column is None:
        return "be left out"
    if column.startswith(FILE):
        return f"get another file for {column.removeprefix(FILE)!r}"
    if column.startswith(VALUE):
        return f"change in {column.removeprefix(VALUE)!r}"
    return "move to another split"


def _find_new_by_files(
    examples: FileExamples, earlier: Earlier, workspace: Workspace
) -> np.ndarray:
    """Tells which kept examples are new from their files alone, for a dataset with no ledger."""
    columns = examples.media_columns.values()
    media = {paths.absolute(file.location) for column in columns for file in column.files}
    others = [name for name in workspace.sizes if name not in media]
    unsure = [name for name in others if earlier.is_new(name) or earlier.has_changed(name)]
    are_new = np.array([[earlier.is_new(file.location) for file in each.files] for each in columns])
    if next(iter(columns)).media.options.unmatched == "keep":  # It may be there, with a blank.
        is_partly_new = np.ptp(are_new.astype(int), axis=0) > 0
        unsure += [file.name for file in itertools.compress(examples.files, is_partly_new)]
    if unsure:
        raise earlier.refusal(
            "The dataset has no ledger, as those of earlier releases have none. So nothing shows "
            f"whether {list_some(map(os.path.basename, unsure))} would change its examples."
        )
    return are_new[:, examples.is_kept].max(axis=0)
