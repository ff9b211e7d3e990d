"""Joins shardsmith's options to the two places where TFDS keeps settings of its own."""

import dataclasses
import re
from typing import Any

import tensorflow_datasets as tfds

from shardsmith.core.tuning import MB
from shardsmith.errors import DataError
from shardsmith.options import Options


@dataclasses.dataclass(eq=False, kw_only=True)
class Config(Options, tfds.core.BuilderConfig):
    """Holds a name and any of the options, as `tfds build --config JSON` gives them."""

    version: Any = dataclasses.field(default=None, kw_only=False)  # As TFDS's configs take it.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.-]*", self.name):  # It becomes the name of a folder.
            raise DataError(f"{self.name!r} cannot name a config. Use letters, digits and '_'.")


def options_from_tfds(
    download_config: tfds.download.DownloadConfig,
    file_format: str | tfds.core.FileFormat | None,
) -> dict[str, Any]:
    """Returns the options that the arguments of TFDS's `download_and_prepare` stand for."""
    options: dict[str, Any] = {}
    if download_config.num_shards:
        options["num_shards"] = download_config.num_shards
    if download_config.max_shard_size != tfds.download.DownloadConfig.max_shard_size:
        options["max_shard_size_mb"] = max(1, download_config.max_shard_size // MB)
    if download_config.max_examples_per_split is not None:
        options["max_examples_per_split"] = download_config.max_examples_per_split
    if download_config.beam_runner:
        from shardsmith.shards.runners.beam_options import with_runner  # It imports Beam.

        given = download_config.beam_options or {}
        options["beam_options"] = with_runner(given, download_config.beam_runner)
    elif download_config.beam_options:
        options["beam_options"] = download_config.beam_options
    if file_format:
        options["file_format"] = tfds.core.FileFormat.from_value(file_format).value
    return options
