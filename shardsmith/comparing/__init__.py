"""Compares two built datasets, for `shardsmith diff` and for the warnings of a rebuild."""
