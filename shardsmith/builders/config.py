"""Options as a TFDS builder config, for `tfds build --config JSON`."""

import dataclasses
import re

import tensorflow_datasets as tfds

from shardsmith.errors import DataError
from shardsmith.options import Options


@dataclasses.dataclass(eq=False, kw_only=True)
class Config(tfds.core.BuilderConfig, Options):
    """A name, and any of the options."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.-]*", self.name):  # It becomes the name of a folder.
            raise DataError(f"{self.name!r} cannot name a config. Use letters, digits and '_'.")
