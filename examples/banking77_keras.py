"""Learns what a bank's customers ask about, in Keras.

shardsmith build banking77
python examples/banking77_keras.py
"""

import keras
from bag_of_words import INTENTS, SLOTS, bag_of_words

import shardsmith

options = {"batch_size": 64, "transform": bag_of_words, "as_supervised": True}
train = shardsmith.batches("banking77", split="train", shuffle=True, **options)
test = shardsmith.batches("banking77", split="test", **options)

model = keras.Sequential([keras.Input([SLOTS]), keras.layers.Dense(INTENTS)])
model.compile(
    optimizer=keras.optimizers.Adam(learning_rate=0.02),
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
# The batches come in a new order each epoch, so Keras does not have to shuffle.
model.fit(train.as_dataset(), epochs=2, shuffle=False, verbose=2)

_, accuracy = model.evaluate(test.as_dataset(), verbose=0)
print(f"Test accuracy: {accuracy:.1%}")
