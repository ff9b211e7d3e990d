"""Learns 160x160 wave heights from 10x10 ones. Land is NaN, and has no part in the loss.

python examples/train_grids.py SOURCE
"""

import sys

import keras
from keras import ops

import shardsmith
from shardsmith import augment

# The input and the label get the same random transform, although their sizes differ.
steps = augment.Compose(
    [augment.Flip(), augment.Turn(), augment.Offset(0, 5, p=0.1)],
    targets={"input": "grid", "label": "grid"},
)
dataset = shardsmith.build(sys.argv[1])
train = shardsmith.load(
    dataset, batch_size=4, shuffle=True, augment=steps, as_supervised=("input", "label")
)


def error_at_sea(label, predicted):
    """Returns the mean absolute error, in which a cell of land counts as no error."""
    error = ops.abs(ops.nan_to_num(label) - predicted)
    return ops.mean(ops.where(ops.isnan(label), 0.0, error))


def as_image(grid):
    """Replaces NaN with 0, and adds the channel axis that the layers expect."""
    return ops.expand_dims(ops.nan_to_num(grid), axis=-1)


model = keras.Sequential(
    [
        keras.layers.Lambda(as_image),
        keras.layers.UpSampling2D(16, interpolation="bilinear"),
        keras.layers.Conv2D(filters=1, kernel_size=5, padding="same"),
        keras.layers.Reshape((160, 160)),
    ]
)
model.compile(optimizer="adam", loss=error_at_sea)
# `load` has shuffled the examples, so Keras does not have to.
model.fit(train, epochs=3, shuffle=False, verbose=2)
