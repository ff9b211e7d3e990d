"""Reads, orders, batches, pads and joins any TFDS dataset, whoever built it."""
