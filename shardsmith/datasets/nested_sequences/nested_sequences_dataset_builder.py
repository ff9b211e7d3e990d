"""Your own records with ragged sequences."""

from shardsmith.builders.config import Config
from shardsmith.builders.kinds import TableBuilder


class Builder(TableBuilder):
    """One example for each JSON object in `manual_dir`."""

    BUILDER_CONFIGS = (Config(name="default"),)
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Point --manual_dir at a folder with data.jsonl, or with train.jsonl and test.jsonl."
    )
