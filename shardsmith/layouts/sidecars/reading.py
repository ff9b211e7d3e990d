"""Gathers the sidecars of some examples into JSON lines, which are then read as any table is."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.layouts.sidecars.finding import JSON
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.json.json_lines import dict_without_repeats
from shardsmith.sources.text_files import MAX_ROW_BYTES, whole_text
from shardsmith.storage import paths

_WHOLE_JSON = "json"  # The feature for a JSON file that is no object.


class Gathered(NamedTuple):
    """What gathering some sidecars gave.

    Attributes:
        written: The examples that have a line, in the order of the lines.
        faults: What is wrong with the sidecars of the others, by example.
        keys: The keys of all the lines.
    """

    written: list[int]
    faults: dict[int, Problem]
    keys: list[str]


def read_text(location: str, encoding: str) -> str:
    """Returns a file's text with plain line ends, and with no space around it."""
    text = whole_text(location, encoding).decode("utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def gather(
    files_of_examples: Mapping[int, Sequence[SourceFile]],
    sizes: Mapping[str, int],
    text_names: Mapping[str, str],
    taken: Collection[str],
    encoding: str,
    path: paths.Location,
) -> Gathered:
    """Writes a line of JSON to `path` for each example whose sidecars can be read.

    Args:
        files_of_examples: The sidecars, by the position of their example.
        sizes: Their sizes, by location.
        text_names: The feature that each suffix of text gives.
        taken: The names of other features. A key with such a name gets a prefix.
        encoding: The files' encoding.
        path: The file to write.
    """
    lines, faults = {}, {}
    keys: dict[str, None] = {}
    with paths.holding({name: size for name, size in sizes.items() if size <= MAX_ROW_BYTES}):
        for index, files in files_of_examples.items():
            row: dict[str, Any] = {}
            for file in files:
                try:
                    text = _checked_text(file, sizes[file.location], encoding)
                    is_json = file.suffix == JSON
                    row |= _fields(text, taken) if is_json else {text_names[file.suffix]: text}
                except (ValueError, RecursionError) as error:
                    faults[index] = _as_problem(file, error)
            if index not in faults:
                lines[index] = json.dumps(row)
                keys |= dict.fromkeys(row)
    paths.write_bytes(path, "".join(f"{line}\n" for line in lines.values()).encode())
    return Gathered(list(lines), faults, list(keys))


def _checked_text(file: SourceFile, size: int, encoding: str) -> str:
    if size > MAX_ROW_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_ROW_BYTES >> 20} MB.")
    text = read_text(file.location, encoding)
    if "\0" in text:
        raise ValueError("it has NUL characters. Set encoding to what it was saved in.")
    return text


def _fields(text: str, taken: Collection[str]) -> dict[str, Any]:
    value = json.loads(text or "{}", object_pairs_hook=dict_without_repeats)
    fields = value if isinstance(value, dict) else {_WHOLE_JSON: value}
    renamed = [(f"json_{key}" if key in taken else key, each) for key, each in fields.items()]
    return dict_without_repeats(renamed)


def _as_problem(file: SourceFile, error: Exception) -> Problem:
    reason, line = str(error), None
    if isinstance(error, json.JSONDecodeError):
        reason, line = f"this is not one JSON value ({error.msg}). Mend the file.", error.lineno
    elif isinstance(error, DataError) and error.problems:
        reason, line = error.problems[0].reason, error.problems[0].line
    elif isinstance(error, RecursionError):
        reason = "it is nested too deeply. Flatten it."
    reason += " To read no such files, set sidecars to ''."
    return Problem(file.name, reason, line=line, kind=ProblemKind.BAD_FILE)
