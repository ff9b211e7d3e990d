"""Your own images, each with a row of values."""

from shardsmith.builders.config import Config
from shardsmith.builders.kinds import ImageBuilder


class Builder(ImageBuilder):
    """One example for each image in `manual_dir`, with its row of the table there."""

    BUILDER_CONFIGS = (Config(name="default"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Point --manual_dir at a folder with 17_data.bmp, ... and metadata.csv."
    )
