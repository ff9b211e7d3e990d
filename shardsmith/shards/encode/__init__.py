"""Encodes Arrow batches as tf.Example."""
