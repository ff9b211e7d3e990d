"""Reads JSON lines, and JSON arrays of objects."""
