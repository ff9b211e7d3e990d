"""Reads rows that a Python program holds or yields."""
