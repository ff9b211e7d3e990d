"""Makes the rows of a ledger, and finds in one what is known of the old files.

A ledger has each example's `name` and `split`. For a feature that comes from files, it has
`file/FEATURE` and `facts/FEATURE`. For any other, it has a digest in `value/FEATURE`.
"""

from collections.abc import Sequence

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.earlier import Earlier
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.ledger.digests import digest_values
from shardsmith.layouts.ledger.facts import parse_facts, spell_facts
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.medium import Facts
from shardsmith.storage.ledger_file import read_ledger

FILE, FACTS, VALUE = "file/", "facts/", "value/"


def make_ledger(examples: FileExamples, kept: list[int], splits: Sequence[str]) -> pa.Table:
    """Returns a row for each kept example, given its position and its split."""
    rows = pa.array(kept, pa.int64())
    columns = {"name": _names(examples.files).take(rows), "split": pa.array(splits, arrays.TEXT)}
    for name, column in examples.media_columns.items():
        columns[FILE + name] = _names(column.files, column.is_absent).take(rows)
        columns[FACTS + name] = spell_facts([column.facts[index] for index in kept])
    for name, values in (examples.columns | examples.stand_ins).items():
        columns[VALUE + name] = pa.array(digest_values(values)).take(rows)
    return pa.table(columns)


def recall_facts(earlier: Earlier | None, feature: str) -> dict[str, Facts]:
    """Returns, by their names, the facts of the files that a dataset has in one feature."""
    ledger = read_ledger(earlier.folder) if earlier else None
    if ledger is None or FACTS + feature not in ledger.column_names:
        return {}
    names, texts = ledger.select([FILE + feature, FACTS + feature]).drop_null().columns
    return dict(zip(names.to_pylist(), parse_facts(arrays.single_array(texts)), strict=True))


def _names(files: Sequence[SourceFile], is_absent: object = None) -> pa.Array:
    return pa.array([file.name for file in files], arrays.TEXT, mask=is_absent)
