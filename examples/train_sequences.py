"""Classifies records that each hold a sequence and a sequence of sequences.

python examples/train_sequences.py SOURCE
"""

import sys

import keras

import shardsmith

dataset = shardsmith.build(sys.argv[1])
train = shardsmith.load(
    dataset,
    batch_size=16,
    shuffle=True,
    as_supervised=(["sequence_feature", "seq_of_seqs_feature"], "label"),
    shapes={"seq_of_seqs_feature": [None, 4]},
    masks=["seq_of_seqs_feature"],
)

input_specs, _ = train.element_spec
inputs = {
    name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
    for name, spec in input_specs.items()
}

# The tokens start at 1, so the embedding can tell them from the padding, which is 0.
tokens = keras.layers.Embedding(20, 8, mask_zero=True)(inputs["sequence_feature"])
token_summary = keras.layers.GlobalAveragePooling1D()(tokens)

# A float may be 0, so only the mask tells which rows are padding.
is_real_row = keras.ops.any(inputs["seq_of_seqs_feature_mask"], axis=-1)
row_summary = keras.layers.GRU(8)(inputs["seq_of_seqs_feature"], mask=is_real_row)

summary = keras.layers.concatenate([token_summary, row_summary])
model = keras.Model(inputs, keras.layers.Dense(1, activation="sigmoid")(summary))
model.compile(optimizer="adam", loss="binary_crossentropy", metrics=["accuracy"])
# `load` has shuffled the examples, so Keras does not have to.
model.fit(train, epochs=3, shuffle=False, verbose=2)
