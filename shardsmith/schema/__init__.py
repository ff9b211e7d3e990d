"""Arrow columns to TFDS features."""
