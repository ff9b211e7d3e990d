"""Reads the features that Hugging Face's `datasets` records in the schema of a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.arrow_types import FieldPath

_LIST_KINDS = ("List", "LargeList", "Sequence")
_SAVED_ROWS = re.compile(r"(^|/)data-\d+-of-\d+\.arrow$")
_BOOKKEEPING = re.compile(r"(^|/)((state|dataset_info|dataset_dict)\.json|cache-[^/]*\.arrow)$")


def without_bookkeeping(files: list[SourceFile]) -> list[SourceFile]:
    """Leaves out what lies beside the rows in a folder that `save_to_disk` wrote."""
    if not any(_SAVED_ROWS.search(file.name) for file in files):
        return files
    return [file for file in files if file.is_named or not _BOOKKEEPING.search(file.name)]


def recorded_features(schema: pa.Schema) -> dict[FieldPath, dict[str, Any]]:
    """Returns the description of each feature that is no list or record. Its kind is `_type`.

    A table keeps this metadata when its columns are changed, so it may be out of date.
    """
    try:
        columns = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (KeyError, TypeError, ValueError):
        return {}
    return dict(_leaves(columns, ()))


def _leaves(node: Any, path: FieldPath) -> Iterator[tuple[FieldPath, dict[str, Any]]]:
    if isinstance(node, list) and node:  # The older way to write a list.
        yield from _leaves(node[0], path)
    if not isinstance(node, dict):
        return
    kind = node.get("_type")
    if kind in _LIST_KINDS:
        yield from _leaves(node.get("feature"), path)
    elif isinstance(kind, str):
        yield path, node
    else:
        for name, field in node.items():
            yield from _leaves(field, (*path, name))
