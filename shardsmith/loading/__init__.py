"""Batches, pads and joins any TFDS dataset, whoever built it."""
