"""Describes a dataset in Croissant 1.0, MLCommons' metadata format."""

import dataclasses
import datetime
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import mlcroissant as mlc
import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import leaves, name_of
from shardsmith.inspecting.reading import features_by_name, is_image
from shardsmith.schema import types
from shardsmith.schema.types import Feature

_DATA_TYPES = {  # By NumPy's letter for a kind of dtype. Any other is text.
    "b": mlc.DataType.BOOL,
    "f": mlc.DataType.FLOAT,
    "i": mlc.DataType.INTEGER,
    "u": mlc.DataType.INTEGER,
}
_IMAGE_RANK = 3
_MADE_UP_HOME_PAGE = "https://www.tensorflow.org/datasets/catalog/{name}"  # TFDS's default.


@dataclasses.dataclass(frozen=True)
class Publication:
    """Holds what Croissant requires and only a dataset's publisher knows.

    Attributes:
        license: The licence, which overrides the dataset's own.
        url: The dataset's web page, which overrides its own.
        people: The names of the people who created it.
        organizations: The names of the organizations that did.
        date: The day on which it was published.
    """

    license: str | None = None
    url: str | None = None
    people: Sequence[str] = ()
    organizations: Sequence[str] = ()
    date: datetime.date | None = None


def croissant(info: tfds.core.DatasetInfo, publication: Publication) -> dict[str, Any]:
    """Returns a dataset's description as JSON-LD, with file names that start from its folder.

    A field that neither the dataset nor `publication` gives is left out, even a required one.
    """
    licence = publication.license or info.redistribution_info.license
    has_home_page = info.homepage != _MADE_UP_HOME_PAGE.format(name=info.name)
    people = [mlc.Person(name=name) for name in publication.people]
    organizations = [mlc.Organization(name=name) for name in publication.organizations]
    metadata = mlc.Metadata(
        name=info.name,
        description=info.description or f"The TensorFlow dataset {info.name}.",
        version=str(info.version),
        cite_as=info.citation or None,
        license=[licence] if licence else None,
        url=publication.url or (info.homepage if has_home_page else None),
        creators=[*people, *organizations],
        date_published=publication.date,
        distribution=[_file_set(info, split) for split in info.splits],
        record_sets=[_record_set(info, split) for split in info.splits],
    )
    return metadata.to_json()


def _file_set(info: tfds.core.DatasetInfo, split: str) -> mlc.FileSet:
    """Describes the shards of a split."""
    suffix = (info.file_format or tfds.core.FileFormat.TFRECORD).file_suffix
    return mlc.FileSet(
        id=_file_set_id(split),
        name=_file_set_id(split),
        description=f"tf.train.Example records, in {suffix} files.",
        encoding_formats=[f"application/x-{suffix}"],
        includes=[f"{info.name}-{split}.{suffix}-*"],
    )


def _file_set_id(split: str) -> str:
    return f"{split}-shards"


def _record_set(info: tfds.core.DatasetInfo, split: str) -> mlc.RecordSet:
    """Describes the examples of a split."""
    tensor_infos = leaves(info.features.get_tensor_info())
    by_name = {name_of(place): tensor_info for place, tensor_info in tensor_infos.items()}
    features = features_by_name(info.features)
    return mlc.RecordSet(
        id=split,
        name=split,
        description=f"{info.splits[split].num_examples:,} examples.",
        fields=[_field(split, name, feature, by_name[name]) for name, feature in features.items()],
    )


def _field(
    split: str, name: str, feature: Feature, tensor_info: tfds.features.TensorInfo
) -> mlc.Field:
    """Describes one feature. `tensor_info` includes the sequences around it."""
    shape = tensor_info.shape
    if is_image(feature):
        data_type = mlc.DataType.IMAGE_OBJECT
        shape = shape[:-_IMAGE_RANK]  # An image is one value.
    else:
        data_type = _DATA_TYPES.get(np.dtype(feature.np_dtype).kind, mlc.DataType.TEXT)
    # Version 1.0 can only say that a field repeats, so the description keeps its shape.
    depth = tensor_info.sequence_rank
    return mlc.Field(
        id=f"{split}/{quote(name)}",
        name=name,
        description="list[" * depth + types.describe(feature) + "]" * depth,
        data_types=[data_type],
        repeated=True if shape else None,
        source=mlc.Source(file_set=_file_set_id(split), extract=mlc.Extract(column=name)),
    )
