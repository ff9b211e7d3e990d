"""Stores an input in the format of each other loader, beside the input and only once."""

import pickle
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import fill_page_cache
from benchmarks.inputs import write_once
from benchmarks.peer_rows import read_rows

ARRAY_RECORD_FILE = "rows.array_record"


def hugging_face(source: Path) -> Path:
    """Returns a folder of Arrow files."""
    return _store(source, ".arrow", _write_arrow)


def array_record(source: Path) -> Path:
    """Returns a folder with an ArrayRecord file."""
    return _store(source, ".array_record", _write_array_record)


def litdata(source: Path) -> Path:
    """Returns a folder of litdata's chunks."""
    return _store(source, ".litdata", _write_chunks)


def _store(source: Path, suffix: str, write: Callable[[Path, Path], None]) -> Path:
    folder = write_once(source.with_suffix(suffix), write, source)
    fill_page_cache(folder)
    return folder


def _write_arrow(folder: Path, source: Path) -> None:
    import datasets
    import pyarrow as pa

    datasets.disable_progress_bars()
    table = pa.Table.from_pylist(list(read_rows(source)))
    # Without a fingerprint, `Dataset` would hash the whole table.
    datasets.Dataset(table, fingerprint="rows").save_to_disk(folder)


def _write_array_record(folder: Path, source: Path) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    folder.mkdir()
    # Random access is fastest when a read neither takes other records nor decompresses.
    writer = ArrayRecordWriter(str(folder / ARRAY_RECORD_FILE), "group_size:1,uncompressed")
    for row in read_rows(source):
        writer.write(pickle.dumps(row))
    writer.close()


def _write_chunks(folder: Path, source: Path) -> None:
    from litdata.streaming import Cache

    folder.mkdir()
    # Workers take whole chunks, so there must be several even for short rows.
    chunks = Cache(str(folder), chunk_bytes="16MB")
    for number, row in enumerate(read_rows(source)):
        chunks[number] = row
    chunks.done()
    chunks.merge()
