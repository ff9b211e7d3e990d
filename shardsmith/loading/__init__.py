"""Batches, padding and lookups, for any dataset, whoever built it."""
