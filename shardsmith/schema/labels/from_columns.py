"""Decides whether a table's column is a label, which classes it has, and in what order.

A column is a label if the user declares it one. An undeclared column is a label if it has one of
the usual names, and holds either a modest number of texts or small integers that serve as ids.
"""

import dataclasses
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.errors import DataError, short_repr
from shardsmith.schema import cells, types
from shardsmith.schema.cells import Cell
from shardsmith.schema.labels.classes import is_storable_name
from shardsmith.schema.types import Feature, features

LABEL_COLUMNS = ("label", "labels", "class", "category")
MAX_INFERRED_CLASSES = 10_000
MAX_DECLARED_CLASSES = 5_000_000


@dataclasses.dataclass
class ClassCandidates:
    """The distinct values of a column that may be a label. Any other column has none.

    Attributes:
        names: The values as text, or None once there are more than `limit`.
        limit: How many classes the column may have.
    """

    names: set[str] | None = dataclasses.field(default_factory=set)
    limit: int = 0

    def add(self, other: "ClassCandidates") -> None:
        """Adds the values of another batch."""
        self.limit = max(self.limit, other.limit)
        if self.names is None or other.names is None:
            self.names = None
            return
        self.names |= other.names
        if len(self.names) > self.limit:
            self.names = None


def class_candidates(name: str, values: pa.Array, declared: Feature | None) -> ClassCandidates:
    """Collects the distinct values of a batch of a column, if they may become its classes."""
    if needs_classes(declared):
        limit = MAX_DECLARED_CLASSES
    elif declared is None and name.lower() in LABEL_COLUMNS and not arrays.is_bytes(values.type):
        limit = MAX_INFERRED_CLASSES
    else:
        return ClassCandidates()
    distinct = pc.unique(values).drop_null()
    if len(distinct) > limit:
        return ClassCandidates(None, limit)
    return ClassCandidates(set(distinct.cast(arrays.TEXT).to_pylist()), limit)


def needs_classes(declared: Feature | None) -> bool:
    """Tells whether a column is declared a label, but has to get its classes from the data."""
    return declared is not None and types.is_label(declared) and declared.num_classes is None


def declared_label(candidates: ClassCandidates, path: str) -> Feature:
    """Returns the label of a column that `needs_classes`."""
    if not candidates.names:
        count = f"over {MAX_DECLARED_CLASSES:,}" if candidates.names is None else "no"
        raise DataError(f"Label {path!r} has {count} classes. Set class_names, or make it text.")
    return features.ClassLabel(names=_in_class_order(candidates.names))


def label_of_texts(
    candidates: ClassCandidates, path: str, note: Callable[[str], None]
) -> Feature | None:
    """Returns the label that an undeclared column of text is, or None if it stays text."""
    names = (candidates.names or set()) - {""}
    if not names:
        return None
    unstorable = [name for name in names if not is_storable_name(name)]
    if unstorable:
        example = short_repr(min(unstorable))
        note(f"{path!r} is text, not a label: TFDS cannot store {example} as a class.")
        return None
    return features.ClassLabel(names=_in_class_order(names))


def has_unlabelled_texts(candidates: ClassCandidates) -> bool:
    """Tells whether some text is empty, which for a label means missing."""
    return candidates.names is not None and "" in candidates.names


def label_of_integers(
    candidates: ClassCandidates, lowest: int, highest: int, path: str, note: Callable[[str], None]
) -> Feature | None:
    """Returns the label whose ids an undeclared column holds, or None if it stays a number."""
    if not candidates.names or lowest < 0 or highest >= candidates.limit:
        return None
    class_count = highest + 1
    used_count = len(candidates.names - {""})
    if used_count < class_count:
        note(
            f"{path!r} keeps its ids, from 0 to {highest}, of which {used_count} occur. "
            "To have only those as classes, make it label in features."
        )
    return features.ClassLabel(num_classes=class_count)


def with_new_classes(label: Feature, candidates: ClassCandidates, declared: Feature) -> Feature:
    """Returns a dataset's label with the classes that further rows bring, after its own."""
    names = label.names
    seen = set(filter(is_storable_name, candidates.names or ())) - set(names)
    if declared is None and names == [str(class_id) for class_id in range(len(names))]:
        numbers = [name.removesuffix(".0") for name in seen]
        ids = [int(text) for text in numbers if text.isdecimal() and int(text) < candidates.limit]
        if max(ids, default=0) < len(names):
            return label
        return features.ClassLabel(num_classes=max(ids) + 1)
    listed = declared.names if types.is_label(declared) and declared.num_classes else []
    grown = list(dict.fromkeys([*names, *listed, *_in_class_order(seen)]))
    return label if grown == names else features.ClassLabel(names=grown)


def _in_class_order(names: set[str]) -> list[str]:
    """Sorts class names by value if all are numbers, and otherwise as text."""
    as_text = sorted(names)  # This also orders equal numbers, such as 1 and 1.0.
    kinds = cells.classify(pa.array(as_text, pa.string()))
    if cells.among(kinds, Cell.INTEGER, Cell.DECIMAL).all():
        return sorted(as_text, key=float)
    return as_text
