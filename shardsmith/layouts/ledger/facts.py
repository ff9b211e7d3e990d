"""Spells the facts of files as JSON, so that an append need not inspect the old files again."""

import functools
import json
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.sources.media.audio_files.converting import AudioFacts
from shardsmith.sources.media.grid import GridFacts
from shardsmith.sources.media.image_files.facts import ImageFacts, StoredNumbers
from shardsmith.sources.media.medium import Facts

_TYPES: dict[str, Any] = {"image": ImageFacts, "grid": GridFacts, "audio": AudioFacts}
_IN_SCRATCH = frozenset({"parsed_file", "parsed_start", "ready_file", "ready_start"})


def spell_facts(facts: Sequence[Any]) -> pa.Array:
    """Returns the text of each of one medium's facts, or nulls if they are of another type."""
    kind = next((kind for kind in _TYPES if isinstance(facts[0], _TYPES[kind])), None)
    if kind is None:
        return pa.nulls(len(facts), arrays.TEXT)
    names = [name for name in _TYPES[kind]._fields if name not in _IN_SCRATCH]
    encoder = json.JSONEncoder(default=_to_json)

    @functools.cache  # Most files have the same facts.
    def spell(values: tuple[Any, ...]) -> str:
        return encoder.encode([kind, dict(zip(names, values, strict=True))])

    return pa.array(map(spell, map(operator.attrgetter(*names), facts)), arrays.TEXT)


def parse_facts(texts: pa.Array) -> list[Facts]:
    """Returns the facts that some texts spell."""
    coded = texts.dictionary_encode()
    distinct = list(map(_parse, coded.dictionary.to_pylist()))
    return [distinct[index] for index in coded.indices.to_numpy().tolist()]


def _parse(text: str) -> Facts:
    kind, spelled = json.loads(text)
    fields = {name: _from_json(value) for name, value in spelled.items()}
    if fields.get("numbers"):
        fields["numbers"] = StoredNumbers(*fields["numbers"])
    return _TYPES[kind](**fields)


def _to_json(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return {"dtype": value.str}
    return {"set": sorted(value)} if isinstance(value, frozenset) else value.item()


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_from_json, value))
    if isinstance(value, dict):
        return np.dtype(value["dtype"]) if "dtype" in value else frozenset(_from_json(value["set"]))
    return value
