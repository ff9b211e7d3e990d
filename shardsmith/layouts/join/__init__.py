"""Joins files with the rows of the tables that describe them."""
