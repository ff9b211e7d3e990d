"""Loads datasets as TensorFlow graph code."""
