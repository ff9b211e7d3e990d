"""Names the formats that are well known but not read, each with a way to get at its data."""

import collections
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shardsmith.errors import DataError, counted, list_some
from shardsmith.sources.listing import Listing, SourceFile, suffix_of
from shardsmith.storage import paths


class UnreadFormat(NamedTuple):
    """Describes a format.

    Attributes:
        name: What messages call it.
        suffixes: The endings of its files' names, with spaces between them.
        way_out: A sentence that says how to build from such data.
        signature: An offset, and the bytes that such a file has there.
    """

    name: str
    suffixes: str
    way_out: str
    signature: tuple[int, bytes] | None = None


def _through_python(reader: str) -> str:
    return f"Read it with {reader}, and pass the DataFrame to shardsmith.build."


_AS_NETCDF = "Open it with xarray, save it with to_netcdf, and build from that file."
_AS_TEXT = "Save its text as .txt, and set text_unit."
_ZARR = UnreadFormat("Zarr", ".zarr", _AS_NETCDF)
_FORMATS = (
    UnreadFormat(
        "video",
        ".mp4 .m4v .mov .avi .mkv .webm .wmv .flv .mpg .mpeg .3gp .ogv",
        "Save its frames as images, as `ffmpeg -i clip.mp4 frames/%06d.jpg` does, and build those.",
    ),
    UnreadFormat(
        "AAC, MIDI or other such audio",
        ".m4a .m4b .aac .wma .amr .ape .wv .mid .midi",
        "Convert it to WAV or FLAC, as `ffmpeg -i clip.m4a clip.flac` does.",
    ),
    UnreadFormat(
        "PDF", ".pdf", "Save its text as .txt, as pdftotext does, and set text_unit.", (0, b"%PDF-")
    ),
    UnreadFormat("a word processor's format", ".doc .docx .odt .rtf .epub .pptx", _AS_TEXT),
    UnreadFormat(
        "DICOM",
        ".dcm .dicom",
        "Read its pixels with pydicom, and save them as .npy or PNG files.",
        (128, b"DICM"),
    ),
    UnreadFormat("NIfTI", ".nii", "Read it with nibabel, and save the arrays as .npy files."),
    UnreadFormat(
        "HEIF, JPEG XL, JPEG 2000 or EXR",
        ".heic .heif .jxl .jp2 .exr",
        "Convert it to PNG, JPEG or TIFF.",
    ),
    UnreadFormat(
        "pickle",
        ".pkl .pickle .joblib .pt .pth",
        "Loading one can run any code. If you trust it, load it yourself, and pass its rows to "
        "shardsmith.build.",
    ),
    UnreadFormat("Avro", ".avro", _through_python("polars.read_avro"), (0, b"Obj\x01")),
    UnreadFormat("ORC", ".orc", _through_python("pandas.read_orc")),
    UnreadFormat(
        "SQLite",
        ".sqlite .sqlite3",
        _through_python("pandas.read_sql"),
        (0, b"SQLite format 3\0"),
    ),
    UnreadFormat("DuckDB", ".duckdb", _through_python("duckdb"), (8, b"DUCK")),
    UnreadFormat("Stata", ".dta", _through_python("pandas.read_stata")),
    UnreadFormat("SPSS", ".sav", _through_python("pandas.read_spss")),
    UnreadFormat("SAS", ".sas7bdat .xpt", _through_python("pandas.read_sas")),
    UnreadFormat("R data", ".rds .rdata .rda", "Save it from R as CSV or Parquet."),
    UnreadFormat(
        "an older or OpenDocument workbook", ".xls .xlsb .ods", "Save it as .xlsx or CSV."
    ),
    UnreadFormat("MATLAB", ".mat", "Read it with scipy.io.loadmat, and save the arrays as .npz."),
    UnreadFormat("GRIB", ".grib .grib2 .grb .grb2", _AS_NETCDF, (0, b"GRIB")),
    UnreadFormat("a shapefile or GeoPackage", ".shp .gpkg", "Export its table as CSV or Parquet."),
    UnreadFormat(
        "TFRecord",
        ".tfrecord .tfrecords",
        "Parse it with tf.data, and pass shardsmith.build a generator of dicts.",
    ),
    _ZARR,
)
_BY_SUFFIX = {suffix: each for each in _FORMATS for suffix in each.suffixes.split()}
_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_ZARR_FILE = re.compile(r"(.*/)?(zarr\.json|c|[\d.]+)")
_SIGNATURE_BYTES = 132


def format_named_by(file: SourceFile) -> UnreadFormat | None:
    """Returns the unread format that a file's name shows, if it shows one."""
    if ".zarr/" in file.name.lower():
        return _ZARR
    return _BY_SUFFIX.get(file.suffix)


def format_of_content(file: SourceFile) -> UnreadFormat | None:
    """Returns the unread format that a file's name shows, or else its first bytes."""
    if named := format_named_by(file):
        return named
    with paths.reading(file.location) as stream:
        head = stream.read(_SIGNATURE_BYTES)
    for each in _FORMATS:
        if each.signature and head.startswith(each.signature[1], each.signature[0]):
            return each
    return None


def refuse(files: Sequence[SourceFile]) -> None:
    """Raises a `DataError` if some files are in an unread format. Only the first is opened."""
    if sentence := describe(files):
        raise DataError(sentence)
    if files and (unread := format_of_content(files[0])):
        raise DataError(_sentence(unread, files[:1]))


def refuse_zarr(listing: Listing) -> None:
    """Refuses a folder that is a Zarr store, whose own JSON files would pass for tables."""
    if any(file.is_named for file in listing.files[:1]):
        return
    # Version 2 marks a store with hidden files, which no listing has, and numbers its chunks.
    is_marked = all(_ZARR_FILE.fullmatch(file.name) for file in listing.files) and any(
        paths.exists(f"{listing.root}/{name}") for name in _ZARR_MARKERS
    )
    if is_marked or suffix_of(listing.root) == ".zarr":
        raise DataError(f"{listing.root} is Zarr, which shardsmith does not read. {_AS_NETCDF}")
    refuse([file for file in listing.files if file.name.endswith(".zarr/zarr.json")])


def describe(files: Iterable[SourceFile], at_least: int = 1) -> str | None:
    """Names the unread format that most files are in, if it has `at_least` so many."""
    by_format = collections.defaultdict(list)
    for file in files:
        if unread := format_named_by(file):
            by_format[unread].append(file)
    unread, members = max(by_format.items(), key=lambda item: len(item[1]), default=(None, []))
    return _sentence(unread, members) if unread and len(members) >= at_least else None


def _sentence(unread: UnreadFormat, files: Sequence[SourceFile]) -> str:
    names = list_some((file.name for file in files), 3)
    subject = f"{names} is" if len(files) == 1 else f"{counted(len(files), 'file')} ({names}) are"
    return f"{subject} {unread.name}, which shardsmith does not read. {unread.way_out}"
