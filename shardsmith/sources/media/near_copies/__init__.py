"""Finds images that are re-encoded or resized copies of one another."""
