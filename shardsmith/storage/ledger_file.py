"""Reads and writes the ledger: a table with a row for each example that was made of files."""

from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.errors import DataError
from shardsmith.storage import paths

if TYPE_CHECKING:  # Publishing needs only the file's name, and should not wait for Arrow.
    import pyarrow as pa

FILE_NAME = "ledger.parquet"
FORMAT_VERSION = 1


def write_ledger(folder: Path, ledger: "pa.Table") -> None:
    """Writes the ledger into a dataset's folder."""
    import pyarrow.parquet as pq

    versioned = ledger.replace_schema_metadata({"format_version": str(FORMAT_VERSION)})
    with paths.writing(folder / FILE_NAME) as stream:
        pq.write_table(versioned, stream, compression="zstd", write_statistics=False)


def read_ledger(folder: Path) -> "pa.Table | None":
    """Reads the ledger in a dataset's folder. Datasets of earlier releases have none."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not paths.exists(folder / FILE_NAME):
        return None
    ledger = pq.ParquetFile(pa.BufferReader(paths.read_bytes(folder / FILE_NAME))).read()
    if int(ledger.schema.metadata[b"format_version"]) > FORMAT_VERSION:
        raise DataError(f"{folder} was built by a later shardsmith. Upgrade to append to it.")
    return ledger
