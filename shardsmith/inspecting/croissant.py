"""A dataset's description as Croissant, MLCommons' metadata format."""

from typing import Any
from urllib.parse import quote

import mlcroissant as mlc
import numpy as np
import tensorflow_datasets as tfds

from shardsmith.inspecting.reading import leaf_features
from shardsmith.loading.structure import leaves, name_of
from shardsmith.schema import types
from shardsmith.schema.types import Feature


def croissant(info: Any) -> dict[str, Any]:
    """Its file names start from the dataset's folder."""
    suffix = (info.file_format or tfds.core.FileFormat.TFRECORD).file_suffix
    shapes = {
        name_of(at): each.shape for at, each in leaves(info.features.get_tensor_info()).items()
    }
    features = leaf_features(info.features)
    shards = [
        mlc.FileSet(
            id=f"{split}-shards",
            name=f"{split}-shards",
            description=f"tf.train.Example records, in {suffix} files.",
            encoding_formats=[f"application/x-{suffix}"],
            includes=[f"{info.name}-{split}.{suffix}-*"],
        )
        for split in info.splits
    ]
    records = [
        mlc.RecordSet(
            id=split,
            name=split,
            description=f"{each.num_examples:,} examples.",
            fields=[
                _field(split, name, feature, shapes[name]) for name, feature in features.items()
            ],
        )
        for split, each in info.splits.items()
    ]
    license_ = info.redistribution_info.license
    return mlc.Metadata(
        name=info.name,
        description=info.description or f"The TensorFlow dataset {info.name}.",
        version=str(info.version),
        cite_as=info.citation or None,
        license=[license_] if license_ else None,
        url=info.homepage if license_ else None,  # Otherwise it is one that TFDS made up.
        distribution=shards,
        record_sets=records,
    ).to_json()


def _field(split: str, name: str, feature: Feature, shape: tuple[int | None, ...]) -> Any:
    kinds = {
        "b": mlc.DataType.BOOL,
        "f": mlc.DataType.FLOAT,
        "i": mlc.DataType.INTEGER,
        "u": mlc.DataType.INTEGER,
    }
    kind = kinds.get(np.dtype(feature.np_dtype).kind, mlc.DataType.TEXT)
    if isinstance(feature, tfds.features.Image):
        kind, shape = mlc.DataType.IMAGE_OBJECT, shape[:-3]
    return mlc.Field(
        id=f"{split}/{quote(name)}",
        name=name,
        description=types.describe(feature),
        data_types=[kind],
        is_array=bool(shape) or None,
        array_shape=",".join(str(size or -1) for size in shape) or None,
        source=mlc.Source(file_set=f"{split}-shards", extract=mlc.Extract(column=name)),
    )
