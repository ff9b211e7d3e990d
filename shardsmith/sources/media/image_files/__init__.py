"""Checks, decodes and encodes image files."""
