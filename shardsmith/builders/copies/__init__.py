"""Finds examples that are copies of others, to warn of them, keep them together or drop them."""
