"""Names the files that TFDS keeps beside a dataset's shards."""

INFO_FILE = "dataset_info.json"  # It names the shards, and TFDS finds a dataset by it.
FEATURES_FILE = "features.json"
LABELS_SUFFIX = ".labels.txt"  # Each such file lists the classes of a label.
OPTIONAL_FILES = ("LICENSE", "metadata.json")
