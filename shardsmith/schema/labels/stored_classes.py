"""Reads the classes of a built dataset's feature, however it declares them."""

from shardsmith.schema import types
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.mask_classes import mask_class_names
from shardsmith.schema.types import Feature, features


def class_names(feature: Feature) -> list[str]:
    """Returns the class names that a label, a multi-hot vector or a mask declares, if any."""
    if types.is_label(feature) or isinstance(feature, features.LabeledImage):
        return feature.names if feature.num_classes else []
    return mask_class_names(feature) or multi_hot.stored_classes(feature)
