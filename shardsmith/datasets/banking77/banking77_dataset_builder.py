"""BANKING77, by PolyAI."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls


class Builder(TableBuilder):
    """Questions to a bank, each with one of 77 intents."""

    HOMEPAGE = "https://github.com/PolyAI-LDN/task-specific-datasets"
    LICENSE = "CC BY 4.0"
    URLS = pinned_urls("banking77")
    OPTIONS = {
        "files": "*.csv",
        "class_names": {"category": "categories.json"},
        "supervised_keys": ("text", "category"),
    }
