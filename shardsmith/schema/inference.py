"""Chooses each column's feature from the profile of all its values."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from shardsmith.errors import DataError, counted, short_repr
from shardsmith.schema import cells, types
from shardsmith.schema.profile import MAX_DECLARED_CLASSES, Kind, Profile
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


@dataclasses.dataclass(frozen=True)
class InferredFeature:
    """A feature without presence flags, and the places within it that need them."""

    feature: Feature
    has_gaps: bool = False
    items: "InferredFeature | None" = None
    fields: dict[str, "InferredFeature"] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Inference:
    note: Callable[[str], None]
    finds_labels: bool = True

    def table(self, profile: Profile, declared: dict[str, Feature]) -> InferredFeature:
        return self._record(profile, "", declared, has_gaps=False)

    def _any(self, found: Profile, slots: int, path: str, declared: Feature) -> InferredFeature:
        has_gaps = found.present < slots
        kind = _kind(found) if declared is None else None
        if kind is Kind.LIST or types.is_sequence(declared):
            inner = None if declared is None else declared.feature
            length = None if declared is None else sequence_length(declared)
            count = found.item_count + (slots - found.present) * (length or 0)
            items = self._any(found.items or Profile(), count, path, inner)
            return InferredFeature(features.Sequence(items.feature, length), has_gaps, items=items)
        if kind is Kind.RECORD or types.is_record(declared):
            whole = dataclasses.replace(found, present=slots)
            return self._record(whole, f"{path}/", dict((declared or {}).items()), has_gaps)
        if types.is_label(declared) and declared.num_classes is None:
            return InferredFeature(self._declared_label(found, path), has_gaps)
        if declared is not None:
            return InferredFeature(declared, has_gaps)
        if kind is Kind.NUMBER and found.has_cells and _number_type(found) is None:
            self.note(f"{path!r} is text, since no number type holds all of its values exactly.")
            kind = Kind.TEXT
        if kind is Kind.TEXT:
            return self._text(found, path, has_gaps)
        has_gaps |= found.gaps > 0
        if found.gap_words:
            self.note(
                f"{path!r} has {counted(found.gap_words, 'cell')} like n/a or #DIV/0!, taken as "
                "missing."
            )
        if kind is Kind.BYTES:
            return InferredFeature(types.bytes_feature(), has_gaps)
        if kind is Kind.BOOL:
            return InferredFeature(types.number_feature(bool), has_gaps)
        return self._number(found, path, has_gaps)

    def _record(
        self, found: Profile, prefix: str, declared: dict[str, Feature], has_gaps: bool
    ) -> InferredFeature:
        fields = {
            name: self._any(
                found.fields.get(name, Profile()), found.present, prefix + name, declared.get(name)
            )
            for name in {**found.fields, **declared}
        }
        if not fields:
            raise DataError(
                f"Column {prefix[:-1]!r} holds only empty records, which TFDS cannot store. "
                "Set columns to leave it out."
                if prefix
                else "There are no rows, or they have no columns."
            )
        plain = {name: field.feature for name, field in fields.items()}
        return InferredFeature(features.FeaturesDict(plain), has_gaps, fields=fields)

    def _text(self, found: Profile, path: str, has_gaps: bool) -> InferredFeature:
        names = (found.distinct or set()) - {""}
        if self.finds_labels and names:
            odd = min((name for name in names if not types.is_storable_name(name)), default=None)
            if odd is None:
                return InferredFeature(self._label(names), has_gaps or names != found.distinct)
            self.note(
                f"{path!r} is text, not a label: TFDS cannot store {short_repr(odd)} as a class."
            )
        return InferredFeature(features.Text(), has_gaps)

    def _number(self, found: Profile, path: str, has_gaps: bool) -> InferredFeature:
        dtype = _number_type(found)
        if dtype is None:  # Conversion will name the value that stands in the way.
            dtype = np.dtype("f8" if any(each.kind == "f" for each in found.dtypes) else "i8")
        if self.finds_labels and found.distinct and _are_class_ids(found, dtype):
            if (count := len(found.distinct - {""})) <= found.high:
                self.note(
                    f"{path!r} keeps its ids, from 0 to {found.high}, of which {count} occur. "
                    "To have only those as classes, make it label in features."
                )
            return InferredFeature(features.ClassLabel(num_classes=found.high + 1), has_gaps)
        return InferredFeature(types.number_feature(dtype), has_gaps)

    def _declared_label(self, found: Profile, path: str) -> Feature:
        if not found.distinct:
            count = "no" if found.distinct is not None else f"over {MAX_DECLARED_CLASSES:,}"
            raise DataError(
                f"Label {path!r} has {count} classes. Set class_names, or make it text."
            )
        return self._label(found.distinct)

    def _label(self, names: set[str]) -> Feature:
        kinds = cells.classify(pa.array(names, pa.string()))
        are_numbers = cells.among(kinds, cells.Cell.INTEGER, cells.Cell.DECIMAL).all()
        return features.ClassLabel(names=sorted(sorted(names), key=float if are_numbers else None))


def _kind(found: Profile) -> Kind:
    """Any cell can be text. Typed values follow the majority, and the rest are refused later."""
    kinds = +found.kinds or found.kinds
    if not kinds or (found.has_cells and (len(kinds) > 1 or not kinds.total())):
        return Kind.TEXT
    return kinds.most_common(1)[0][0]


def _number_type(found: Profile) -> np.dtype | None:
    if any(dtype.kind == "f" for dtype in found.dtypes):
        if max(-found.low, found.high) > 2**53:
            return None
        return np.dtype("f8" if found.needs_float64 else "f4")
    widest = functools.reduce(np.promote_types, found.dtypes)
    if widest.kind != "f":
        return widest
    return np.dtype("i8") if found.high < 2**63 else np.dtype("u8") if found.low == 0 else None


def _are_class_ids(found: Profile, dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and found.low == 0 and found.high < found.most_distinct
