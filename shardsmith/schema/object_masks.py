"""Declares that each image of a list is one object's mask, of the size of the example's image.

A list of masks may as well be a video's frames or small patches, so only its `doc` can tell.
"""

from shardsmith.schema.types import Feature, features

_MARK = "1 on the object and 0 on the rest of the image, version 1"


def object_mask_feature() -> Feature:
    """Returns the feature that stores one object's mask."""
    doc = features.Documentation(value_range=_MARK)
    return features.Image(shape=(None, None, 1), encoding_format="png", use_colormap=True, doc=doc)


def is_object_mask(feature: Feature) -> bool:
    """Tells whether `object_mask_feature` made a feature."""
    return feature.doc.value_range == _MARK
