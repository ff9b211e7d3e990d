"""Daily weather in two cities, by NOAA."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls


class Builder(TableBuilder):
    """Windows of 30 days of weather in New York and Seattle, for forecasting."""

    HOMEPAGE = "https://github.com/vega/vega-datasets"
    LICENSE = "Public domain, as a work of the US government"
    URLS = pinned_urls("weather")
    OPTIONS = {
        "group_by": ["location"],
        "order_by": ["date"],
        "window": 30,
        "stride": 1,
        "features": {"location": "label", "weather": "label"},
        "splits": {"train": 0.75, "test": 0.25},
        "supervised_keys": ("temp_max", "weather"),
    }
