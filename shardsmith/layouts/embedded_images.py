"""Makes features of the images that a table holds in its cells, by the rules for image files."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Piece, WrappedPiece
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import DataError, UnreadableFile
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.media_columns import PARSED_FOLDER
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import registry
from shardsmith.sources.media.medium import Facts, Media
from shardsmith.sources.tables.declarations import Declarations, holds_images
from shardsmith.storage import paths

_KINDS = ("image", "mask")  # As the `features` option calls them.
_NO_BYTES = "the cell holds no image. Mend it, or set columns to leave the column out."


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
        if name not in wanted or given.get(name, "image") not in _KINDS:
            continue
        if any(table.images.get(name) for table in typed):
            names.append(name)
        else:
            findings.warn(
                f"{name!r} holds only the paths of its images, so it stays a record. "
                "Write the table again with the images embedded."
            )
    return names


def without_image_features(options: Options, tables: Sequence[Declarations | None]) -> Options:
    """Returns the options without the types that only a medium understands."""
    declared = [name for table in filter(None, tables) for name in table.images]
    others = {
        name: spec
        for name, spec in (options.features or {}).items()
        if resolve_name(name, declared) not in declared or spec not in _KINDS
    }
    return dataclasses.replace(options, features=others)


def with_images(
    source: OpenedSource, name: str, options: Options, workspace: Workspace
) -> OpenedSource:
    """Returns the source with a column's images as files in scratch, which a medium loads."""
    given = with_resolved_keys(options.features or {}, [name])
    media_options = dataclasses.replace(options, features=given)
    media = registry.media_for(name, SourceFile("cell.png", ""), media_options)
    tasks = [
        Task(
            partial(_unpack, piece, media, workspace.new_path(f"{PARSED_FOLDER}/cell")), piece.size
        )
        for piece in itertools.chain(*source.pieces.values())
    ]
    unpacked = list(workspace.run(f"Checking {name}", tasks))
    if usable := [facts for images in unpacked for facts in images.facts]:
        files = [file for images in unpacked for file in images.files]
        media = _settle(media, files, usable, workspace.findings)
    in_order = iter(unpacked)
    pieces = {
        split: [_refer_to_files(piece, next(in_order), media) for piece in split_pieces]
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


class _UnpackedImages(NamedTuple):
    """The usable images of a piece, and what is wrong in each of its other rows."""

    files: list[SourceFile]
    sizes: np.ndarray
    facts: list[Facts]
    faults: dict[int, str]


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

    faults = {row: _NO_BYTES for row, content in enumerate(contents) if not content}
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
    return _UnpackedImages(files, np.array(sizes, np.int64)[kept], facts, faults)


def _contents(batch: Batch, name: str) -> list[memoryview]:
    """Returns the bytes of each row's image, which are empty if it has none."""
    column = batch.columns.get(name)
    if column is None or not holds_images(column.values.type):
        return [memoryview(b"")] * batch.length
    return arrays.memoryviews_of(arrays.fields_of(column.values)["bytes"].fill_null(b""))


def _refer_to_files(piece: Piece, images: _UnpackedImages, media: Media) -> Piece:
    fields = {
        "location": pa.array([file.location for file in images.files], arrays.TEXT),
        "size": pa.array(images.sizes),
        **media.reference_fields(images.facts),
    }
    return _ImagePiece(piece, media.name, arrays.struct_array(fields), images.faults)


@dataclasses.dataclass(frozen=True)
class _ImagePiece(WrappedPiece):
    """Reads references in place of a column's images, and rejects the rows that have none."""

    name: str
    references: pa.Array
    faults: dict[int, str]

    def read(self) -> Batch:
        rows = sorted(self.faults)
        reasons = [self.faults[row] for row in rows]
        batch = self.piece.read().reject_rows(np.array(rows, int), reasons, self.name)
        return dataclasses.replace(
            batch, columns={**batch.columns, self.name: Column(self.references)}
        )
