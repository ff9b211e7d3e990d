"""Decides how each feature is padded, and pads in NumPy. `tf/` follows the same rules."""
