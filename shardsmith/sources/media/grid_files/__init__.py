"""Reads grids of numbers from their files."""
