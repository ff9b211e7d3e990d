"""Your own product photos, labelled by category."""

from shardsmith.builders.config import Config
from shardsmith.builders.kinds import ImageBuilder


class Builder(ImageBuilder):
    """One example for each photo in `manual_dir`, with its product's category as a label."""

    BUILDER_CONFIGS = (Config(name="default"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Point --manual_dir at a folder with prod_001.jpg, ... and categories.csv."
    )
