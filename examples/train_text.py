"""Classifies the text of a table by the words in it.

python examples/train_text.py SOURCE [LABEL_COLUMN]
"""

import sys

import keras

import shardsmith

label_column = sys.argv[2] if len(sys.argv) > 2 else "label"
dataset = shardsmith.build(sys.argv[1])
class_count = dataset.info.features[label_column].num_classes

keys = ("text", label_column)
train = shardsmith.load(dataset, "train", batch_size=64, as_supervised=keys, shuffle=True, seed=0)
test = None
if "test" in dataset.info.splits:
    test = shardsmith.load(dataset, "test", batch_size=64, as_supervised=keys)

bag_of_words = keras.layers.TextVectorization(max_tokens=5000, output_mode="multi_hot")
bag_of_words.adapt(train.map(lambda text, label: text))

model = keras.Sequential([bag_of_words, keras.layers.Dense(class_count)])
model.compile(
    optimizer=keras.optimizers.Adam(learning_rate=0.01),
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
# `load` has shuffled the examples, so Keras does not have to.
model.fit(train, validation_data=test, epochs=5, shuffle=False, verbose=2)
