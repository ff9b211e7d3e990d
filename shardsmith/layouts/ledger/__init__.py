"""Records the examples that are files, so that an append can tell which ones are new."""
