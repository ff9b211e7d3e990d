"""Describes a dataset in Croissant, MLCommons' metadata format."""

from typing import Any
from urllib.parse import quote

import mlcroissant as mlc
import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import leaves, name_of
from shardsmith.inspecting.reading import is_image, leaf_features
from shardsmith.schema import types
from shardsmith.schema.types import Feature

_DATA_TYPES = {  # By NumPy's letter for a kind of dtype. Any other is text.
    "b": mlc.DataType.BOOL,
    "f": mlc.DataType.FLOAT,
    "i": mlc.DataType.INTEGER,
    "u": mlc.DataType.INTEGER,
}
_IMAGE_RANK = 3
_UNKNOWN_SIZE = -1


def croissant(info: tfds.core.DatasetInfo) -> dict[str, Any]:
    """Returns a dataset's description as JSON-LD, with file names that start from its folder."""
    licence = info.redistribution_info.license
    metadata = mlc.Metadata(
        name=info.name,
        description=info.description or f"The TensorFlow dataset {info.name}.",
        version=str(info.version),
        cite_as=info.citation or None,
        license=[licence] if licence else None,
        url=info.homepage if licence else None,  # Otherwise it is one that TFDS made up.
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
    shapes = {name_of(place): tensor_info.shape for place, tensor_info in tensor_infos.items()}
    features = leaf_features(info.features)
    return mlc.RecordSet(
        id=split,
        name=split,
        description=f"{info.splits[split].num_examples:,} examples.",
        fields=[_field(split, name, feature, shapes[name]) for name, feature in features.items()],
    )


def _field(split: str, name: str, feature: Feature, shape: tuple[int | None, ...]) -> mlc.Field:
    """Describes one feature. `shape` includes the sequences around it."""
    if is_image(feature):
        data_type = mlc.DataType.IMAGE_OBJECT
        shape = shape[:-_IMAGE_RANK]  # An image is one value.
    else:
        data_type = _DATA_TYPES.get(np.dtype(feature.np_dtype).kind, mlc.DataType.TEXT)
    array_shape = ",".join(str(size or _UNKNOWN_SIZE) for size in shape)
    return mlc.Field(
        id=f"{split}/{quote(name)}",
        name=name,
        description=types.describe(feature),
        data_types=[data_type],
        is_array=True if shape else None,
        array_shape=array_shape if shape else None,
        source=mlc.Source(file_set=_file_set_id(split), extract=mlc.Extract(column=name)),
    )
