"""Chooses each column's feature from the profile of all its values."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from shardsmith.errors import DataError, counted
from shardsmith.schema import types
from shardsmith.schema.labels import from_columns, multi_hot
from shardsmith.schema.precision import exact_integer_type, fits_float64
from shardsmith.schema.profile import Kind, Profile
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


@dataclasses.dataclass(frozen=True)
class InferredFeature:
    """A feature without presence flags, and the places within it that need them.

    Attributes:
        feature: The TFDS feature.
        has_gaps: Whether some of its values are missing.
        items: The same for its items, if it is a sequence.
        fields: The same for each of its fields, if it is a record.
    """

    feature: Feature
    has_gaps: bool = False
    items: "InferredFeature | None" = None
    fields: dict[str, "InferredFeature"] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Inference:
    """Chooses features.

    Attributes:
        note: Is called with each sentence that the user should read about the choices.
        finds_labels: Whether a column that is not declared a label may become one.
        by_path: The features of the fields that are declared by their paths.
    """

    note: Callable[[str], None]
    finds_labels: bool = True
    by_path: dict[str, Feature] = dataclasses.field(default_factory=dict)

    def table(self, profile: Profile, declared: dict[str, Feature]) -> InferredFeature:
        """Returns the features of a table's columns, as the fields of one record."""
        if not profile.fields and not declared:
            raise DataError("There are no rows, or they have no columns.")
        return self._infer_fields(profile, profile.present, "", declared)

    def _infer(
        self, profile: Profile, count: int, path: str, declared: Feature | None
    ) -> InferredFeature:
        """Returns the feature of a column, or of a part of one.

        Args:
            profile: What is known of the values.
            count: How many values there would be, if none were missing.
            path: The name that messages give them, such as `objects/label`.
            declared: The type that the user gave them, if any.
        """
        kind = _prevailing_kind(profile) if declared is None else None
        if kind is Kind.LIST or types.is_sequence(declared):
            inferred = self._infer_sequence(profile, count, path, declared)
        elif kind is Kind.RECORD or types.is_record(declared):
            inferred = self._infer_record(profile, count, path, declared)
        elif kind is not None:
            inferred = self._infer_scalar(profile, kind, path)
        elif from_columns.needs_classes(declared):
            inferred = InferredFeature(from_columns.declared_label(profile.classes, path))
        else:
            inferred = InferredFeature(declared)
        has_nulls = profile.present < count
        return dataclasses.replace(inferred, has_gaps=inferred.has_gaps or has_nulls)

    def _infer_sequence(
        self, profile: Profile, count: int, path: str, declared: Feature | None
    ) -> InferredFeature:
        declared_items = None if declared is None else declared.feature
        length = _fixed_length(profile) if declared is None else sequence_length(declared)
        item_count = profile.item_count
        if length is not None:  # A missing list of fixed length is so many missing items.
            item_count += (count - profile.present) * length
        items = self._infer(profile.items or Profile(), item_count, path, declared_items)
        if types.is_multi_hot(declared):
            return InferredFeature(multi_hot.marked_list(items.feature.names), items=items)
        return InferredFeature(features.Sequence(items.feature, length), items=items)

    def _infer_record(
        self, profile: Profile, count: int, path: str, declared: Feature | None
    ) -> InferredFeature:
        declared_fields = {} if declared is None else dict(declared.items())
        if not profile.fields and not declared_fields:
            raise DataError(
                f"Column {path!r} holds only empty records, which TFDS cannot store. "
                f"Set columns to leave it out, or write {path}=json in features."
            )
        return self._infer_fields(profile, count, f"{path}/", declared_fields)

    def _infer_fields(
        self, profile: Profile, count: int, prefix: str, declared: dict[str, Feature]
    ) -> InferredFeature:
        """Returns a record of the fields that were seen, and then of those only declared."""
        fields = {}
        for name in dict.fromkeys([*profile.fields, *declared]):
            field_profile = profile.fields.get(name, Profile())
            feature = declared.get(name, self.by_path.get(prefix + name))
            fields[name] = self._infer(field_profile, count, prefix + name, feature)
        record = features.FeaturesDict({name: field.feature for name, field in fields.items()})
        return InferredFeature(record, fields=fields)

    def _infer_scalar(self, profile: Profile, kind: Kind, path: str) -> InferredFeature:
        """Returns the feature of undeclared scalars, and whether blanks and the like are gaps."""
        if kind is Kind.NUMBER and profile.has_cells and _exact_number_type(profile) is None:
            self.note(f"{path!r} is text, since no number type holds all of its values exactly.")
            kind = Kind.TEXT
        if kind is Kind.TEXT:
            return self._infer_text(profile, path)
        if profile.gap_words:
            cell_count = counted(profile.gap_words, "cell")
            self.note(f"{path!r} has {cell_count} like n/a or #DIV/0!, taken as missing.")
        if kind is Kind.BYTES:
            feature = types.bytes_feature()
        elif kind is Kind.BOOL:
            feature = types.number_feature(bool)
        else:
            feature = self._number_or_label(profile, path)
        return InferredFeature(feature, has_gaps=profile.gaps > 0)

    def _infer_text(self, profile: Profile, path: str) -> InferredFeature:
        if self.finds_labels:
            label = from_columns.label_of_texts(profile.classes, path, self.note)
            if label is not None:
                return InferredFeature(label, from_columns.has_unlabelled_texts(profile.classes))
        return InferredFeature(features.Text())

    def _number_or_label(self, profile: Profile, path: str) -> Feature:
        dtype = _exact_number_type(profile)
        if dtype is None:  # Conversion will name the value that stands in the way.
            dtype = np.dtype(np.float64 if _has_floats(profile) else np.int64)
        if self.finds_labels and dtype.kind in "iu":
            label = from_columns.label_of_integers(
                profile.classes, profile.lowest, profile.highest, path, self.note
            )
            if label is not None:
                return label
        return types.number_feature(dtype)


def _prevailing_kind(profile: Profile) -> Kind:
    """Returns the kind that a column is taken to be.

    Any cell can be text, so cells of several kinds are. Typed values follow the majority, and the
    rest are refused later.
    """
    counts = {kind: count for kind, count in profile.kinds.items() if count > 0}
    if profile.has_cells and len(counts) != 1:
        return Kind.TEXT
    if not profile.kinds:
        return Kind.TEXT
    # A typed column of nothing but nulls has a kind too, with a count of 0.
    kind, _ = profile.kinds.most_common(1)[0]
    return kind


def _fixed_length(profile: Profile) -> int | None:
    """Returns the length that the source's type gives to every list, if it gives one."""
    return next(iter(profile.lengths)) if len(profile.lengths) == 1 else None


def _has_floats(profile: Profile) -> bool:
    return any(dtype.kind == "f" for dtype in profile.dtypes)


def _exact_number_type(profile: Profile) -> np.dtype | None:
    """Returns the type that holds all of a column's numbers exactly, or None if none does."""
    if _has_floats(profile):
        if not fits_float64(profile.lowest, profile.highest):
            return None
        return np.dtype(np.float64 if profile.needs_float64 else np.float32)
    widest = functools.reduce(np.promote_types, profile.dtypes)
    if widest.kind == "f":  # NumPy's answer to uint64 beside a signed type.
        return exact_integer_type(profile.lowest, profile.highest)
    return widest
