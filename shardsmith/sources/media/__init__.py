"""Reads files as features, with one class for each kind of file."""
