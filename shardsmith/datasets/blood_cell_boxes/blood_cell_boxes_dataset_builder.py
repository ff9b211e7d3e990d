"""Blood smears with boxes, from a project on counting red cells."""

from shardsmith.builders.kinds import ImageBuilder
from shardsmith.checksums import pinned_urls


class Builder(ImageBuilder):
    """Microscope images of blood, with a box around each red and white cell."""

    HOMEPAGE = "https://github.com/abdullah-qureshi/RBC-Detection-and-Counting-with-Detectron2"
    LICENSE = "MIT (repository) and CC0 (as the annotation files state)"
    URLS = pinned_urls("blood_cell_boxes")
    OPTIONS = {"supervised_keys": ("image", "objects")}
