"""Gives the shape and the dtype of each feature that holds no others."""

from typing import NamedTuple

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import Place, leaves


class Leaf(NamedTuple):
    """Describes a feature of one example.

    Attributes:
        shape: The size of each axis, or None where it varies.
        dtype: The type of its values. That of text is `object`.
        ragged_axes: How many of its leading axes are nested lists.
    """

    shape: tuple[int | None, ...]
    dtype: np.dtype
    ragged_axes: int = 0


def column_dtype(dtype: np.dtype | type) -> np.dtype:
    """Returns the type in which a column holds values of this type. Text becomes `object`."""
    return np.dtype(object if np.dtype(dtype).kind in "SU" else dtype)


def describe_features(features: tfds.features.FeatureConnector) -> dict[Place, Leaf]:
    """Returns the leaves of a dataset's examples, by their places."""
    described = {}
    for place, info in leaves(features.get_tensor_info()).items():
        dtype = column_dtype(info.np_dtype)
        # TFDS leaves the axis of a `Dataset` feature out of its shape.
        shape = (None,) * info.dataset_lvl + tuple(info.shape)
        depth = info.dataset_lvl + (info.sequence_rank or 0)
        # A single sequence is a dense array. Only sequences of sequences are ragged.
        described[place] = Leaf(shape, dtype, ragged_axes=depth if depth > 1 else 0)
    return described
