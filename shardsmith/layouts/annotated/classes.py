"""Settles the classes of objects, from what the annotations and `class_names` declare."""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import list_some
from shardsmith.layouts.declared_classes import gives_new_names
from shardsmith.schema.labels.classes import is_storable_name
from shardsmith.sources.tables.annotations.model import Annotations

_MOST_UNNAMED_CLASSES = 100_000  # A greater id is a mistake, and would make as many classes.


class ObjectClasses(NamedTuple):
    """Holds the classes, and that of each object.

    Attributes:
        names: The classes, in the order of their stored ids.
        labels: The name of each object's class, through all parts. It is null if it is unknown.
        source_ids: The id that the files give each class by its name, if they agree on that.
    """

    names: list[str]
    labels: pa.Array
    source_ids: dict[str, int]


def settle_classes(
    parts: Sequence[Annotations], given: list[str] | None, findings: Findings
) -> ObjectClasses:
    """Returns the classes of some parts that have objects. `given` renames or reorders them."""
    stated = [arrays.single_array(part.objects["label"]) for part in parts if part.objects]
    declared = [part.classes for part in parts if part.objects is not None]
    occurring = _occurring_classes(stated, given) if None in declared else {}
    tables = [occurring if each is None else _storable(each, findings) for each in declared]
    names, source_ids = _merge(tables, given is None, findings)

    new_names = dict(zip(names, names, strict=True))
    if given is not None:
        are_numbered = names == list(map(str, range(len(names))))
        if (are_numbered or len(given) == len(names)) and gives_new_names(given, names):
            new_names = dict(zip(names, given, strict=False))
        else:
            new_names = {name: name for name in set(names).intersection(given)}

    labels = [pa.array([], arrays.TEXT)]
    with_objects = [part for part in parts if part.objects is not None]
    filled = [table for table, part in zip(tables, with_objects, strict=True) if part.objects]
    for values, table in zip(stated, filled, strict=True):
        keys = pa.array(table.values() if arrays.is_text(values.type) else table, values.type)
        own_names = pa.array([new_names.get(name) for name in table.values()], arrays.TEXT)
        labels.append(own_names.take(pc.index_in(values, keys)))
    has_ids = not any(arrays.is_text(values.type) for values in stated)
    ids = {new_names[name]: number for name, number in source_ids.items() if name in new_names}
    return ObjectClasses(given or names, pa.concat_arrays(labels), ids if has_ids else {})


def _occurring_classes(labels: Sequence[pa.Array], given: list[str] | None) -> dict[int, str]:
    """Returns the classes of files that declare none. Ids keep their numbers."""
    found = {value for values in labels for value in pc.unique(values).drop_null().to_pylist()}
    if given is not None:
        return dict(enumerate(given))
    if any(isinstance(value, str) for value in found):
        return dict(enumerate(sorted(name for name in found if is_storable_name(name))))
    last = max((value for value in found if value < _MOST_UNNAMED_CLASSES), default=-1)
    return {number: str(number) for number in range(last + 1)}


def _storable(classes: Mapping[int, str], findings: Findings) -> dict[int, str]:
    """Returns names that TFDS can store: each on one line, and no two alike."""
    tidy = {
        number: " ".join(name.strip().splitlines()) or str(number)
        for number, name in classes.items()
    }
    last_ids = {name: number for number, name in tidy.items()}  # Roboflow's parent class is first.
    repeated = [name for name, count in collections.Counter(tidy.values()).items() if count > 1]
    if repeated:
        findings.warn(
            f"Several classes are named {list_some(repeated)}, so all but the last got their id "
            "added to that name. To name them yourself, set class_names to objects/label=A,B."
        )
    return {
        number: name if last_ids[name] == number else f"{name} ({number})"
        for number, name in tidy.items()
    }


def _merge(
    tables: Sequence[dict[int, str]], warns: bool, findings: Findings
) -> tuple[list[str], dict[str, int]]:
    """Returns the names of all the parts' classes in order, and their ids if the parts agree."""
    pairs = list(dict.fromkeys(pair for table in tables for pair in table.items()))
    ids = {name: number for number, name in pairs}
    if len(pairs) == len(ids) == len(dict(pairs)):
        are_alike = all(len(table) == len(pairs) for table in tables)
        return list(ids) if are_alike else sorted(ids, key=ids.__getitem__), ids
    if warns:
        findings.warn(
            "The annotation files number their classes differently, so these were matched by "
            f"name. The order is {list_some(ids)}. To choose it, set class_names."
        )
    return list(ids), {}
