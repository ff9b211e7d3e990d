"""Turns serialised examples into NumPy arrays, many at a time."""
