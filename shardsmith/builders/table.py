"""Datasets from tables."""

import pandas as pd

from shardsmith.builders.base import ColumnarBuilder
from shardsmith.builders.transform import transformed
from shardsmith.options import Options
from shardsmith.schema.types import Feature
from shardsmith.sources.tables import Contents, Source, open_tables
from shardsmith.tasks import Workspace


class TableBuilder(ColumnarBuilder, skip_registration=True):  # type: ignore[call-arg]
    """One example for each row of CSV, TSV, JSON, JSONL or Parquet files.

    Subclass it for a dataset of your own:

        class Reviews(shardsmith.TableBuilder):
            SOURCE = "reviews/*.csv"
            OPTIONS = {"splits": {"train": 0.9, "test": 0.1}}

            def transform(self, frame):
                return frame.assign(text=frame.text.str.lower())
    """

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Changes, adds or drops the rows and columns of one batch, before features are chosen.

        Batches come in any order, on several threads. The index is each row's line number.
        """
        return frame

    def _open(
        self, source: Source, options: Options, declared: dict[str, Feature], workspace: Workspace
    ) -> Contents:
        contents = open_tables(source, options, workspace)
        if type(self).transform is TableBuilder.transform:
            return contents
        return transformed(
            contents, self.transform, declared, options.bad_rows == "skip", workspace
        )
