"""Turns a label's values into class names, and class names into the ids that are stored."""

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import TEXT, to_numpy
from shardsmith.schema.labels.classes import unstorable_names
from shardsmith.schema.misfits import Converted, Misfits, misfits_at
from shardsmith.schema.scalars import to_scalars
from shardsmith.schema.types import Feature

MISSING_ID = -1  # As TFDS marks an example that has no label.
_UNSTORABLE = "cannot name a class, since TFDS drops outer spaces and line breaks"


def to_class_names(values: pa.Array, label: Feature) -> Converted:
    """Converts each value to the name of its class. An empty value is missing.

    If the label has no classes yet, any value that can name a class is accepted.
    """
    if pa.types.is_floating(values.type):  # What pandas makes of integers with gaps.
        values = pc.if_else(pc.is_nan(values), None, values)
    texts, misfits = to_scalars(values, TEXT, loose=True)
    texts = pc.if_else(pc.equal(texts, ""), None, texts)

    if label.num_classes is None:
        misfits |= _misfits_among(texts, unstorable_names(texts), _UNSTORABLE)
        return Converted(texts, misfits)

    is_name = pc.is_in(texts, pa.array(label.names, TEXT))
    others = pc.unique(texts.filter(pc.invert(is_name))).drop_null()
    if not len(others):
        return Converted(texts, misfits)
    class_of_text = _classes_by_id(others, label.names)
    unknown = [text for text in others.to_pylist() if text not in class_of_text]
    reason = f"is not one of the {label.num_classes:,} classes"
    misfits |= _misfits_among(texts, unknown, reason)
    unstorable = unstorable_names(pa.array(unknown, TEXT))
    misfits |= _misfits_among(texts, unstorable, f"{reason}, and {_UNSTORABLE}")
    positions = pc.index_in(texts, pa.array(class_of_text.keys(), TEXT))
    by_id = pa.array(class_of_text.values(), TEXT).take(positions)
    return Converted(pc.if_else(is_name, texts, by_id), misfits)


def to_class_ids(names: pa.Array, label: Feature) -> pa.Array:
    """Returns the id of each class name, and `MISSING_ID` for a null."""
    ids = pc.index_in(names, pa.array(label.names, TEXT))
    return ids.fill_null(MISSING_ID).cast(pa.int64())


def _classes_by_id(texts: pa.Array, classes: list[str]) -> dict[str, str | None]:
    """Returns the class that each text stands for as an id, or None where it means missing.

    Texts are not taken as ids if they could be names: that is, if some class is named by an
    integer, unless every class is named by its own id.
    """
    names_are_ids = classes == [str(class_id) for class_id in range(len(classes))]
    if not names_are_ids and any(name.lstrip("-").isdigit() for name in classes):
        return {}
    ids, misfits = to_scalars(texts, pa.int64(), loose=True)
    class_of_text: dict[str, str | None] = {}
    for row, (text, class_id) in enumerate(zip(texts.to_pylist(), ids.to_pylist(), strict=True)):
        is_gap_word = class_id is None and row not in misfits  # Such as n/a.
        if class_id == MISSING_ID or (is_gap_word and names_are_ids):
            class_of_text[text] = None
        elif class_id is not None and 0 <= class_id < len(classes):
            class_of_text[text] = classes[class_id]
    return class_of_text


def _misfits_among(texts: pa.Array, refused: list[str], reason: str) -> Misfits:
    is_refused = to_numpy(pc.is_in(texts, pa.array(refused, TEXT)))
    return misfits_at(is_refused, texts, reason)
