"""Recordings from the Free Spoken Digit Dataset."""

from shardsmith.builders.kinds import ImageBuilder
from shardsmith.checksums import pinned_urls


class Builder(ImageBuilder):
    """Spoken digits, each with the label that begins its file's name."""

    HOMEPAGE = "https://github.com/Jakobovski/free-spoken-digit-dataset"
    LICENSE = "CC BY-SA 4.0"
    URLS = pinned_urls("spoken_digits")
    OPTIONS = {"label_pattern": r"^(\d)_", "supervised_keys": ("audio", "label")}
