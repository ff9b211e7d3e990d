"""Reads the splits of images and grids from the table that describes them."""

import numpy as np
import pandas as pd

from shardsmith.core.findings import Findings
from shardsmith.errors import ProblemKind, counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, SPLIT_WORDS
from shardsmith.layouts.splits.from_rows import SPLIT_COLUMNS
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.options import Options


def is_split_list(table: WholeTable) -> bool:
    """Tells whether a table only lists the names in each split, as Pascal VOC's do."""
    return len(table.columns) == 1 and table.sources[0].split is not None


def splits_of_rows(table: WholeTable, options: Options) -> pd.Series:
    """Returns each row's split, or "": from a column such as `split`, or else from its file."""
    if not shares_of(options):
        for words in _split_columns(table).values():
            if words.isin([*SPLIT_WORDS, ""]).all():
                return words.map(SPLIT_WORDS).fillna(table.places.split)
    return table.places.split


def _split_columns(table: WholeTable) -> dict[str, pd.Series]:
    """Returns, in lower case, the columns that are named like splits and name at least one."""
    columns = {
        name: values.fillna("").str.strip().str.lower()
        for name, values in table.texts.items()
        if name.lower() in SPLIT_COLUMNS
    }
    return {name: words for name, words in columns.items() if words.isin(list(SPLIT_WORDS)).any()}


def warn_of_unread_split_column(table: WholeTable, options: Options, findings: Findings) -> None:
    """Warns of a column of splits that gave none, because of some other words in it."""
    if shares_of(options) or options.split_by:
        return
    for name, words in _split_columns(table).items():
        unknown = words[~words.isin([*SPLIT_WORDS, ""])].unique()
        if len(unknown):
            findings.warn(
                f"Took no splits from column {name!r} of {table.file}, which also holds "
                f"{list_some(unknown, 4)}. Write train, validation or test in every cell."
            )


def warn_of_crossed_splits(
    examples: FileExamples,
    matches: pd.DataFrame,
    row_splits: pd.Series,
    table_split: str | None,
    table_name: str,
    findings: Findings,
) -> None:
    """Warns of files that their paths hold out of training, and whose rows are of another split.

    Args:
        examples: The examples, with any splits that their folders gave.
        matches: The examples (`left`) and the rows (`right`) that go together.
        row_splits: Each row's split, or "".
        table_split: The split in the table's name. One `train.csv` often covers validation too.
        table_name: What messages call the table.
        findings: Where the warning goes.
    """
    of_files = np.array([split or DEFAULT_SPLIT for split in examples.splits])[matches.left]
    of_rows = row_splits.to_numpy(str)[matches.right]
    is_moved = (of_rows != "") & (of_files != DEFAULT_SPLIT) & (of_files != of_rows)
    is_borrowed = (of_rows == "") & (of_files == "test") & (table_split == DEFAULT_SPLIT)
    names = [examples.files[index].name for index in matches.left[is_moved | is_borrowed].unique()]
    if names:
        findings.warn(
            f"{table_name} has rows of another split for {counted(len(names), 'file')}: "
            f"{list_some(names, 4)}. Make the folders and the table agree, or set "
            "splits_from_names to false if the folders are no splits."
        )


def with_splits_of_rows(
    examples: FileExamples,
    matches: pd.DataFrame,
    row_splits: pd.Series,
    table_name: str,
    findings: Findings,
) -> FileExamples:
    """Gives each example the split of its rows, and rejects those whose rows disagree.

    Args:
        examples: The examples, with any splits that their folders gave.
        matches: The examples (`left`) and the rows (`right`) that go together.
        row_splits: Each row's split, or "".
        table_name: What messages call the table.
        findings: Where the problems go.
    """
    matches = matches.assign(split=row_splits.to_numpy(str)[matches.right])
    matches = matches[matches.split != ""].drop_duplicates(["left", "split"])
    examples = examples.with_splits(dict(zip(matches.left, matches.split.tolist(), strict=True)))
    straddling = matches.left[matches.left.duplicated() & examples.is_kept[matches.left]]
    reason = f"{table_name} puts it in more than one split."
    return examples.reject(straddling.tolist(), reason, ProblemKind.DUPLICATE, findings)
