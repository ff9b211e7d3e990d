"""Stores a list of classes as a vector with a 0 or a 1 for each class.

Until it is stored, a multi-hot label is a list of labels that carries a mark. So it follows every
rule about lists and classes.
"""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.schema import types
from shardsmith.schema.labels.ids import MISSING_ID, to_class_ids
from shardsmith.schema.types import Feature, features


def marked_list(classes: list[str] | None) -> Feature:
    """Returns the list of labels that is to be stored as a vector."""
    mark = features.Documentation(value_range=types.MULTI_HOT)
    return features.Sequence(features.ClassLabel(names=classes), doc=mark)


def vector_feature(label: Feature) -> Feature:
    """Returns the stored feature. TFDS has none with classes, so its description lists them."""
    names = json.dumps(label.names, ensure_ascii=False)
    doc = features.Documentation(desc=names, value_range=types.MULTI_HOT)
    return features.Tensor(shape=(label.num_classes,), dtype=np.uint8, encoding="bytes", doc=doc)


def stored_classes(feature: Feature) -> list[str]:
    """Returns the classes of a feature that `vector_feature` made, and none for any other."""
    is_vector = types.is_tensor(feature) and feature.doc.value_range == types.MULTI_HOT
    return json.loads(feature.doc.desc) if is_vector else []


def are_vectors(lists: pa.Array) -> bool:
    """Tells whether lists that should name classes seem to be vectors of 0 and 1 already."""
    if not arrays.is_list(lists.type) or pa.types.is_nested(lists.type.value_type):
        return False
    if (pc.min(pc.list_value_length(lists)).as_py() or 0) < 2:
        return False
    items = set(map(str, pc.unique(lists.flatten()).to_pylist()))
    return items <= {"0", "1", "0.0", "1.0", "True", "False", "true", "false"}


def to_vectors(lists: pa.Array, label: Feature) -> pa.Array:
    """Turns lists of class names into vectors. A missing list or item sets no class."""
    offsets, names = arrays.unnest(lists)
    ids = arrays.to_numpy(to_class_ids(names, label))
    rows = np.repeat(np.arange(len(lists)), np.diff(offsets))
    is_class = ids != MISSING_ID
    vectors = np.zeros((len(lists), label.num_classes), np.uint8)
    vectors[rows[is_class], ids[is_class]] = 1
    return arrays.nest(np.arange(len(lists) + 1) * label.num_classes, pa.array(vectors.ravel()))
