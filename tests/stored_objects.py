"""Reads images and their objects back eagerly, which spares each test a tf.data pipeline."""

import struct
from pathlib import Path

import numpy as np
import tensorflow as tf


def records(builder, split):
    for path in sorted(Path(builder.data_dir).glob(f"*-{split}.tfrecord-?????-of-?????")):
        data, start = path.read_bytes(), 0
        while start < len(data):
            (size,) = struct.unpack_from("<Q", data, start)
            yield data[start + 12 : start + 12 + size]
            start += size + 16


def examples(builder, split="train"):
    features = builder.info.features
    decoded = [features.deserialize_example(record) for record in records(builder, split)]
    decoded = tf.nest.map_structure(lambda tensor: tensor.numpy(), decoded)
    return [each | {"file_name": each["file_name"].decode()} for each in decoded]


def boxes_and_labels(builder, split="train"):
    """Returns each image's boxes and labels by its file name, and decodes no image."""
    found = {}
    for record in records(builder, split):
        stored = tf.train.Example.FromString(record).features.feature
        boxes = np.reshape(stored["objects/bbox"].float_list.value, (-1, 4))
        labels = list(stored["objects/label"].int64_list.value)
        found[stored["file_name"].bytes_list.value[0].decode()] = boxes, labels
    return found
