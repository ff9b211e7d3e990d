"""Puts encoded examples in the order that TFDS gives them."""
