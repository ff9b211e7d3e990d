"""Predicts a number in each image's row of the table.

python examples/train_image_metadata.py SOURCE
"""

import sys

import keras

import shardsmith
from shardsmith import augment

steps = augment.Compose([augment.Flip(), augment.Normalize(0.5, 0.25)], {"image": "image"})
dataset = shardsmith.build(sys.argv[1])
train = shardsmith.load(
    dataset, batch_size=16, shuffle=True, augment=steps, as_supervised=("image", "radius")
)

model = keras.Sequential(
    [
        keras.layers.Conv2D(8, 3, 2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(1),
    ]
)
model.compile("adam", "mse")
model.fit(train, epochs=3, shuffle=False, verbose=2)
