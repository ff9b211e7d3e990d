"""Cuts the grids and images of examples into tiles."""
