"""The TFDS builder classes, and the pipeline that they run."""

# Importing TFDS registers the catalog, which needs `base`, `config` and `kinds` to be whole. So
# TFDS is imported here, before one of those can be halfway through its own import.
import tensorflow_datasets  # noqa: F401
