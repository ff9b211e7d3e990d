"""Opens JSON files: one object a line, an array of rows, or an object that holds the rows."""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from shardsmith.core.batch import Batch
from shardsmith.core.names import SPLIT_WORDS
from shardsmith.core.tasks import Task, Workspace, run_bundled, run_here
from shardsmith.core.tuning import KB, MB, tuning
from shardsmith.errors import Problem, list_some
from shardsmith.option_values import check_split_name
from shardsmith.options import Options
from shardsmith.schema.json_text import paths_with_json
from shardsmith.sources.growth import GrownText, cannot_grow
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.tables.aligning import align_tables
from shardsmith.sources.tables.json import json_array, locating, small_files
from shardsmith.sources.tables.json.documents import CopiedRows, copy_rows
from shardsmith.sources.tables.json.json_lines import JsonPiece, Spacing
from shardsmith.sources.tables.json.locating import Form, FoundRows
from shardsmith.sources.tables.json.scanning import measure_shape
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text_format import TextFormat
from shardsmith.sources.text_files import Span, count_lines, is_too_sparse
from shardsmith.storage.paths import Location

_ARRAY_ROW_END = re.compile(json_array.SEPARATOR)
_INDENTED_OBJECT = re.compile(rb'\s*\{ *[\r\n]\s*"')
_NEXT_INDENTED_OBJECT = re.compile(rb"\n\}\s*\{")
_NEXT_LINE_OF_JSON = re.compile(rb"\}[ \t]*[\r\n]\s*[^\s,\]}]")  # One object cannot go on so.
_USUAL_LIST = re.compile(rf'"({"|".join(locating.USUAL_KEYS)})"\s*:\s*\[\s*\{{'.encode())
_PEEK_BYTES = 16 * KB
_PROBE_BYTES = 128 * KB
_MAX_SPLIT_FILES = 3  # With more files than splits, each may well be one example.

_Table = OpenedTable[JsonPiece]


class JsonFormat(TextFormat[JsonPiece]):
    """Reads rows of JSON. The text, not the suffix, tells lines from an array.

    A file that is one object opens as one row. `finish`, which knows how many files there are,
    then looks for rows within it.
    """

    suffixes = (".jsonl", ".ndjson", ".json")
    own_options = ("records",)

    def open_text(self, text: Span, options: Options, scratch: Path) -> _Table:
        span = text.trimmed()
        if not len(span):
            return OpenedTable([])
        head = span.read(_PEEK_BYTES).tobytes()
        if head.lstrip().startswith(b"["):
            rows = copy_rows(FoundRows(span, Form.LIST), options, f"{scratch}.rows")
            pieces = _pieces_of(rows, options)
        elif _is_one_object(span, head, options):
            return OpenedTable([JsonPiece(span, Spacing.ONE_ROW, paths_with_json(options))])
        else:
            pieces = _pieces_of_lines(span, options)
        idle = "records has no effect on it, since it is not one object. Leave records out."
        return OpenedTable(pieces, warnings=[f"{span.file}: {idle}"] if options.records else [])

    def open_tail(self, text: GrownText, options: Options, scratch: Path) -> _Table:
        original = text.original.trimmed()
        head = original.read(_PEEK_BYTES).tobytes()
        if head.lstrip().startswith(b"[") or _is_one_object(original, head, options):
            raise cannot_grow(original.file, "it was one JSON value, and not a row on each line")
        table = OpenedTable(_pieces_of_lines(text.new_rows(), options))
        workspace = Workspace(run_here, scratch)
        return align_tables([table], _count_piece_lines, _number_lines, workspace)[0]

    def finish(
        self, tables: Sequence[_Table], options: Options, workspace: Workspace
    ) -> Sequence[_Table]:
        """Finds the rows within objects, and gives each piece the number of its first line."""
        objects = {
            index: table.pieces[0]
            for index, table in enumerate(tables)
            if table.pieces and table.pieces[0].spacing is Spacing.ONE_ROW
        }
        if objects and options.records is None and len(tables) > _MAX_SPLIT_FILES:
            for warning in _warnings_of_wrapped_rows(next(iter(objects.values())).span):
                workspace.findings.warn(warning)
        elif options.records != "":
            tasks = [
                Task(
                    partial(_open_object, piece, options, len(tables), workspace.new_path("rows")),
                    piece.size,
                )
                for piece in objects.values()
            ]
            opened = dict(zip(objects, run_bundled(workspace.run, "Outlining", tasks), strict=True))
            tables = [opened.get(index, table) for index, table in enumerate(tables)]
        return align_tables(tables, _count_piece_lines, _number_lines, workspace)

    def can_join(self, piece: JsonPiece) -> bool:
        return piece.spacing is not Spacing.SEPARATED and not piece.json_paths

    def read_joined(self, pieces: Sequence[JsonPiece]) -> Batch | None:
        return small_files.read_as_one(pieces)


def _is_one_object(span: Span, head: bytes, options: Options) -> bool:
    """Tells a file that is one object from one that has an object on each line."""
    if _INDENTED_OBJECT.match(head):
        if _NEXT_INDENTED_OBJECT.search(head):
            reason = "objects that take several lines each follow one another. Write one a line."
            raise locating.question(span, reason)
        return True
    if not head.lstrip().startswith(b"{") or (
        suffix_of(span.file) != ".json" and not options.records
    ):
        return False
    if len(head) == len(span):
        return not _NEXT_LINE_OF_JSON.search(head)
    blocks = (span.after(start).read(MB + KB).tobytes() for start in range(0, len(span), MB))
    return not any(_NEXT_LINE_OF_JSON.search(block) for block in blocks if b"\n" in block)


def _open_object(whole: JsonPiece, options: Options, file_count: int, scratch: Path) -> _Table:
    """Opens the rows within a file that is one object, or else the object as one row."""
    file = whole.span.file
    names_split = not SPLIT_WORDS.keys().isdisjoint(re.findall("[a-z]+", Path(file).name.lower()))
    found = locating.locate_rows(whole.span, options.records, file_count > 1 and not names_split)
    if not found:
        return _as_one_row(whole)

    pieces, splits, notes = [], [], []
    read: set[str] = set()
    left_out: dict[str, None] = {}
    for number, rows in enumerate(found):
        split = None if options.splits_from_names is False else rows.split
        if split is not None:
            check_split_name(split)
        copied = copy_rows(rows, options, f"{scratch}.{number}")
        own = _pieces_of(copied, options)
        pieces += own
        splits += [split] * len(own)
        notes.append(f"{file}: {_describe(rows, copied, split)}")
        keys = rows.path.split("/")
        read |= {"/".join(keys[: depth + 1]) for depth in range(len(keys))}
        read |= {"/".join([*keys[:-1], key]) for key in copied.used}
        left_out |= dict.fromkeys(rows.left_out)

    warnings = []
    if lost := [path for path in left_out if path not in read]:
        sentence = f"{file}: left out {list_some(lost)}, beside the rows."
        if options.records is None:
            paths = ",".join(rows.path for rows in found)
            warnings.append(
                f"{sentence} If that is right, set records to {paths!r}. If the object is one "
                "row, set records to ''."
            )
        else:
            notes.append(sentence)
    return OpenedTable(pieces, notes, warnings, splits=splits)


def _describe(rows: FoundRows, copied: CopiedRows, split: str | None) -> str:
    place = f" under {rows.path!r}" if rows.path else ""
    ids = f", with the ids in {copied.id_name!r}" if copied.id_name else ""
    use = f", for the split {split}" if split else ""
    return f"read {rows.form.value}{place}{ids}{use}."


def _as_one_row(whole: JsonPiece) -> _Table:
    """Opens an object in which no rows were found. Indenting suggests that it is a document."""
    span = whole.span
    advice = f"Set records to the key that holds them, or {locating.OTHER_READINGS}."
    if _INDENTED_OBJECT.match(span.read(_PEEK_BYTES).tobytes()):
        raise locating.question(span, f"the file is one object, and its rows are unclear. {advice}")
    if not any(value.head[:1] in b"[{" for value in locating.first_members(span).values()):
        return OpenedTable([whole])
    reason = (
        "the file is one object, which became one example. If it is one row, name the file .jsonl. "
        f"Are there rows inside it? {advice}"
    )
    return OpenedTable([whole], warnings=[str(Problem(span.file, reason, line=span.first_line))])


def _warnings_of_wrapped_rows(span: Span) -> list[str]:
    """Warns if the first of many objects, which each become an example, seems to wrap rows."""
    match = _USUAL_LIST.search(span.read(_PEEK_BYTES).tobytes())
    if match is None:
        return []
    return [
        f"Each file such as {span.file} became one example. If its rows are under "
        f"{match[1].decode()!r}, set records to that key's path. If not, set records to ''."
    ]


def _pieces_of_lines(span: Span, options: Options) -> list[JsonPiece]:
    parts = span.cut(_piece_bytes(span))
    return [JsonPiece(part, Spacing.LINES, paths_with_json(options)) for part in parts]


def _pieces_of(rows: CopiedRows, options: Options) -> list[JsonPiece]:
    parts = rows.span.cut(_piece_bytes(rows.span), _ARRAY_ROW_END)
    json_paths = paths_with_json(options)
    return [JsonPiece(part, Spacing.SEPARATED, json_paths, rows.width) for part in parts]


def _piece_bytes(span: Span) -> int:
    """Returns how much text makes a piece: less if rows lack many keys, which take memory too."""
    if len(span) <= _PROBE_BYTES:
        return tuning.piece_bytes
    shape = measure_shape(span.read(_PROBE_BYTES))
    cells = max(1, shape.rows * shape.keys)
    if is_too_sparse(cells * len(span) // _PROBE_BYTES, shape.values * len(span) // _PROBE_BYTES):
        return tuning.piece_bytes  # A whole piece shows if that holds, and is then refused.
    return min(tuning.piece_bytes, tuning.piece_cells * _PROBE_BYTES // cells)


def _count_piece_lines(piece: JsonPiece) -> int:
    return count_lines(piece.span.read())


def _number_lines(pieces: Sequence[JsonPiece], line_counts: Sequence[int]) -> list[JsonPiece]:
    """Makes each piece begin on the line where the one before it ends, if they share a copy."""
    numbered = []
    next_lines: dict[Location, int] = {}
    for piece, line_count in zip(pieces, line_counts, strict=True):
        line = next_lines.get(piece.span.path, piece.span.first_line)
        span = dataclasses.replace(piece.span, first_line=line)
        numbered.append(dataclasses.replace(piece, span=span))
        next_lines[span.path] = line + line_count
    return numbered
