"""Chooses the files of a source that are its tables, and gives each its split."""

import collections
from typing import NamedTuple

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, list_some
from shardsmith.layouts import left_out
from shardsmith.layouts.prose_files import conll_split_of, prose_among
from shardsmith.layouts.splits.of_tables import splits_of_tables
from shardsmith.options import Options
from shardsmith.sources import unread_formats
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.tables import hugging_face, job_folders
from shardsmith.sources.tables.opening import Table, table_files, table_suffixes
from shardsmith.sources.tables.partitions import partition_of
from shardsmith.sources.tables.text.recognising import UNIT_ADVICE


class ChosenTables(NamedTuple):
    """The tables of a source, and what there is to say about the choice."""

    tables: list[Table]
    findings: Findings


def choose_tables(listing: Listing, options: Options) -> ChosenTables:
    """Returns the tables that the `files` option names, or else all that belong together."""
    pattern, findings = options.files, Findings()
    unread_formats.refuse_zarr(listing)
    every_file = listing.files
    unlogged = [file for file in every_file if not job_folders.is_log(file)]
    listing = Listing(listing.root, hugging_face.without_bookkeeping(unlogged))
    if pattern:
        files = listing.matching(pattern)
    else:
        claimed = set(_files_with_rows(listing, options))
        files = [file for file in listing.files if file.is_named or file in claimed]
    if not files:
        sought = f"that matches {pattern!r}" if pattern else f"of {', '.join(table_suffixes())}"
        advice = "Set files to a glob of the tables."
        if not pattern:
            texts = prose_among(listing.files, options)
            unread_formats.refuse(texts if len(texts) * 2 > len(every_file) else every_file)
            if texts or any(map(conll_split_of, listing.files)):
                advice += f" For prose, {UNIT_ADVICE}. For tagged tokens, set it to conll."
        raise DataError(f"{listing.root} has no file {sought}. {advice}")
    job_folders.refuse_tables_with_history(files, every_file)
    splits = splits_of_tables(files, options, findings)
    files = [file for file in files if file in splits]
    if not options.follow_links:
        refuse_links_out(files)
    left_out.report_beside_tables(listing, files, options, findings)
    _warn_of_copies(files, splits, findings)
    tables = [
        Table(file.location, splits[file], partition=partition_of(file.name)) for file in files
    ]
    return ChosenTables(tables, findings)


def _files_with_rows(listing: Listing, options: Options) -> list[SourceFile]:
    """Returns the tables, or the files of arrays if there are none or the options ask for them."""
    tables = [] if options.variables or options.along else table_files(listing.files)
    return tables or listing.with_suffix(ARRAY_SUFFIXES)


def _warn_of_copies(
    files: list[SourceFile], splits: dict[SourceFile, str], findings: Findings
) -> None:
    """Warns of tables in one split that differ only in format, as `a.csv` and `a.csv.gz` do."""
    namesakes = collections.defaultdict(list)
    for file in files:
        namesakes[splits[file], file.folder, file.stem].append(file.name)
    copies = [name for names in namesakes.values() if len(names) > 1 for name in names]
    if copies:
        findings.warn(
            f"Read each of {list_some(copies, 4)}, which may hold the same rows. "
            "If they do, set files to a glob of one copy."
        )
