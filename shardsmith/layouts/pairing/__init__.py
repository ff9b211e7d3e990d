"""Finds the files that belong together in a pairs layout."""
