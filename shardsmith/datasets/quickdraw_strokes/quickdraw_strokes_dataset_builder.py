"""A sample of Quick, Draw!, by its players and Google."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls


class Builder(TableBuilder):
    """Sketches of ten things, as pen strokes."""

    HOMEPAGE = "https://github.com/borismus/exupery"
    LICENSE = "CC BY 4.0"
    URLS = pinned_urls("quickdraw_strokes")
    OPTIONS = {"features": {"word": "label"}, "supervised_keys": ("drawing", "word")}
