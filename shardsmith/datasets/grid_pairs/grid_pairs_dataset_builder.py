"""Your own grids, as inputs and labels."""

from shardsmith.builders.config import Config
from shardsmith.builders.kinds import PairBuilder


class Builder(PairBuilder):
    """One example for each pair of grids in `manual_dir`."""

    BUILDER_CONFIGS = (Config(name="default"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Point --manual_dir at a folder with input_1.csv, label_1.csv, and so on."
    )
