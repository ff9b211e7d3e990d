"""Makes examples of the steps of array files that are paired with other grids, or tiled."""
