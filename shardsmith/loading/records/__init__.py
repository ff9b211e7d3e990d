"""Fetches records by their numbers, from local shards or from an object store."""
