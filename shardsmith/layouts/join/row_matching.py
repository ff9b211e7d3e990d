"""Matches files with the rows of their metadata, and reports what is unmatched or doubled."""

import os
import posixpath

import numpy as np
import pandas as pd

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, ProblemKind, counted, list_some
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.join.candidates import are_homes, folders_above
from shardsmith.layouts.join.metadata import Metadata
from shardsmith.layouts.splits.from_metadata import splits_of_rows
from shardsmith.layouts.splits.from_names import split_named_by
from shardsmith.layouts.splits.shared_groups import warn_of_shared_groups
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
    ids = metadata.key.id_rule.ids(file_paths, keys)
    matches = key_matching.match_keys(*_kept_at_home(ids, keys, examples, metadata))
    file_splits = np.array([split or "" for split in examples.splits])[matches.left]
    row_splits = splits_of_rows(metadata.table, options).to_numpy(str)[matches.right]
    table_split = split_named_by(metadata.candidate.name) or ""
    row_splits = np.where(row_splits == "", table_split, row_splits)
    crosses_splits = (file_splits != row_splits) & (file_splits != "") & (row_splits != "")
    matches["rank"] += np.where(crosses_splits, _OTHER_SPLIT_RANK, 0)
    return key_matching.best_matches(matches)


def _kept_at_home(
    ids: pd.Series, keys: pd.Series, examples: FileExamples, metadata: Metadata
) -> tuple[pd.Series, pd.Series]:
    """Marks ids and keys so that, where folders have their own tables, each matches only there."""
    homes = metadata.folders.unique().tolist()
    if not are_homes(homes, examples.files):
        return ids, keys
    mark_of_home = {home: f"{number}/" for number, home in enumerate(homes)}
    mark_of_folder = {
        folder: "".join(mark_of_home.get(each, "") for each in [*folders_above(folder), folder])
        or "none/"
        for folder in {file.folder for file in examples.files}
    }
    file_marks = key_matching.texts([mark_of_folder[file.folder] for file in examples.files])
    row_marks = key_matching.texts(metadata.folders.map(mark_of_home))
    return file_marks[ids.index].array + ids, row_marks[keys.index].array + keys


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


def reject_owners_of_bad_rows(
    examples: FileExamples,
    file_paths: pd.Series,
    matches: pd.DataFrame,
    metadata: Metadata,
    findings: Findings,
) -> FileExamples:
    """Rejects the images that bad rows name, whose objects would pass for background."""
    table, column = metadata.table, metadata.key.column
    bad = table.keys_of_bad_rows(column)
    # A good row with the same key has already settled which image that is.
    good = pd.DataFrame({"file": table.places.file, "key": table.texts[column].str.strip()})
    settled = bad.reset_index(names="bad").merge(matches.join(good.astype(object), on="right"))
    keys = key_matching.tidy(key_matching.texts(bad.key).drop(settled.bad))
    ids = metadata.key.id_rule.ids(file_paths, keys)
    others = key_matching.best_matches(key_matching.match_keys(ids, keys))
    owners = np.union1d(settled.left, others.left).tolist()
    if owners:
        findings.warn(
            f"Left out {counted(len(owners), 'image')} with a bad row in "
            f"{metadata.candidate.name}: "
            f"{list_some([examples.files[index].name for index in owners], 3)}. To keep them, "
            "mend those rows."
        )
    if settled.bad.nunique() + others.right.nunique() < len(table.findings.problems):
        findings.warn(
            f"Some bad rows of {metadata.candidate.name} name no image. If they are boxes, mend "
            "them, or their objects will pass for background."
        )
    return examples.without(owners)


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
        is_mistake = shared.right.isin(shared.right[has_same_stem | has_several_spellings])
        meant, shared = shared[~is_mistake], shared[is_mistake]
        if not any(splits_of_rows(metadata.table, options)):  # Else a row's files follow it.
            warn_of_shared_groups(meant.id, map(examples.splits.__getitem__, meant.left), findings)
    for row, indices in shared.groupby("right").left:
        files = [examples.files[index] for index in indices]
        advice = "If it should, set id_pattern to give them one id."
        if len({file.stem for file in files}) < len(files):
            advice = "Write the path of one in the table, or set images or pairs to choose."
        listed = list_some(file.name for file in files)
        reason = f"{{}} matches {len(files)} files: {listed}. {advice}"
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
    keys = metadata.keys.str.strip().str.replace("\\", "/", regex=False)
    unusual = keys[keys.str.contains(_ABSOLUTE_OR_UPWARD).fillna(False)]
    folders, as_written = metadata.folders[unusual.index], table.texts[column][unusual.index]
    resolved, leaving = [], []
    for row, key, folder, written in zip(unusual.index, unusual, folders, as_written, strict=True):
        path = posixpath.normpath(posixpath.join(folder, key))
        resolved.append(path)
        if ".." in path.split("/") or is_another_file(written.strip(), folder, path, root):
            leaving.append(row)
    if leaving:
        reason = "{} leaves the source folder."
        problems = table.problems_at(leaving, column, reason, ProblemKind.BAD_ROW)
        advice = "Move the files in and write their new paths, or build from a folder above them."
        raise DataError.listing(problems, advice)
    keys.loc[unusual.index] = resolved
    return keys


def is_another_file(key: str, table_folder: str, local_path: str, root: str) -> bool:
    """Tells whether a key, as written, is the path of a file that exists outside the source."""
    if not key.startswith(("/", "../")) or key.startswith(f"{root}/"):
        return False
    written = posixpath.join(root, table_folder, key)
    if not paths.exists(written):
        return False
    local = posixpath.join(root, local_path)
    return key == local_path or os.path.realpath(written) != os.path.realpath(local)
