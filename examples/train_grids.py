"""Learns 160x160 wave heights from 10x10 ones. Land is NaN, and has no part in the loss.

python examples/train_grids.py SOURCE
"""

import sys

import keras
from keras import ops

import shardsmith
from shardsmith import augment

steps = augment.Compose(
    [augment.Flip(), augment.Turn(), augment.Offset(0, 5, p=0.1)],
    {"input": "grid", "label": "grid"},
)
dataset = shardsmith.build(sys.argv[1])
train = shardsmith.load(
    dataset, batch_size=4, shuffle=True, augment=steps, as_supervised=("input", "label")
)


def error_at_sea(label, predicted):
    return ops.mean(
        ops.abs(ops.nan_to_num(label) - predicted) * ops.cast(label == label, "float32")
    )


model = keras.Sequential(
    [
        keras.layers.Lambda(lambda grid: ops.nan_to_num(grid)[..., None]),
        keras.layers.UpSampling2D(16, interpolation="bilinear"),
        keras.layers.Conv2D(1, 5, padding="same"),
        keras.layers.Reshape((160, 160)),
    ]
)
model.compile("adam", error_at_sea)
model.fit(train, epochs=3, shuffle=False, verbose=2)
