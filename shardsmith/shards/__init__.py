"""Turns Arrow batches into shuffled shards of tf.Example, and publishes them."""
