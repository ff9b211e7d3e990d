"""The builders to subclass: one for each layout."""

from shardsmith.builders.base import ColumnarBuilder


class TableBuilder(ColumnarBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds one example for each row of CSV, TSV, JSON, JSONL, Parquet or Excel files.

    Subclass it for a dataset of your own:

        class Reviews(shardsmith.TableBuilder):
            SOURCE = "reviews/*.csv"
            OPTIONS = {"splits": {"train": 0.9, "test": 0.1}}

            def transform(self, frame):
                return frame.assign(text=frame.text.str.lower())
    """

    _LAYOUT_KIND = "table"


class ImageBuilder(ColumnarBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds one example for each image, with its rows of a table or its folder as its label."""

    _LAYOUT_KIND = "images"


class PairBuilder(ColumnarBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds one example for each id that several files share: grids, or images with masks."""

    _LAYOUT_KIND = "pairs"


class AnyBuilder(ColumnarBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds as whichever of the other builders the files call for."""

    _LAYOUT_KIND = "any"
