"""Describes a dataset's features: their shapes, their roles, and which of them to read."""
