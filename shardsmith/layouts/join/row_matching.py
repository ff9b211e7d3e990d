"""Matches files with the rows of their metadata, and reports what is unmatched or doubled."""

import posixpath

import numpy as np
import pandas as pd

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, ProblemKind, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.join.metadata import Metadata
from shardsmith.layouts.splits.from_metadata import splits_of_rows
from shardsmith.layouts.splits.from_names import split_named_by
from shardsmith.options import Options
from shardsmith.sources.listing import Listing
from shardsmith.storage import paths

_OTHER_SPLIT_RANK = 10  # Worse than any spelling.
_ABSOLUTE_OR_UPWARD = r"(?:^|/)\.\.(?:/|$)|^/"


def match_rows(
    examples: FileExamples,
    file_paths: pd.Series,
    metadata: Metadata,
    listing: Listing,
    options: Options,
) -> pd.DataFrame:
    """Returns the examples (`left`) and rows (`right`) that go together.

    Where ids repeat across splits, the split decides.
    """
    keys = key_matching.tidy(_resolve_paths(metadata, listing))
    matches = key_matching.match_keys(metadata.key.id_rule.ids(file_paths, keys), keys)
    file_splits = np.array([split or "" for split in examples.splits])[matches.left]
    row_splits = splits_of_rows(metadata.table, options).to_numpy(str)[matches.right]
    table_split = split_named_by(metadata.candidate.name) or ""
    row_splits = np.where(row_splits == "", table_split, row_splits)
    crosses_splits = (file_splits != row_splits) & (file_splits != "") & (row_splits != "")
    matches["rank"] += np.where(crosses_splits, _OTHER_SPLIT_RANK, 0)
    return key_matching.best_matches(matches)


def reject_unmatched(
    examples: FileExamples,
    matches: pd.DataFrame,
    metadata: Metadata,
    options: Options,
    findings: Findings,
) -> FileExamples:
    """Reports the rows with no file, and rejects the files with no row."""
    table, column = metadata.table, metadata.key.column
    rows = np.setdiff1d(np.arange(len(table)), matches.right)
    reason = "no file has the id {}."
    findings.add_problems(table.problems_at(rows, column, reason, ProblemKind.NO_FILE))
    if options.unmatched == "keep":
        return examples
    unnamed = np.setdiff1d(np.flatnonzero(examples.is_kept), matches.left)
    reason = f"no row of {metadata.candidate.name} names it."
    return examples.reject(unnamed.tolist(), reason, ProblemKind.NO_ROW, findings)


def reject_shared_rows(
    examples: FileExamples,
    file_paths: pd.Series,
    matches: pd.DataFrame,
    metadata: Metadata,
    options: Options,
    findings: Findings,
) -> FileExamples:
    """Rejects the files that match one row together, unless `id_pattern` clearly means them to."""
    shared = matches[matches.right.duplicated(keep=False)]
    if options.id_pattern:  # It may well say that several pictures show one product.
        ids = metadata.key.id_rule.ids(file_paths, key_matching.texts([]))
        names = [posixpath.basename(examples.files[index].name) for index in shared.left]
        shared = shared.assign(
            id=ids[shared.left].array, stem=[posixpath.splitext(name)[0] for name in names]
        )
        has_same_stem = shared.duplicated(["right", "stem"])
        has_several_spellings = shared.groupby("right").id.transform("nunique") > 1
        shared = shared[shared.right.isin(shared.right[has_same_stem | has_several_spellings])]
    for row, indices in shared.groupby("right").left:
        listed = list_some(examples.files[index].name for index in indices)
        reason = f"{{}} matches {len(indices)} files: {listed}. If it should, set id_pattern."
        findings.add_problems(
            metadata.table.problems_at([row], metadata.key.column, reason, ProblemKind.DUPLICATE)
        )
    return examples.without(shared.left)


def reject_repeated_keys(
    examples: FileExamples, matches: pd.DataFrame, metadata: Metadata, findings: Findings
) -> FileExamples:
    """Rejects the files that have several rows."""
    repeated = matches[matches.left.duplicated(keep=False)]
    reason = "{} is in more than one row. To keep them all as a sequence, set group_as."
    table, column = metadata.table, metadata.key.column
    findings.add_problems(table.problems_at(repeated.right, column, reason, ProblemKind.DUPLICATE))
    return examples.without(repeated.left)


def _resolve_paths(metadata: Metadata, listing: Listing) -> pd.Series:
    """Returns the keys, with `..` resolved from the table's folder.

    Raises:
        DataError: If a key is a path that leaves the source.
    """
    table, column = metadata.table, metadata.key.column
    root = paths.absolute(listing.root)
    names = {file.location: file.name for file in listing.files}
    table_folder = posixpath.dirname(names.get(table.sources[0].location, ""))

    keys = table.texts[column].str.strip().str.replace("\\", "/", regex=False)
    unusual = keys[keys.str.contains(_ABSOLUTE_OR_UPWARD).fillna(False)]
    resolved, leaving = [], []
    for row, key in unusual.items():
        path = posixpath.normpath(posixpath.join(table_folder, key))
        resolved.append(path)
        is_elsewhere = key.startswith("/") and not key.startswith(f"{root}/") and paths.exists(key)
        if is_elsewhere or ".." in path.split("/"):
            leaving.append(row)
    if leaving:
        reason = "{} leaves the source folder."
        problems = table.problems_at(leaving, column, reason, ProblemKind.BAD_ROW)
        raise DataError.listing(problems, "Move the files in, or build from a folder above them.")
    keys.loc[unusual.index] = resolved
    return keys
