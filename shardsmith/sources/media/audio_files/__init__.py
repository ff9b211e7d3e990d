"""Checks and decodes audio files."""
