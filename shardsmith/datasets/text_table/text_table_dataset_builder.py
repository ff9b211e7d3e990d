"""Your own table of text."""

from shardsmith.builders.config import Config
from shardsmith.builders.kinds import TableBuilder


class Builder(TableBuilder):
    """One example for each row of the tables in `manual_dir`."""

    BUILDER_CONFIGS = (Config(name="default"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Point --manual_dir at a folder with data.csv, or with train.csv and test.csv."
    )
