"""A landslide in the Cascade Mountains, from Landlab's tutorials."""

from shardsmith.builders.kinds import PairBuilder
from shardsmith.checksums import pinned_urls


class Builder(PairBuilder):
    """Aligned tiles of the terrain before a landslide, and of what it moved."""

    HOMEPAGE = "https://github.com/landlab/landlab"
    LICENSE = "MIT (the repository's)"
    URLS = pinned_urls("landslide_grids")
    OPTIONS = {
        "pairs": {
            "elevation": "pre_runout_DEM.asc",
            "change": "DEM_of_Difference.asc",
            "depth": "landslide_depth.asc",
            "outline": "landslide_polygon.asc",
        },
        "tile": (16, 16),
        "supervised_keys": ("elevation", "change"),
    }
