"""Classifies product photos, with labels that are looked up for each batch.

python examples/train_products.py SOURCE
"""

import sys

import keras

import shardsmith

dataset = shardsmith.build(sys.argv[1])
category_of = shardsmith.Lookup.from_dataset(dataset)
train = shardsmith.load(dataset, batch_size=16, shuffle=True, columns=["image", "product_id"])
train = train.map(lambda batch: (batch["image"], category_of(batch["product_id"])))

model = keras.Sequential(
    [
        keras.layers.Rescaling(1 / 255),
        keras.layers.Conv2D(8, 3, 2, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
        keras.layers.Dense(dataset.info.features["category"].num_classes, "softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=3, shuffle=False, verbose=2)
