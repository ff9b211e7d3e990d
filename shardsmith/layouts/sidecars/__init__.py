"""Makes features of the captions and JSON files that lie beside the files of examples."""
