"""Reads the splits of images and grids from the table that describes them."""

import pandas as pd

from shardsmith.core.findings import Findings
from shardsmith.errors import ProblemKind
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.splits.from_names import SPLIT_WORDS
from shardsmith.layouts.splits.from_rows import SPLIT_COLUMNS
from shardsmith.options import Options


def is_split_list(table: WholeTable) -> bool:
    """Tells whether a table only lists the names in each split, as Pascal VOC's do."""
    return len(table.columns) == 1 and table.sources[0].split is not None


def splits_of_rows(table: WholeTable, options: Options) -> pd.Series:
    """Returns each row's split, or "": from a column such as `split`, or else from its file."""
    if options.splits is None:
        for name, values in table.texts.items():
            if name.lower() in SPLIT_COLUMNS:
                splits = values.str.strip().str.lower().map(SPLIT_WORDS)
                if splits.notna().all():
                    return splits
    return table.places.split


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
