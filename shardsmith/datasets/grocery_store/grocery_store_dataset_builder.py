"""The Grocery Store Dataset, by Klasson, Zhang and Kjellström."""

from shardsmith.builders.kinds import ImageBuilder


class Builder(ImageBuilder):
    """Photos of groceries in shops, in 81 classes and 43 coarse ones."""

    HOMEPAGE = "https://github.com/marcusklasson/GroceryStoreDataset"
    LICENSE = "MIT"
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        f"Clone {HOMEPAGE}, check out fc80ba90f803d79d0383df52c5a4ac5de99ff6fc, "
        "and point --manual_dir at its dataset folder."
    )
    OPTIONS = {
        "images": "**/*[0-9].jpg",  # Not each class's icon.
        "column_names": ["path", "class_id", "coarse_id"],
        "lookups": {
            "class_id": {
                "table": "classes.csv",
                "header": True,
                "column_names": ["label", "class_id", "coarse_label", "coarse_id", "icon", "text"],
                "values": ["label", "coarse_label"],
            }
        },
        "columns": ["class_id", "label", "coarse_label"],
        "supervised_keys": ("image", "label"),
        "unmatched": "skip",  # So that a part of the download builds.
    }
