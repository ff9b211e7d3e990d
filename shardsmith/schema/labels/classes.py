"""Says what can name a class, and reads the classes that the user lists in `class_names`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.errors import short_repr
from shardsmith.storage import paths

_PLAIN_NAME = r"^[!-~]([^\r\n]*[!-~])?$"  # One line, with visible ASCII at both ends.


def is_storable_name(name: str) -> bool:
    """Tells whether TFDS gives a class name back. It keeps them one to a line, and strips them."""
    return bool(name) and name == name.strip() and not re.search(r"[\r\n]", name)


def unstorable_names(texts: pa.Array) -> list[str]:
    """Returns the texts that are no storable names. Arrow first rules out the plain ones."""
    distinct = pc.unique(texts)
    doubtful = distinct.filter(pc.invert(pc.match_substring_regex(distinct, _PLAIN_NAME)))
    return [text for text in doubtful.to_pylist() if not is_storable_name(text)]


def listed_classes(listing: Sequence[object] | str | Path) -> list[str]:
    """Returns the class names in a list or a file, in the order of their ids.

    Raises:
        ValueError: There is no such list, or TFDS cannot store one of its names.
    """
    if isinstance(listing, str | Path):
        listing = _read_class_file(listing)
    if isinstance(listing, Mapping) or len(listing) == 0:
        raise ValueError("class_names must list the classes, in the order of their ids.")
    names = [str(name) for name in listing]
    for name in names:
        if not is_storable_name(name):
            raise ValueError(
                f"TFDS cannot store the class name {short_repr(name)}: it is empty, "
                "or has outer spaces or a line break."
            )
    return names


def _read_class_file(location: str | Path) -> Sequence[object]:
    """Reads a JSON file, or else a text file with one class on each line."""
    path = paths.as_path(location)
    if not paths.exists(path) or paths.is_folder(path):
        raise ValueError(f"class_names takes a list or a file, and {location} is not a file.")
    text = paths.read_bytes(path).decode("utf-8-sig")
    if path.name.lower().endswith(".json"):
        return json.loads(text)
    lines = [line.strip() for line in text.split("\n")]
    return [line for line in lines if line]
