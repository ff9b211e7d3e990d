"""Gridded observations of the weather in 1999, by Maurer and others."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls


class Builder(TableBuilder):
    """Monthly maps of precipitation and of temperature."""

    HOMEPAGE = "https://github.com/r-spatial/stars"
    LICENSE = "Apache-2.0 (the repository's)"
    URLS = pinned_urls("climate_grids")
    OPTIONS = {
        "variables": ["precipitation=pr", "temperature=tas"],
        "along": "time",
        "supervised_keys": ("temperature", "precipitation"),
    }
