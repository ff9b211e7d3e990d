"""Converts single values to a feature's type. What would change on the way is a misfit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.arrays import BYTES, TEXT, to_numpy
from shardsmith.schema import cells, types
from shardsmith.schema.cells import Cell, among
from shardsmith.schema.misfits import Misfits, misfits_at
from shardsmith.schema.types import Feature


def to_scalars(values: pa.Array, target: pa.DataType, loose: bool) -> tuple[pa.Array, Misfits]:
    """`loose` lets text spell numbers and numbers become text, as a declared type asks."""
    source = values.type
    if source == target or pa.types.is_null(source):
        return values.cast(target), {}
    if target in (TEXT, BYTES):
        is_string = arrays.is_text(source) or (arrays.is_bytes(source) and target == BYTES)
        if is_string or (loose and pa.types.is_primitive(source)):
            return (values if is_string else values.cast(TEXT)).cast(target), {}
        if loose and arrays.is_bytes(source):
            return _decode(values)
    elif arrays.is_text(source) and loose:
        return _parse(values, target)
    elif pa.types.is_primitive(source) and (loose or pa.bool_() not in (source, target)):
        return _convert(values, target, values, may_round=loose)
    return pa.nulls(len(values), target), _not_a(target, to_numpy(values.is_valid()), values)


def to_class_names(values: pa.Array, label: Feature) -> tuple[pa.Array, Misfits]:
    """Each label as its class's name. An empty one is missing."""
    if pa.types.is_floating(values.type):  # What pandas makes of integers with gaps.
        values = pc.if_else(pc.is_nan(values), None, values)
    names, misfits = to_scalars(values, TEXT, loose=True)
    names = pc.if_else(pc.equal(names, ""), None, names)
    found = pc.unique(names).drop_null()
    if label.num_classes is None:
        bad = [name for name in found.to_pylist() if not types.is_storable_name(name)]
        why = "cannot name a class, since TFDS drops outer spaces and line breaks"
        return names, misfits | misfits_at(
            to_numpy(pc.is_in(names, pa.array(bad, TEXT))), names, why
        )
    meanings = _meanings(label.names, found)
    unknown = pa.array([name for name in found.to_pylist() if name not in meanings], TEXT)
    why = f"is not one of the {label.num_classes:,} classes"
    misfits |= misfits_at(to_numpy(pc.is_in(names, unknown)), names, why)
    positions = pc.index_in(names, pa.array(meanings, TEXT))
    return pa.array(meanings.values(), TEXT).take(positions), misfits


def _meanings(classes: list[str], found: pa.Array) -> dict[str, str | None]:
    """The class that each text stands for: by name, or by id where no name looks like an id."""
    ids = [str(index) for index in range(len(classes))]
    meanings: dict[str, str | None] = {}
    if classes == ids or not any(name.lstrip("-").isdigit() for name in classes):
        by_id = {"-1": None, **dict(zip(ids, classes, strict=True))}
        parsed, misfits = _parse(found, pa.int64())
        for row, (text, id_) in enumerate(zip(found.to_pylist(), parsed.to_pylist(), strict=True)):
            if str(id_) in by_id or (id_ is None and row not in misfits and classes == ids):
                meanings[text] = by_id.get(str(id_))
    return meanings | {name: name for name in classes}


def _parse(texts: pa.Array, target: pa.DataType) -> tuple[pa.Array, Misfits]:
    kinds = cells.classify(texts)
    if pa.types.is_boolean(target):
        is_digit = to_numpy(pc.is_in(texts, pa.array(["0", "1"], texts.type)))
        fits = (kinds == Cell.BOOL) | is_digit
        return cells.parse(texts, fits, target), _not_a(target, ~fits & (kinds > Cell.GAP), texts)
    fits = among(kinds, Cell.INTEGER, Cell.UNSIGNED, Cell.DECIMAL, Cell.CODE)
    if pa.types.is_floating(target):
        values = cells.parse(texts, fits, pa.float64())
    else:
        values, fits = _parse_integers(texts, kinds, target)
    converted, misfits = _convert(values, target, texts, may_round=True)
    return converted, misfits | _not_a(target, ~fits & (kinds > Cell.GAP), texts)


def _parse_integers(
    texts: pa.Array, kinds: np.ndarray, target: pa.DataType
) -> tuple[pa.Array, np.ndarray]:
    if among(kinds, Cell.DECIMAL, Cell.CODE).any():  # 7.0 and 007 are 7; 7.5 is not.
        texts = pc.replace_substring_regex(texts, r"^\s*(?:\+|(-))?0*(\d+)(?:\.0*)?\s*$", r"\1\2")
        kinds = cells.classify(texts)
    if target != pa.uint64():
        return cells.parse(texts, kinds == Cell.INTEGER, pa.int64()), kinds == Cell.INTEGER
    is_negative = to_numpy(pc.match_substring(texts, "-").fill_null(False))
    fits = among(kinds, Cell.INTEGER, Cell.UNSIGNED) & ~is_negative
    return cells.parse(texts, fits, target), fits


def _convert(
    values: pa.Array, target: pa.DataType, written: pa.Array, may_round: bool
) -> tuple[pa.Array, Misfits]:
    if values.type == target:
        return values, {}
    is_null = to_numpy(values.is_null(nan_is_null=not pa.types.is_floating(target)))
    if is_null.any():
        values = pc.if_else(is_null, pa.scalar(0).cast(values.type), values)
    before = to_numpy(values)
    with np.errstate(all="ignore"):
        after = before.astype(target.to_pandas_dtype())
        if pa.types.is_floating(target) and (may_round or before.dtype.kind == "f"):
            changed = np.isinf(after) & ~np.isinf(before)
        else:
            changed = (after.astype(before.dtype) != before) | (after != before)
    return pa.array(after, mask=is_null | changed), _not_a(target, changed, written)


def _decode(values: pa.Array) -> tuple[pa.Array, Misfits]:
    try:
        return values.cast(TEXT), {}
    except pa.ArrowInvalid:
        raw = values.fill_null(b"").to_pylist()
        bad = np.array([value.decode(errors="ignore").encode() != value for value in raw])
        return pc.if_else(bad, None, values).cast(TEXT), misfits_at(bad, values, "is not UTF-8")


def _not_a(target: pa.DataType, where: np.ndarray, values: pa.Array) -> Misfits:
    name = {TEXT: "text", BYTES: "bytes"}.get(target) or np.dtype(target.to_pandas_dtype()).name
    return misfits_at(where, values, f"does not fit {name}")
