"""Learns a fine run's wave heights from a coarse run's heights, periods and winds.

python examples/train_wave_runs.py SOURCE

The source is a folder with two NetCDF files, coarse.nc and fine.nc. Land is NaN.
"""

import sys

import keras
from keras import layers, ops

import shardsmith
from shardsmith import augment

dataset = shardsmith.build(
    sys.argv[1],
    pairs={"coarse": "coarse.nc", "fine": "fine.nc"},
    variables=["coarse=height+period+wind", "fine=height+"],
    tile=8,
    stride=4,
    empty_tiles="skip",
    splits={"train": 0.8, "validation": 0.2},
)


def load(split, *steps):
    """Returns batches whose input is a dict of `coarse`, scaled and filled, and `coarse_valid`."""
    scale = augment.Normalize(mean=(2, 7, 8), deviation=(0.5, 1, 2), only="coarse")
    steps = augment.Compose([*steps, scale, augment.FillNaN(only="coarse")])
    keys = ("coarse", "fine")
    return shardsmith.load(
        dataset, split=split, batch_size=8, shuffle=True, augment=steps, as_supervised=keys
    )


def error_at_sea(label, predicted):
    """Returns the mean absolute error of the cells that are not land."""
    at_sea = ops.cast(~ops.isnan(label), "float32")
    return ops.sum(ops.abs(ops.nan_to_num(label) - predicted) * at_sea) / ops.sum(at_sea)


inputs = {name: keras.Input((8, 8, 3), name=name) for name in ("coarse", "coarse_valid")}
hidden = layers.Conv2D(16, 3, padding="same", activation="relu")(
    layers.Concatenate()(list(inputs.values()))
)
model = keras.Model(inputs, layers.Conv2DTranspose(1, 4, strides=4)(hidden))
model.compile(keras.optimizers.Adam(0.01), loss=error_at_sea)
# `load` has shuffled the examples, so Keras does not have to.
train, validation = load("train", augment.Flip()), load("validation")
model.fit(train, validation_data=validation, epochs=4, shuffle=False, verbose=2)
