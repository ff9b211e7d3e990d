"""Keeps the class names of a mask in its feature's `doc`, which TFDS stores in features.json."""

import json
from collections.abc import Sequence

from shardsmith.schema.types import Feature, features

_MARK = "mask classes, version 1"


def mask_doc(class_names: Sequence[str]) -> features.Documentation | None:
    """Returns the `doc` of a mask whose ids have these names, or None if they have none."""
    if not class_names:
        return None
    return features.Documentation(json.dumps(list(class_names), ensure_ascii=False), _MARK)


def mask_class_names(feature: Feature) -> list[str] | None:
    """Returns the name of each class id of a mask, or None if it declares no names."""
    return json.loads(feature.doc.desc) if feature.doc.value_range == _MARK else None
