"""Gives tables the splits that their paths name."""

import posixpath
from collections.abc import Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import list_some
from shardsmith.layouts.splits import from_names
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, last_part, split_named_by
from shardsmith.layouts.splits.of_files import PathSplits
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile


def splits_of_tables(
    files: Sequence[SourceFile], options: Options, findings: Findings
) -> dict[SourceFile, str]:
    """Returns the split of each table that belongs to the dataset.

    Beside a `train` table, a table that was found in a folder and names no split is something
    else, such as a list of classes.
    """
    names = _split_parts_of(files, options)
    splits = {file: file.split or split_named_by(names.get(file, "")) for file in files}
    if options.splits_from_names is None and names:
        from_names.warn_of_doubtful_names(set(names.values()), None in splits.values(), findings)
        if DEFAULT_SPLIT not in splits.values():  # Such a name may be an accident.
            listed = list_some(file.name for file in names)
            findings.note(f"Took splits from the names {listed}. Rename those that mean none.")
    if DEFAULT_SPLIT in splits.values() and not options.files:
        splits = {file: split for file, split in splits.items() if split or file.is_named}
    file_names = [file.name for file in splits]
    filled = from_names.with_default_split(list(splits.values()), file_names, "table", findings)
    return dict(zip(splits, filled, strict=True))


def splits_of_metadata_files(files: Sequence[SourceFile], options: Options) -> list[str | None]:
    """Returns the split of each file of a joined table.

    The names count only if they differ, since a lone `test.csv` may well describe every example.
    """
    splits: Sequence[str | None]
    if len({last_part(file.name) for file in files}) == 1:  # Their folders may be classes.
        splits = PathSplits.of(files, options).splits
    else:
        names = _split_parts_of(files, options)
        splits = [file.split or split_named_by(names.get(file, "")) for file in files]
    return list(splits) if len(set(splits)) > 1 else [file.split for file in files]


def _split_parts_of(files: Sequence[SourceFile], options: Options) -> dict[SourceFile, str]:
    """Returns the part of each table's path that names its split, unless the user gave it one."""
    if options.splits_from_names is False:
        return {}
    paths = {file: posixpath.join(file.folder, file.stem) for file in files if not file.split}
    starts = from_names.naming_parts(set(paths.values()))
    return {file: last_part(starts[path]) for file, path in paths.items() if path in starts}
