"""Collects what a typed table says of its columns, beyond the values that its batches hold."""

import contextlib
import dataclasses
from collections.abc import Iterable
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem
from shardsmith.schema.types import Shape
from shardsmith.sources.tables import hugging_face
from shardsmith.sources.tables.arrow_types import FieldPath, leaves, plain_columns, tensor_shape

_DIGITS_OF_FLOAT64 = 15  # It gives back every decimal of this many digits.
_FILE_KINDS = ("Image", "Audio")
_IMAGE_FIELDS = {"bytes", "path"}


@dataclasses.dataclass
class Declarations:
    """What one table declares.

    Attributes:
        file: What messages call the table.
        types: The type of each column, as a batch holds it.
        class_names: The classes of each place whose values are class ids.
        categories: The ordered categories of each categorical column.
        decimals: Where there are decimals, which a batch holds as text, the type that holds all of
            them exactly. If no number does, it is text.
        shapes: The shapes of tensors.
        images: The columns of images or audio, and whether each holds any bytes or only paths.
        sample_rates: The columns of audio, each with the rate that it declares, if any.
        labels: The places whose texts are classes. Only the values say which classes there are.
        is_numpy: Whether its tensors are NumPy arrays to the user, and so to a hook.
    """

    file: str
    types: dict[str, pa.DataType]
    class_names: dict[FieldPath, list[str]] = dataclasses.field(default_factory=dict)
    categories: dict[FieldPath, pa.Array] = dataclasses.field(default_factory=dict)
    decimals: dict[FieldPath, pa.DataType] = dataclasses.field(default_factory=dict)
    shapes: dict[FieldPath, Shape] = dataclasses.field(default_factory=dict)
    images: dict[str, bool] = dataclasses.field(default_factory=dict)
    sample_rates: dict[str, int | None] = dataclasses.field(default_factory=dict)
    labels: set[FieldPath] = dataclasses.field(default_factory=set)
    is_numpy: bool = False

    @classmethod
    def of(cls, rows: pa.Table, file: str) -> Self:
        """Surveys a table, or the first of its rows.

        Raises:
            DataError: If no feature can hold one of its columns.
        """
        no_rows = plain_columns(rows.slice(0, 0), file)
        declarations = cls(file, {name: column.values.type for name, column in no_rows.items()})
        declarations._add_hugging_face_features(rows.schema)
        declarations.add_rows(rows)
        return declarations

    def add_rows(self, rows: pa.Table) -> None:
        """Takes in what only the values show."""
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            for values in column.chunks:
                self._add_values(name, values)

    def add(self, later: "Declarations") -> None:
        """Takes in what later rows of the same table showed."""
        for path, categories in later.categories.items():
            self._add_categories(path, categories)
        for path, type_ in later.decimals.items():
            if self.decimals.get(path) != arrays.TEXT:
                self.decimals[path] = type_
        for name, has_bytes in later.images.items():
            self.images[name] |= has_bytes

    def widen(self, later: "Declarations") -> None:
        """Takes in later rows of the same table, whose columns and types may differ."""
        shapes = {}
        for path in self.shapes | later.shapes:
            holders = [
                each for each in (self, later) if each.type_at(path) not in (None, pa.null())
            ]
            found = [each.shapes.get(path, ()) for each in holders]
            if found and (shape := shared_shape(found)):
                shapes[path] = shape
        self.shapes = shapes
        for name, type_ in later.types.items():
            schemas = [pa.schema({name: each}) for each in (self.types.get(name, type_), type_)]
            with contextlib.suppress(pa.ArrowException):  # The scan names the rows that differ.
                self.types[name] = pa.unify_schemas(schemas, promote_options="permissive")[0].type
        for path, names in later.class_names.items():
            if self.class_names.setdefault(path, names) != names:
                reason = "its batches declare different classes. Cast them to the same features."
                raise DataError(Problem(self.file, reason, column="/".join(path)))
        self.images = dict.fromkeys(later.images, False) | self.images
        self.sample_rates |= later.sample_rates
        self.add(later)

    def type_at(self, path: FieldPath) -> pa.DataType | None:
        """Returns the type of the values at a path, within any lists, or None if there are none."""
        type_ = _without_lists(self.types.get(path[0]))
        for name in path[1:]:
            if not isinstance(type_, pa.StructType) or name not in type_.names:
                return None
            type_ = _without_lists(type_.field(name).type)
        return type_

    def _add_hugging_face_features(self, schema: pa.Schema) -> None:
        for path, feature in hugging_face.recorded_features(schema).items():
            type_ = self.type_at(path) if path else None
            if type_ is None:
                continue
            kind = feature["_type"]
            if kind == "ClassLabel" and pa.types.is_integer(type_) and feature.get("names"):
                self.class_names[path] = [str(name) for name in feature["names"]]
            elif kind in _FILE_KINDS and len(path) == 1 and holds_images(self.types[path[0]]):
                self.images[path[0]] = False
                if kind == "Audio":
                    self.sample_rates[path[0]] = feature.get("sampling_rate")
            elif kind.startswith("Array") and all(feature.get("shape") or [None]):
                self.shapes[path] = tuple(feature["shape"])

    def _add_values(self, name: str, values: pa.Array) -> None:
        if name in self.images:
            self.images[name] |= arrays.fields_of(values)["bytes"].null_count < len(values)
        if pa.types.is_dictionary(values.type):
            if values.type.ordered and arrays.is_text(self.types[name]):
                self._add_categories((name,), values.dictionary)
            if arrays.is_text(values.type.value_type):
                return  # Decoding it would show nothing more.
        for path, leaf in leaves(values, (name,)):
            if isinstance(leaf.type, pa.FixedShapeTensorType):
                self.shapes[path] = tensor_shape(leaf.type)
            elif pa.types.is_decimal(leaf.type) and self.decimals.get(path) != arrays.TEXT:
                self.decimals[path] = _exact_type(leaf)

    def _add_categories(self, path: FieldPath, dictionary: pa.Array) -> None:
        if not (arrays.is_text(dictionary.type) or pa.types.is_string_view(dictionary.type)):
            return
        categories = dictionary.cast(arrays.TEXT)
        known = self.categories.setdefault(path, categories)
        if not known.equals(categories):
            self.categories[path] = pc.unique(pa.concat_arrays([known, categories]))


def shared_shape(shapes: Iterable[Shape]) -> Shape:
    """Returns the shape that fits tensors of all these shapes. It is empty if ranks differ."""
    distinct = set(shapes)
    if len(set(map(len, distinct))) > 1:
        return ()
    axes = [set(sizes) for sizes in zip(*distinct, strict=True)]
    return tuple((sizes.pop() or None) if len(sizes) == 1 else None for sizes in axes)


def holds_images(type_: pa.DataType | None) -> bool:
    """Tells whether a column has the type in which Hugging Face stores images."""
    if not isinstance(type_, pa.StructType) or set(type_.names) != _IMAGE_FIELDS:
        return False
    return arrays.is_bytes(type_.field("bytes").type)


def _without_lists(type_: pa.DataType | None) -> pa.DataType | None:
    while type_ is not None and arrays.is_list(type_):
        type_ = type_.value_type
    return type_


def _exact_type(decimals: pa.Array) -> pa.DataType:
    """Returns the type that gives back every digit of some decimals."""
    type_ = decimals.type
    if type_.scale > 0 and type_.precision <= _DIGITS_OF_FLOAT64:
        return pa.float64()
    try:
        if type_.scale <= 0:
            return decimals.cast(arrays.TEXT).cast(pa.int64()).type
        # By way of text, since Arrow's direct casts do not always round to the nearest.
        printed = decimals.cast(arrays.TEXT).cast(pa.float64()).cast(arrays.TEXT)
        return pa.float64() if printed.cast(type_).equals(decimals) else arrays.TEXT
    except pa.ArrowInvalid:
        return arrays.TEXT
