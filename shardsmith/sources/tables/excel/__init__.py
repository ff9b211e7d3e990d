"""Reads the sheets of Excel workbooks."""
