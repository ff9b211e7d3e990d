"""Stores free-form values as JSON text, which is the type `json`."""

import json
import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import short_repr
from shardsmith.options import Options
from shardsmith.schema.literals import parse_typed_literal
from shardsmith.schema.misfits import Converted


def paths_with_json(options: Options) -> tuple[str, ...]:
    """Returns the columns and fields whose declared type has `json` in it."""
    return tuple(path for path, spec in (options.features or {}).items() if _mentions_json(spec))


def _mentions_json(spec: object) -> bool:
    if isinstance(spec, Mapping):
        spec = list(spec.values())
    if isinstance(spec, list):
        return any(map(_mentions_json, spec))
    return isinstance(spec, str) and re.search(r"\bjson\b", spec, re.IGNORECASE) is not None


def as_json(value: Any) -> bytes | None:
    """Returns a value as it is stored, or None for a missing one.

    Raises:
        TypeError: If JSON cannot hold it.
        ValueError: If it has half of a surrogate pair.
    """
    if value is None:
        return None
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def to_json_texts(values: pa.Array) -> Converted:
    """Writes values as JSON. Text must spell a value already, as JSON or Python writes it."""
    is_text = arrays.is_text(values.type)
    texts, misfits = [], {}
    for row, value in enumerate(values.to_pylist()):
        try:
            texts.append(as_json(parse_typed_literal(value or "null") if is_text else value))
        except (ValueError, TypeError, RecursionError):
            texts.append(None)
            misfits[row] = f"{short_repr(value)} is not JSON."
    return Converted(pa.array(texts, arrays.TEXT), misfits)
