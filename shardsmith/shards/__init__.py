"""Arrow batches to tf.Example to shuffled shards."""
