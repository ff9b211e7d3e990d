"""The W-NUT 2017 shared task on emerging and rare entities."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls

_ENTITIES = ("corporation", "creative-work", "group", "location", "person", "product")


class Builder(TableBuilder):
    """Sentences from social media, with a tag for each token that marks named entities."""

    HOMEPAGE = "https://github.com/leondz/emerging_entities_17"
    LICENSE = "CC BY 4.0"
    URLS = pinned_urls("wnut17")
    OPTIONS = {
        "class_names": {"tags": ["O", *(f"{at}-{kind}" for kind in _ENTITIES for at in "BI")]},
        "splits_from_names": True,
        "supervised_keys": ("tokens", "tags"),
    }
