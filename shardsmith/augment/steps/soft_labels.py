"""Turns a batch of labels into floats, which the mixing steps can blend."""

import tensorflow as tf

from shardsmith.augment.tensors import MaybeRagged, float32, require
from shardsmith.errors import DataError


def soft_labels(labels: MaybeRagged, classes: int | None, subject: str) -> tf.Tensor:
    """Returns class ids as one-hot vectors, and any other labels as floats of their own shape.

    Shapes alone tell ids from multi-hot vectors, so that every batch gives the same shape.

    Args:
        labels: The labels of a batch.
        classes: The number of classes that ids stand for, if it is known.
        subject: What errors start with: the step, and the target's name.
    """
    if labels.dtype == tf.string:
        raise DataError(f"{subject} is text. Build it as a label, so that it holds class ids.")
    is_multi_hot = _has_multi_hot_shape(labels.shape, classes)
    if isinstance(labels, tf.RaggedTensor):
        labels = _as_vectors(labels, subject)
    if labels.dtype.is_floating:
        return labels
    if labels.dtype == tf.bool and not (labels.shape.rank == 1 and classes == 2):
        return float32(labels)
    labels = tf.cast(labels, tf.int64)
    if is_multi_hot:
        return _multi_hot(labels, classes, subject)
    if classes is None:
        raise DataError(f"{subject} holds class ids. Set classes to their number.")
    require(tf.reduce_all(labels < classes), f"{subject} has more than {classes} classes.")
    return tf.one_hot(labels, classes)


def _has_multi_hot_shape(shape: tf.TensorShape, classes: int | None) -> bool:
    """Tells whether integers of this shape have an entry for each class."""
    if shape.rank != 2:
        return False
    return classes is None or shape[1] in (classes, None)


def _multi_hot(labels: tf.Tensor, classes: int | None, subject: str) -> tf.Tensor:
    is_multi_hot = tf.reduce_all((labels == 0) | (labels == 1))
    if classes is not None:
        is_multi_hot &= tf.shape(labels)[1] == classes
    require(
        is_multi_hot,
        f"{subject} has several integers for each example, but not a 0 or a 1 for each class. "
        "Make it multi-hot, or make it float to blend the numbers themselves.",
    )
    return float32(labels)


def _as_vectors(lists: tf.RaggedTensor, subject: str) -> tf.Tensor:
    """Returns lists of one length as a dense batch."""
    lengths = lists.row_lengths()
    require(
        tf.reduce_all(lengths == lengths[:1]),
        f"{subject} has lists of different lengths, which cannot be blended. Make it multi-hot.",
    )
    return lists.to_tensor()
