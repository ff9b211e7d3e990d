"""Reads text that is no table: prose, and the tagged sentences of CoNLL."""
