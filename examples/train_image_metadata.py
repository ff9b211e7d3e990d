"""Predicts the radius of a ball from its picture. The radii come from the metadata table.

python examples/train_image_metadata.py SOURCE
"""

import sys

import keras

import shardsmith
from shardsmith import augment

steps = augment.Compose([augment.Flip(), augment.Normalize(0.5, 0.25)], targets={"image": "image"})
dataset = shardsmith.build(sys.argv[1])
train = shardsmith.load(
    dataset, batch_size=16, shuffle=True, augment=steps, as_supervised=("image", "radius")
)

model = keras.Sequential(
    [
        keras.layers.Conv2D(filters=8, kernel_size=3, strides=2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(1),
    ]
)
model.compile(optimizer="adam", loss="mse")
# `load` has shuffled the examples, so Keras does not have to.
model.fit(train, epochs=3, shuffle=False, verbose=2)
