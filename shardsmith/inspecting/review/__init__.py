"""Goes through the labels of a dataset, in search of errors."""
