"""Makes tables of the Python objects that are given as a source, as metadata or as lookups."""
