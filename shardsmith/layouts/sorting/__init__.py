"""Sorts rows that need not fit in memory, for sequences and for splits."""
