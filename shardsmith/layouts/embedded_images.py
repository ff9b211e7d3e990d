"""Makes features of the images and audio in a table's cells, by the rules for such files."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Piece
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import SizedGroup, Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, UnreadableFile
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.media_columns import PARSED_FOLDER
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import registry
from shardsmith.sources.media.medium import Facts, Media
from shardsmith.sources.tables.declarations import Declarations, holds_images
from shardsmith.storage import paths
from shardsmith.storage.stored_piece import StoredPiece

_PICTURE_KINDS = ("image", "mask")  # As the `features` option calls them.
_SOUND_KINDS = ("audio", "int16", "int32", "float32", "float64")
_NO_BYTES = "the cell holds no {kind}. Mend it, or set columns to leave the column out."


def image_columns(
    tables: Sequence[Declarations | None], options: Options, findings: Findings
) -> list[str]:
    """Returns the columns that the tables declare as images, and that the options leave so."""
    typed = [table for table in tables if table is not None]
    declared = list(dict.fromkeys(name for table in typed for name in table.images))
    given = with_resolved_keys(options.features or {}, declared)
    wanted = [resolve_name(name, declared) for name in options.columns or declared]
    names = []
    for name in declared:
        if name not in wanted or (name in given and given[name] not in _kinds_of(name, typed)):
            continue
        if any(table.images.get(name) for table in typed):
            names.append(name)
        else:
            files = "sounds" if _kinds_of(name, typed) == _SOUND_KINDS else "images"
            findings.warn(
                f"{name!r} holds only the paths of its {files}, so it stays a record. "
                f"Write the table again with the {files} embedded."
            )
    return names


def _kinds_of(name: str, tables: Sequence[Declarations | None]) -> tuple[str, ...]:
    """Returns the types that `features` can give a column whose cells a medium reads."""
    is_audio = any(table and name in table.sample_rates for table in tables)
    return _SOUND_KINDS if is_audio else _PICTURE_KINDS


def without_image_features(options: Options, tables: Sequence[Declarations | None]) -> Options:
    """Returns the options without the types and classes that only a medium understands."""
    declared = [name for table in filter(None, tables) for name in table.images]
    others = {
        name: spec
        for name, spec in (options.features or {}).items()
        if resolve_name(name, declared) not in declared
        or spec not in _kinds_of(resolve_name(name, declared), tables)
    }
    class_names = {
        name: classes
        for name, classes in (options.class_names or {}).items()
        if resolve_name(name, declared) not in declared
    }
    return dataclasses.replace(options, features=others, class_names=class_names)


def media_of_column(name: str, tables: Sequence[Declarations | None], options: Options) -> Media:
    """Returns the medium that reads a column's cells. Audio gets the rate that it declares."""
    given = with_resolved_keys(options.features or {}, [name])
    options = dataclasses.replace(options, features=given)
    rates = {table.sample_rates[name] for table in tables if table and name in table.sample_rates}
    if not rates:
        return registry.media_for(name, SourceFile("cell.png", ""), options)
    if options.window:
        raise DataError(
            f"window cannot cut {name!r}, since that audio lies within a table. "
            "Leave window out, or save the sounds as files."
        )
    if len(rates) == 1 and options.sample_rate is None:
        options = dataclasses.replace(options, sample_rate=rates.pop())
    return registry.media_for(name, SourceFile("cell.wav", ""), options)


def with_images(source: OpenedSource, media: Media, workspace: Workspace) -> OpenedSource:
    """Returns the source with a column's cells as files in scratch, which the medium loads."""
    name = media.name
    tasks = [
        Task(
            partial(_unpack, piece, media, workspace.new_path(f"{PARSED_FOLDER}/cell")), piece.size
        )
        for piece in itertools.chain(*source.pieces.values())
    ]
    unpacked = list(workspace.run(f"Checking {name}", tasks))
    if usable := [facts for images in unpacked for facts in images.facts]:
        files = [file for images in unpacked for file in images.files]
        media = _settle(media.inheriting(workspace.inherited), files, usable, workspace.findings)
        if workspace.earlier and name in workspace.earlier.features:
            media = media.widened_to(workspace.earlier.features[name])
    in_order = iter(unpacked)
    pieces = {
        split: [piece for _ in split_pieces for piece in _cut(next(in_order), media)]
        for split, split_pieces in source.pieces.items()
    }
    return dataclasses.replace(source, pieces=pieces, loaders={**source.loaders, name: media})


def _settle(media: Media, files: list[SourceFile], facts: list[Facts], findings: Findings) -> Media:
    """Returns the medium that holds all the images, and warns of what it loses."""
    if unlike := media.wrong_shapes(files, facts):
        raise DataError(
            f"{files[min(unlike)].name}: its bands or type differ from most in {media.name!r}. "
            "Save the images alike, or set columns to leave the column out."
        )
    for warning in media.warnings(files, facts):
        findings.warn(warning)
    return media.settle(facts, findings)


class _Remarks(NamedTuple):
    """What a batch has to say besides its rows, which a stored one leaves out."""

    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    left_out: tuple[str, ...] = ()


class _UnpackedImages(NamedTuple):
    """The usable images of a piece, and the other columns of their rows."""

    files: list[SourceFile]
    sizes: np.ndarray
    facts: list[Facts]
    rows: StoredPiece
    row_size: int  # About how many bytes those columns load for a row.
    remarks: _Remarks


def _unpack(piece: Piece, media: Media, path: Path) -> _UnpackedImages:
    """Writes each image of a piece to a file whose name begins with `path`, and inspects it."""
    batch = piece.read()
    contents = _contents(batch, media.name)
    rows = [row for row, content in enumerate(contents) if content]
    locations = [f"{path}-{row}" for row in rows]
    sizes = [len(contents[row]) for row in rows]
    paths.make_folder(path.parent)
    for row, location in zip(rows, locations, strict=True):
        paths.write_bytes(location, contents[row])
    results = media.inspect(locations, sizes, None) if rows else []

    no_bytes = _NO_BYTES.format(kind=media.kind)
    faults = {row: no_bytes for row, content in enumerate(contents) if not content}
    kept, facts = [], []
    for position, result in enumerate(results):
        if isinstance(result, UnreadableFile):
            faults[rows[position]] = str(result)
        else:
            kept.append(position)
            facts.append(result)
    origin, numbers = batch.origin, batch.origin.numbers()[rows]
    files = [
        SourceFile(f"{origin.file}, {origin.unit} {numbers[position]}", locations[position])
        for position in kept
    ]

    # The rows are stored too, so that the table is not read again for each few images.
    faulty = sorted(faults)
    columns = {**batch.columns, media.name: Column(pa.nulls(batch.length))}
    batch = dataclasses.replace(batch, columns=columns).reject_rows(
        np.array(faulty, int), [faults[row] for row in faulty], media.name
    )
    remarks = _Remarks(batch.problems, batch.warnings, batch.left_out)
    stored = StoredPiece.store(batch, path)
    # The piece's own size also counts the images of any column that was unpacked before.
    row_size = max(stored.size, piece.size - sum(sizes)) // max(1, len(kept))
    return _UnpackedImages(files, np.array(sizes, np.int64)[kept], facts, stored, row_size, remarks)


def _contents(batch: Batch, name: str) -> list[memoryview]:
    """Returns the bytes of each row's image, which are empty if it has none."""
    column = batch.columns.get(name)
    if column is None or not holds_images(column.values.type):
        return [memoryview(b"")] * batch.length
    return arrays.memoryviews_of(arrays.fields_of(column.values)["bytes"].fill_null(b""))


def _cut(images: _UnpackedImages, media: Media) -> list[Piece]:
    """Returns pieces that refer to the images, each with as many as one task should load."""
    fields = {
        "location": pa.array([file.location for file in images.files], arrays.TEXT),
        "size": pa.array(images.sizes),
        **media.reference_fields(images.facts),
    }
    references = media.references(fields)
    groups = [SizedGroup(slice(0, 0), 0)]  # A piece with no usable image still has its remarks.
    if images.facts:
        sizes = media.loaded_sizes(images.sizes, images.facts) + images.row_size
        groups = list(group_by_size(sizes.tolist(), tuning.file_piece_bytes, len(sizes)))
    pieces: list[Piece] = []
    for group, size in groups:
        rows = np.arange(group.start, group.stop)
        remarks = _Remarks() if pieces else images.remarks
        pieces.append(
            _ImagePiece(images.rows, rows, media.name, references.take(rows), remarks, size)
        )
    return pieces


@dataclasses.dataclass(frozen=True)
class _ImagePiece:
    """Reads some rows of a stored batch, with references in place of a column's images."""

    stored: StoredPiece
    rows: np.ndarray
    name: str
    references: pa.Array
    remarks: _Remarks
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        batch = self.stored.read().take(self.rows)
        columns = {**batch.columns, self.name: Column(self.references)}
        return dataclasses.replace(batch, columns=columns, **self.remarks._asdict())
