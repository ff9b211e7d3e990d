"""Scans the columns of a source that a plan needs."""

from shardsmith.builders.table_limits import check_table_limits
from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.splits.from_rows import Divider
from shardsmith.options import Options
from shardsmith.schema.column_checks import check_columns
from shardsmith.schema.frozen import columns_of_numbers
from shardsmith.schema.scan import Scan, scan


def scan_source(
    source: OpenedSource,
    dividers: dict[str, Divider],
    split_key: str | None,
    options: Options,
    workspace: Workspace,
) -> Scan:
    """Returns the scan of the columns that the dataset keeps, and of the key of its splits."""
    columns_to_read = source.columns
    if source.columns and split_key and dividers:
        columns_to_read = [*source.columns, split_key]
    if columns_to_read and (rule_column := options.stratify or options.split_order):
        columns_to_read = [*columns_to_read, rule_column]
    # Pieces stay apart if they are cut by the files that they load, or if each file is a series.
    files_are_series = source.grouping is not None and not source.grouping.keys
    earlier = workspace.earlier
    return scan(
        source.pieces,
        source.declared,
        workspace,
        skip_bad_rows=options.bad_rows == "skip",
        columns=columns_to_read,
        split_counters={split: divider.count_by_key for split, divider in dividers.items()},
        joins_small_pieces=not source.loaders and not files_are_series,
        textless_columns=columns_of_numbers(earlier.features, source.declared) if earlier else None,
    )


def check_and_select_columns(scanned: Scan, source: OpenedSource, findings: Findings) -> Scan:
    """Refuses columns that cannot be stored or found, and keeps those that were asked for."""
    named = source.columns or ()
    check_table_limits(scanned)
    check_columns(scanned, [*source.named_columns, *scanned.declared, *named], findings)
    columns = [column_of(name, scanned.profile.fields) for name in named]
    return scanned.select_columns(columns) if columns else scanned
