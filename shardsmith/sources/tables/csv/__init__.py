"""Reads delimited text, such as CSV and TSV."""
