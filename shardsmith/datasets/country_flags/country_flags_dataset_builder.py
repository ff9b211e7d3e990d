"""Flags by Hampus Borgos, joined with a table of countries."""

from shardsmith.builders.kinds import ImageBuilder
from shardsmith.checksums import pinned_urls


class Builder(ImageBuilder):
    """The flag of each country, with its name, continent and region."""

    HOMEPAGE = "https://github.com/hampusborgos/country-flags"
    LICENSE = "Public domain (flags) and PDDL (table), as their READMEs state"
    URLS = pinned_urls("country_flags")
    OPTIONS = {
        "metadata": "country-codes.csv",
        "id_column": "ISO3166-1-Alpha-2",
        "columns": ["ISO3166-1-Alpha-2", "official_name_en", "Continent", "Region Name"],
        "features": {"Continent": "label", "Region Name": "label"},
        "supervised_keys": ("image", "Continent"),
        "unmatched": "skip",  # Six flags belong to no country in the table.
    }
