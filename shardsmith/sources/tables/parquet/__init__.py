"""Reads Parquet files, and the timestamps that Spark writes in them."""
