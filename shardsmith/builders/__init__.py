"""TFDS builders on the fast path: what joins sources, schema and shards."""
