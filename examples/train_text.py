"""Classifies a table's text.

python examples/train_text.py SOURCE [LABEL_COLUMN]
"""

import sys

import keras

import shardsmith

label = sys.argv[2] if len(sys.argv) > 2 else "label"
dataset = shardsmith.build(sys.argv[1])
settings = {"batch_size": 64, "as_supervised": ("text", label)}
train = shardsmith.load(dataset, "train", shuffle=True, seed=0, **settings)
test = shardsmith.load(dataset, "test", **settings) if "test" in dataset.info.splits else None

words = keras.layers.TextVectorization(max_tokens=5000, output_mode="multi_hot")
words.adapt(train.map(lambda text, _: text))
model = keras.Sequential([words, keras.layers.Dense(dataset.info.features[label].num_classes)])
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(0.01), loss, metrics=["accuracy"])
model.fit(train, validation_data=test, epochs=5, shuffle=False, verbose=2)
