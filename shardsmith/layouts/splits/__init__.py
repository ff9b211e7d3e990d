"""Holds every rule that puts an example in a split."""
