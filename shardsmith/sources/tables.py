"""The one way in for tables: from whatever the user named to pieces that tasks can read."""

import dataclasses
import itertools
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from shardsmith.batch import Piece
from shardsmith.errors import DataError, Problem, counted, sample
from shardsmith.options import Options, check_split_name
from shardsmith.sources import discovery, json_array, quotes, typed
from shardsmith.sources.delimited import DelimitedPiece, open_delimited
from shardsmith.sources.fingerprints import Fingerprint, fingerprint_files, fingerprint_table
from shardsmith.sources.json_lines import JsonPiece
from shardsmith.sources.text_files import LINE_END, open_text
from shardsmith.tasks import Task, Workspace

PIECE_BYTES = 8 << 20

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (*_DELIMITERS, *_JSON_SUFFIXES, *_PARQUET_SUFFIXES)

_Tables: TypeAlias = (
    "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | pa.Table"
)
Source: TypeAlias = "_Tables | Mapping[str, _Tables]"


@dataclasses.dataclass
class Contents:
    """What a source holds."""

    pieces: dict[str, list[Piece]]  # By split, in source order.
    fingerprints: list[Fingerprint]
    notes: list[str] = dataclasses.field(default_factory=list)  # What was chosen for the user.
    skipped: list[Problem] = dataclasses.field(default_factory=list)
    skipped_count: int = 0


def open_tables(source: Source, options: Options, workspace: Workspace) -> Contents:
    notes: list[str] = []
    tables = _tables_by_split(source, options.files, notes)
    paths = [table for _, table in tables if isinstance(table, Path)]
    contents = Contents({}, fingerprint_files(paths, workspace.run), notes)
    pieces_of = dict(zip(paths, cut_files(paths, options, workspace), strict=True))
    for split, table in tables:
        if isinstance(table, Path):
            name, pieces = str(table), pieces_of[table]
        else:
            name = f"the {split} table"
            if isinstance(table, pd.DataFrame):
                table = typed.table_from_frame(table, name)
            contents.fingerprints.append(fingerprint_table(name, table))
            pieces = list(typed.cut_table(table, name, PIECE_BYTES))
        if not pieces:
            raise DataError(Problem(name, "there are no rows. Fill it, or leave it out.", line=1))
        contents.pieces.setdefault(split, []).extend(pieces)
    return contents


def cut_files(paths: Sequence[Path], options: Options, workspace: Workspace) -> list[list[Piece]]:
    """Each file's pieces, which begin and end between rows."""
    copies = [workspace.scratch / f"source-{uuid.uuid4().hex}" for _ in paths]
    tasks = [
        Task(partial(_cut_roughly, path, options, PIECE_BYTES, copy), path.stat().st_size)
        for path, copy in zip(paths, copies, strict=True)
    ]
    files = list(workspace.run("Opening", tasks))
    uncertain = [pieces for pieces in files if len(pieces) > 1 and hasattr(pieces[0], "span")]
    surveying = [
        Task(partial(quotes.survey, piece.span, getattr(piece, "dialect", None)), piece.size)
        for piece in itertools.chain(*uncertain)
    ]
    surveys = iter(list(workspace.run("Finding rows", surveying)))
    for pieces in uncertain:
        found = list(itertools.islice(surveys, len(pieces)))
        spans = quotes.align([piece.span for piece in pieces], found)
        pieces[:] = [dataclasses.replace(pieces[0], span=span) for span in spans]
    return files


def _cut_roughly(path: Path, options: Options, size: int, copy: Path) -> list:
    """A file's pieces. Those of a text file may still begin inside a quoted cell."""
    suffix = discovery.suffix_of(path)
    if suffix in _PARQUET_SUFFIXES:
        return typed.cut_parquet(path, size, copy)
    if suffix not in (*TABLE_SUFFIXES, ".txt") and options.delimiter is None:
        reason = (
            f"the name does not tell the format. Use one of {', '.join(TABLE_SUFFIXES)}, "
            "or set delimiter if it is delimited text."
        )
        raise DataError(Problem(str(path), reason))
    span = open_text(path, options.encoding, copy)
    if not len(span):
        return []
    piece: DelimitedPiece | JsonPiece
    separator = LINE_END
    if suffix not in _JSON_SUFFIXES:
        piece = open_delimited(span, options, _DELIMITERS.get(suffix, ","))
    elif json_array.is_array(span):
        piece = JsonPiece(json_array.unwrap(span, copy.with_suffix(".rows")), from_array=True)
        separator = re.compile(json_array.SEPARATOR)
    else:
        piece = JsonPiece(span)
    return [dataclasses.replace(piece, span=part) for part in piece.span.cut(size, separator)]


def _tables_by_split(
    source: Source, pattern: str | None, notes: list[str]
) -> list[tuple[str, "Path | pd.DataFrame | pa.Table"]]:
    if isinstance(source, pd.DataFrame | pa.Table):
        return [("train", source)]
    if isinstance(source, Mapping):
        for split in source:
            check_split_name(split)
        return [
            (split, table)
            for split, part in source.items()
            for _, table in _tables_by_split(part, pattern, notes)
        ]
    if isinstance(source, list | tuple):
        return [found for part in source for found in _tables_by_split(part, pattern, notes)]
    if not isinstance(source, str | os.PathLike):
        raise DataError(
            f"A source cannot be a {type(source).__name__}. Give a file, a folder, a glob, "
            "a DataFrame, an Arrow table, or a mapping from split names to those."
        )
    if Path(source).expanduser().is_dir():
        return _tables_in_folder(Path(source).expanduser(), pattern, notes)
    root, paths = discovery.expand(source)
    return [(discovery.split_named_by(path, root) or "train", path) for path in paths]


def _tables_in_folder(
    folder: Path, pattern: str | None, notes: list[str]
) -> list[tuple[str, Path]]:
    found = discovery.files_under(folder, pattern)
    paths = [path for path in found if pattern or discovery.suffix_of(path) in TABLE_SUFFIXES]
    if not paths:
        wanted = f"that matches {pattern!r}" if pattern else f"of {', '.join(TABLE_SUFFIXES)}"
        raise DataError(f"{folder} has no file {wanted}. Set files to a glob of the tables.")
    splits = {path: discovery.split_named_by(path, folder) for path in paths}
    if not pattern and "train" in splits.values():
        paths = [path for path in paths if splits[path]]
    if others := sorted(set(found) - set(paths), key=discovery.natural_order):
        names = sample(str(path.relative_to(folder)) for path in others)
        notes.append(
            f"Left out {counted(len(others), 'file')} with no table suffix or no split in the "
            f"name: {names}. Set files to choose."
        )
    return [(splits[path] or "train", path) for path in paths]
