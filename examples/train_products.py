"""Classifies product photos, with labels that are looked up for each batch.

python examples/train_products.py SOURCE
"""

import sys

import keras

import shardsmith

dataset = shardsmith.build(sys.argv[1])
category_of = shardsmith.Lookup.from_dataset(dataset)
class_count = dataset.info.features["category"].num_classes

batches = shardsmith.load(dataset, batch_size=16, shuffle=True, columns=["image", "product_id"])
train = batches.map(lambda batch: (batch["image"], category_of(batch["product_id"])))

model = keras.Sequential(
    [
        keras.layers.Rescaling(1 / 255),
        keras.layers.Conv2D(filters=8, kernel_size=3, strides=2, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
        keras.layers.Dense(class_count, activation="softmax"),
    ]
)
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
# `load` has shuffled the examples, so Keras does not have to.
model.fit(train, epochs=3, shuffle=False, verbose=2)
