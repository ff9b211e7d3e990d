"""Files to Arrow batches."""
