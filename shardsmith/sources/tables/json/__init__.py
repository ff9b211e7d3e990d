"""Reads JSON lines, and the rows of JSON documents."""
