"""Makes tables of the splits of a source that has rows from Python."""

from collections.abc import Mapping
from typing import Any

from shardsmith.core.findings import Findings
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.option_inputs import is_frame
from shardsmith.layouts.python.recognising import is_python_source
from shardsmith.layouts.table_choice import ChosenTables, choose_tables
from shardsmith.option_values import check_split_name
from shardsmith.options import Options
from shardsmith.sources.listing import list_files
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table
from shardsmith.sources.tables.python.row_stream import RowStream

_OPTIONS_THAT_KEEP_ROWS = {
    "version",
    *("max_examples_per_split", "columns", "features", "class_names", "na_values", "resize"),
    *("max_side", "shuffle", "num_shards", "file_format", "workers", "scratch_dir", "beam_options"),
}


def tables_by_split(
    by_split: Mapping[str, Any], options: Options, hook: Hook | None
) -> ChosenTables:
    """Returns the tables of each split, whether Python holds them, yields them or names files."""
    tables, findings = [], Findings()
    for key, source in by_split.items():
        split = str(key)  # Hugging Face has a class for the names of splits.
        check_split_name(split)
        name = f"the {split} table"
        if is_frame(source):
            tables.append(Table(name, split, in_memory.as_table(source, name, options)))
        elif is_python_source(source):
            stream = RowStream(source, name, options, _rows_needed(options, hook))
            tables.append(Table(name, split, stream))
        else:
            chosen = choose_tables(list_files({split: source}), options)
            tables += chosen.tables
            findings.merge(chosen.findings)
    return ChosenTables(tables, findings)


def _rows_needed(options: Options, hook: Hook | None) -> int | None:
    """Returns how many rows of a stream make a trial, if each is sure to be one of its examples."""
    is_row_for_row = hook is None and options.given().keys() <= _OPTIONS_THAT_KEEP_ROWS
    return options.max_examples_per_split if is_row_for_row else None
