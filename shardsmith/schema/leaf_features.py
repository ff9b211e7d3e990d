"""Walks a dataset's features down to those that hold no others."""

from collections.abc import Iterator, Mapping

import tensorflow_datasets as tfds

from shardsmith.core.structure import Place
from shardsmith.schema.types import Feature, is_record, is_sequence


def leaf_features(
    feature: tfds.features.FeatureConnector, place: Place = (), is_in_list: bool = False
) -> Iterator[tuple[Place, tfds.features.FeatureConnector, bool]]:
    """Yields each feature that is no record or list: its place, itself, and if it is in a list."""
    if isinstance(feature, tfds.features.Sequence):
        yield from leaf_features(feature.feature, place, is_in_list=True)
    elif isinstance(feature, tfds.features.FeaturesDict):
        for name, field in feature.items():
            yield from leaf_features(field, (*place, name), is_in_list)
    else:
        yield place, feature, is_in_list


def feature_paths(features: Mapping[str, Feature]) -> Iterator[str]:
    """Yields the name of each feature, and the paths of its fields, as `objects/bbox`."""
    for name, feature in features.items():
        yield name
        yield from (f"{name}/{path}" for path in feature_paths(fields_within(feature)))


def fields_within(feature: Feature) -> dict[str, Feature]:
    """Returns the fields of a record, or of the records within lists. Other features have none."""
    while is_sequence(feature):
        feature = feature.feature
    return dict(feature.items()) if is_record(feature) else {}


def has_usual_format(boxes: tfds.features.BBoxFeature) -> bool:
    """Tells whether a feature's boxes are ymin, xmin, ymax and xmax, from 0 to 1."""
    return boxes.bbox_format is not None and boxes.bbox_format.name == "REL_YXYX"
