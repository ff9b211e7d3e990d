"""Looks at built datasets: statistics, the report, and Croissant metadata."""
