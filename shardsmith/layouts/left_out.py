"""Reports the files that a build leaves out, and warns of those that look like part of the data."""

import re
from collections.abc import Collection, Iterable, Sequence

from shardsmith.core.findings import Findings
from shardsmith.core.names import is_named_as_labels
from shardsmith.errors import counted
from shardsmith.layouts.join.candidates import is_contest_form
from shardsmith.layouts.prose_files import is_about_the_data, prose_among
from shardsmith.layouts.splits.from_names import has_split_word
from shardsmith.options import Options
from shardsmith.sources import archives, unread_formats
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.media import registry
from shardsmith.sources.media.audio import AudioMedia
from shardsmith.sources.tables.opening import format_of, table_files, table_suffixes
from shardsmith.sources.tables.text.recognising import UNIT_ADVICE

_LABEL_WORDS = re.compile(r"label|annot|ground.?truth|target|answer|(?<![a-z])gt(?![a-z])", re.I)
_WORDS_FOR_FILES = re.compile(r"class|categor|metadata|box|caption|split", re.IGNORECASE)
# Formats that may hold labels, but also settings or a description of the dataset.
_ANNOTATION_SUFFIXES = frozenset(
    {".txt", ".json", ".xml", ".yaml", ".yml", ".mat", ".npy", ".npz", ".pkl", ".h5", ".xls"}
    | {".geojson", ".shp", ".pts", ".names", ".lst", ".caption"}
)
_UNREAD_IMAGE_SUFFIXES = frozenset({".heic", ".heif", ".jxl", ".jp2", ".dcm", ".exr"})
_UNREAD_AUDIO_SUFFIXES = frozenset({".m4a", ".aac", ".wma", ".amr", ".ape", ".wv", ".webm"})
_UNREAD_PACKING_SUFFIXES = frozenset({".bz2", ".xz", ".zst", ".lz4", ".7z", ".rar"})
_NAMES_SHOWN = 3
_FEW_FILES = 3  # So many notes may lie beside any dataset.


def report_beside_tables(
    listing: Listing, tables: Collection[SourceFile], options: Options, findings: Findings
) -> None:
    """Reports what a source holds besides the tables that give its rows."""
    if options.files:
        return
    unused = _unused(listing, [file.location for file in tables], options)
    _note(unused, "with no table suffix or no split in the name (set files to choose)", findings)
    suffixes, stems = {file.suffix for file in tables}, {file.stem for file in tables}
    suspects = [
        file
        for file in unused
        if (file.suffix in suffixes and not is_contest_form(file))
        or (_may_hold_labels(file) and _LABEL_WORDS.search(file.name))
        or file.suffix in ARRAY_SUFFIXES
        or (_is_taken_for_a_copy(file) and file.stem not in stems)
        or (_is_packed_table(file) and file.stem.rpartition(".")[0] not in stems)
    ]
    advice = "Set files to a glob of the tables to read."
    _warn(suspects, "may hold rows or labels", advice, findings)
    _warn_of_unread(unused, len(tables), findings)
    texts = [file for file in prose_among(unused, options) if file.suffix]
    if len(texts) > max(len(tables), _FEW_FILES):
        _warn(texts, "may be prose", f"To read those instead, {UNIT_ADVICE}.", findings)


def report_beside_prose(
    listing: Listing, texts: Collection[SourceFile], options: Options, findings: Findings
) -> None:
    """Reports what a source holds besides the files that give its texts."""
    if options.files:
        return
    unused = _unused(listing, [file.location for file in texts], options)
    _note(unused, "not named as texts are (set files to choose)", findings)
    folders = {file.folder for file in texts} - {""}
    tables = set(table_files(unused))
    suspects = [
        file
        for file in unused
        if file in tables
        or archives.is_archive(file.name)
        or (file.folder in folders and not is_about_the_data(file, listing.files))
    ]
    advice = "Set files to a glob of the texts to read."
    _warn(suspects, "may hold texts or labels", advice, findings)
    _warn_of_unread(unused, 0, findings)


def _warn_of_unread(unused: list[SourceFile], used_count: int, findings: Findings) -> None:
    """Warns if so many files are in a format that is not read, that they may be the data."""
    if sentence := unread_formats.describe(unused, at_least=max(used_count, 2)):
        findings.warn(sentence)


def report_beside_examples(
    listing: Listing,
    examples: Sequence[SourceFile],
    tables: Iterable[str],
    options: Options,
    findings: Findings,
) -> None:
    """Reports what a source holds besides the files of its examples.

    Args:
        listing: The source's files.
        examples: The files that make examples.
        tables: The locations of the tables that were joined with them.
        options: The options as the user gave them. What they rule out is no surprise.
        findings: Where the note and the warnings go.
    """
    unused = _unused(listing, [*tables, *(file.location for file in examples)], options)
    if not unused:
        return
    if not options.images:
        _note(unused, "with no part here", findings)
    if not (options.images or options.pairs):
        _warn_of_unread(unused, len(examples), findings)
    labels = _like_labels(unused, examples) if options.metadata is None else []
    advice = "Set metadata to the table that describes the examples, or to '' if none does."
    if any(file.suffix in (".txt", ".names") and is_named_as_labels(file.stem) for file in labels):
        advice += " For a list of classes, set class_names to label=FILE."
    _warn(labels, "may hold labels or splits", advice, findings)
    if not (options.images or options.pairs):
        reported = set(labels)
        others = _like_examples([file for file in unused if file not in reported], examples)
        advice = "Unpack or convert them, or set images or pairs to say which files to read."
        _warn(others, "may hold examples or their masks", advice, findings)


def _unused(listing: Listing, locations: list[str], options: Options) -> list[SourceFile]:
    class_names = (options.class_names or {}).values()
    used = {*locations, *(names for names in class_names if isinstance(names, str))}
    return [file for file in listing.files if file.location not in used]


def _like_labels(unused: list[SourceFile], examples: Sequence[SourceFile]) -> list[SourceFile]:
    """Returns the tables, and the annotations that are named as such or after an example."""
    stems = {file.stem for file in examples}
    return [
        file
        for file in unused
        if _may_hold_labels(file)
        and file.suffix not in registry.media_suffixes()
        and (
            file.suffix not in _ANNOTATION_SUFFIXES
            or file.stem in stems
            or _LABEL_WORDS.search(file.name)
            or _WORDS_FOR_FILES.search(file.stem)
            or has_split_word(file.stem)
        )
    ]


def _like_examples(unused: list[SourceFile], examples: Sequence[SourceFile]) -> list[SourceFile]:
    """Returns the pictures and grids, and the archives that do not seem to be unpacked already."""
    suffixes = registry.media_suffixes() | _UNREAD_IMAGE_SUFFIXES
    if examples and examples[0].suffix in AudioMedia.suffixes:
        suffixes |= _UNREAD_AUDIO_SUFFIXES
    suffixes |= {file.suffix for file in examples} - {".txt"}
    folder_names = {name for file in examples for name in file.folder.split("/")}
    suspects = []
    for file in unused:
        if archives.is_archive(file.name) or file.suffix in _UNREAD_PACKING_SUFFIXES:
            if file.stem.removesuffix(".tar") not in folder_names:
                suspects.append(file)
        elif file.suffix in suffixes:
            suspects.append(file)
    return suspects


def _may_hold_labels(file: SourceFile) -> bool:
    is_data = file.suffix in _ANNOTATION_SUFFIXES or bool(table_files([file]))
    return is_data and not is_contest_form(file)


def _is_taken_for_a_copy(file: SourceFile) -> bool:
    table_format = format_of(file.location)
    return table_format is not None and table_format.is_often_a_copy


def _is_packed_table(file: SourceFile) -> bool:
    """Tells whether a file is named like `part-2.csv.bz2` or `test.csv.zip`."""
    is_packed = file.suffix in _UNREAD_PACKING_SUFFIXES or archives.is_archive(file.name)
    return is_packed and file.stem.lower().endswith(tuple(table_suffixes()))


def _note(files: list[SourceFile], why: str, findings: Findings) -> None:
    if files:
        findings.note(f"Left out {counted(len(files), 'file')} {why}: {_some_names(files)}.")


def _warn(files: list[SourceFile], doubt: str, advice: str, findings: Findings) -> None:
    if files:
        names = _some_names(files)
        findings.warn(f"Left out {counted(len(files), 'file')} that {doubt}: {names}. {advice}")


def _some_names(files: list[SourceFile]) -> str:
    """Lists a few names in full, since the suffix at the end tells most about a file."""
    names = ", ".join(repr(file.name) for file in files[:_NAMES_SHOWN])
    return f"{names} and {len(files) - _NAMES_SHOWN:,} more" if len(files) > _NAMES_SHOWN else names
