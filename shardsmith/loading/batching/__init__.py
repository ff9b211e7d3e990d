"""Runs `shardsmith.batches`: it takes each step through the stages, in threads."""
