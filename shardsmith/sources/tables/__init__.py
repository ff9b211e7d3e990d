"""Reads files as rows, with one reader for each format."""
