"""Builds the datasets of TFDS builders that yield their examples one by one."""
