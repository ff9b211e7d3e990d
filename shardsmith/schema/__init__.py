"""Turns Arrow columns into TFDS features, and says how those are stored."""
