"""Classifies records with a sequence, and a sequence of sequences.

python examples/train_sequences.py SOURCE
"""

import sys

import keras

import shardsmith

train = shardsmith.load(
    shardsmith.build(sys.argv[1]),
    batch_size=16,
    shuffle=True,
    as_supervised=(["sequence_feature", "seq_of_seqs_feature"], "label"),
    shapes={"seq_of_seqs_feature": [None, 4]},
    masks=["seq_of_seqs_feature"],
)

inputs = {
    name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name)
    for name, spec in train.element_spec[0].items()
}
tokens = keras.layers.Embedding(20, 8, mask_zero=True)(inputs["sequence_feature"])
has_row = keras.ops.any(inputs["seq_of_seqs_feature_mask"], axis=-1)
rows = keras.layers.GRU(8)(inputs["seq_of_seqs_feature"], mask=has_row)
both = keras.layers.concatenate([keras.layers.GlobalAveragePooling1D()(tokens), rows])
model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(both))
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
model.fit(train, epochs=3, shuffle=False, verbose=2)
