"""Defines every build option once. Each is a keyword, a flag, a recipe key and a config field."""

import codecs
import dataclasses
import datetime
import math
import numbers
import os
import re
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, runtime_checkable

from shardsmith.errors import DataError, short_repr, suggestion

# A tab, two control characters that exports use, or any printable ASCII but the double quote.
_DELIMITER = re.compile(r"[\t\x01\x1f !#-~]")
_SIZE = re.compile(r"(?P<height>[1-9]\d{0,4})(?:[x,](?P<width>[1-9]\d{0,4}))?")
# The shuffle hashes a split's name and a row number as one MD5 block, which bounds the length.
_SPLIT_NAME = re.compile(r"[\w-]{1,32}", re.ASCII)
_BEST_JPEG_QUALITY = 100


def _option(group: str, help: str, *, metavar: str = "", default: Any = None) -> Any:
    """Declares an option.

    Args:
        group: The heading under which `--help` and the manual list it.
        help: One or two whole sentences, for `--help`, the manual and the comments in recipes.
        metavar: What stands for its value in `--help`, unless its type lists the choices.
        default: Its value when it is not set.
    """
    metadata = {"group": group, "metavar": metavar, "help": help}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(eq=False, kw_only=True)
class Options:
    """Says how to read the sources and what to make of them. Values are checked on creation."""

    files: str | None = _option(
        "reading",
        "Read only the files of a folder or archive that match this glob. By default, every "
        "table in it is read.",
        metavar="GLOB",
    )
    encoding: str = _option(
        "reading",
        "Read text files in this encoding, such as utf-16 or cp1252. The default is utf-8.",
        metavar="NAME",
        default="utf-8",
    )
    delimiter: str | None = _option(
        "reading",
        "Cut each line into cells at this character, or write 'tab' for a tab. By default, it is "
        "detected.",
        metavar="CHAR",
    )
    quoting: bool = _option(
        "reading",
        "If true, which is the default, double quotes enclose cells. If false, they are ordinary "
        "characters.",
        default=True,
    )
    multiline_cells: bool = _option(
        "reading",
        "If true, quoted cells are expected to have several lines. By default, the build warns "
        "if each line of such a cell looks like a whole row.",
        default=False,
    )
    header: bool | None = _option(
        "reading",
        "Say whether the first line of a table names its columns. By default it does, and the "
        "build asks if that line looks like data.",
    )
    column_names: Sequence[str] | None = _option(
        "reading",
        "Give these names to the columns of a file that has no header. To replace the names in a "
        "header, also set header to true.",
        metavar="A,B",
    )
    skip_rows: int | None = _option(
        "reading",
        "Skip this many lines above the header, such as a title. By default, they are detected.",
        metavar="N",
    )
    sheet: str | None = _option(
        "reading",
        "Read this sheet of an Excel workbook. It must be set if the workbook has several.",
        metavar="NAME",
    )
    decimal: Literal[".", ","] | None = _option(
        "reading",
        "Read this mark as the decimal point, as in 1.5 or 1,5. By default, it is detected.",
    )
    date_format: Any = _option(
        "reading",
        "Read dates in this format, such as %d/%m/%Y, or write COLUMN=FORMAT for one column. By "
        "default, the format is detected.",
        metavar="FORMAT",
    )
    na_values: Any = _option(
        "reading",
        "Take cells that hold one of these values as missing, also in text and labels. Write "
        "COLUMN=A,B for one column.",
        metavar="A,B",
    )
    list_separator: str | None = _option(
        "reading",
        "Cut cells into items at this text, in the columns that features declares as lists or as "
        "multi_hot.",
        metavar="TEXT",
    )
    bad_rows: Literal["error", "skip"] = _option(
        "reading",
        "With 'error', the default, a row or file that cannot be read stops the build. With "
        "'skip', it is left out and listed.",
        default="error",
    )

    columns: Sequence[str] | None = _option(
        "features", "Keep only these columns. By default, all are kept.", metavar="A,B"
    )
    features: Mapping[str, Any] | None = _option(
        "features",
        "Give columns these types instead of the inferred ones. A type is text, bytes, label, "
        "multi_hot, bool, a number such as int64 or float32, list[TYPE], or a tensor such as "
        "float32[3,4].",
        metavar="COLUMN=TYPE",
    )
    class_names: Mapping[str, Any] | None = _option(
        "features",
        "List the classes of a label column in the order of their ids, or name a file that lists "
        "them.",
        metavar="COLUMN=A,B",
    )
    label_columns: Mapping[str, Sequence[str]] | None = _option(
        "features",
        "Replace columns of 0 and 1, one for each class, with a multi-hot label of this name.",
        metavar="NAME=A,B",
    )
    supervised_keys: Sequence[str] | None = _option(
        "features",
        "Name the input and target features, which loading with as_supervised=True returns.",
        metavar="INPUT,TARGET",
    )

    metadata: Any = _option(
        "joining",
        "Join images or grids to the rows of this table, which is a file or a glob. By default "
        "it is looked for in the source, and '' means that there is none.",
        metavar="TABLE",
    )
    id_column: str | None = _option(
        "joining",
        "Identify each row by this column, to match it to a file and to pick its split. By "
        "default, the column is detected.",
        metavar="COLUMN",
    )
    id_pattern: str | None = _option(
        "joining",
        "Take each file's id from its name, as the first group of this regular expression. By "
        "default, the pattern is detected.",
        metavar="REGEX",
    )
    label_pattern: str | None = _option(
        "joining",
        "Take each file's class from its name, as the first group of this regular expression.",
        metavar="REGEX",
    )
    unmatched: Literal["error", "skip", "keep"] = _option(
        "joining",
        "With 'error', the default, a file or row that has no partner stops the build, and with "
        "'skip' it is left out. With 'keep', a file that has no row is kept, with missing values.",
        default="error",
    )
    lookups: Mapping[str, Any] | None = _option(
        "joining",
        "Join further tables to the metadata, each on one of its columns, as in "
        "product_id=products.csv.",
        metavar="COLUMN=TABLE",
    )
    group_as: str | None = _option(
        "joining",
        "Collect the rows of each file into a sequence of this name, for a table that has "
        "several rows for a file.",
        metavar="NAME",
    )
    box_columns: Sequence[str] | None = _option(
        "joining",
        "Read bounding boxes from these four columns, of which the last two may instead be named "
        "width and height. By default, the columns are found by their names.",
        metavar="LEFT,TOP,RIGHT,BOTTOM",
    )
    follow_links: bool = _option(
        "joining",
        "If true, symbolic links may lead out of the source folder. By default, such links are "
        "refused.",
        default=False,
    )

    images: str | None = _option(
        "images",
        "Read only the images that match this glob. By default, all are read.",
        metavar="GLOB",
    )
    channels: Literal[1, 3, 4] | None = _option(
        "images",
        "Store images as grey (1), RGB (3) or RGBA (4). The default is 1 if all images are grey, "
        "and 3 otherwise.",
    )
    resize: Sequence[int] | None = _option(
        "images", "Resize every image to this height and width, as in 224x160.", metavar="HxW"
    )
    max_side: int | None = _option(
        "images",
        "Shrink each image that has a side longer than this many pixels, and keep its proportions.",
        metavar="N",
    )
    image_format: Literal["jpeg", "png"] | None = _option(
        "images", "Store images in this format, and convert those that are in another."
    )
    jpeg_quality: int | None = _option(
        "images", "Encode JPEG images again at this quality, from 1 to 100.", metavar="N"
    )
    mask_colors: Sequence[str] | None = _option(
        "images",
        "List the colours of segmentation masks in the order of their class ids. By default, "
        "colours are numbered in sorted order.",
        metavar="#RRGGBB,...",
    )

    pairs: Mapping[str, str] | None = _option(
        "grids",
        "Give the file names of each feature as a pattern, as in input=input_{id}.csv, so that "
        "files with the same id make one example. By default, usual names are recognised.",
        metavar="NAME=PATTERN",
    )
    tile: Sequence[int] | None = _option(
        "grids",
        "Cut grids into tiles of this height and width, each of which is an example. If grids "
        "differ in resolution, the size is in cells of the coarsest.",
        metavar="HxW",
    )
    nodata: float | None = _option(
        "grids", "Store grid cells that have this value, such as -9999, as NaN.", metavar="NUMBER"
    )
    grid_header: bool | None = _option(
        "grids",
        "Say whether the first row of a grid holds column labels instead of data. By default, "
        "this is detected.",
    )
    grid_index: bool | None = _option(
        "grids",
        "Say whether the first column of a grid holds row labels instead of data. By default, "
        "this is detected.",
    )

    splits: Mapping[str, float] | None = _option(
        "splits",
        "Divide the training examples into splits, as in train=0.9,validation=0.1. The fractions "
        "must add up to 1.",
        metavar="NAME=FRACTION",
    )
    split_by: str | None = _option(
        "splits",
        "Keep rows that share a value of this column in the same split. If splits is not set, "
        "the column holds the name of each row's split.",
        metavar="COLUMN",
    )
    splits_from_names: bool | None = _option(
        "splits",
        "Say whether words such as train and test in the names of files and folders mean splits. "
        "By default this is inferred, with a warning where it is in doubt.",
    )

    shuffle: bool = _option(
        "shards",
        "If true, which is the default, examples are stored in shuffled order. If false, they "
        "keep the order of the source.",
        default=True,
    )
    file_format: Literal["tfrecord", "array_record", "parquet"] | None = _option(
        "shards",
        "Write the shards, which are the files that hold the examples, in this format. The "
        "default is tfrecord.",
    )
    num_shards: int | None = _option(
        "shards",
        "Write each split as this many shards. By default, the number depends on its size.",
        metavar="N",
    )
    max_shard_size_mb: int | None = _option(
        "shards", "Write enough shards to keep each under about this many megabytes.", metavar="MB"
    )
    max_examples_per_split: int | None = _option(
        "shards", "Build only the first N examples of each split, as a quick trial.", metavar="N"
    )

    workers: int | None = _option(
        "running",
        "Build with this many threads. The default is one for each core, within a container's "
        "quota, and no more than memory has room for.",
        metavar="N",
    )
    beam_options: Any = _option(
        "running",
        "Run the build on Apache Beam instead of threads. Give 'processes', dask=ADDRESS, or "
        "pipeline options as in runner=NAME,option=value.",
        metavar="RUNNER",
    )
    scratch_dir: Any = _option(
        "running",
        "Keep work in progress in this folder. By default it lies in the data dir, or in the "
        "system's temporary folder if threads build into an object store.",
        metavar="DIR",
    )

    def __post_init__(self) -> None:
        self.resize = _parse_size("resize", self.resize)
        self.tile = _parse_size("tile", self.tile)
        for name, field in FIELDS.items():
            _check_type(name, getattr(self, name), field.type)
        if not isinstance(self.scratch_dir, str | os.PathLike | None):
            raise DataError(f"scratch_dir must be a folder, not {short_repr(self.scratch_dir)}.")
        self.delimiter = _parse_delimiter(self.delimiter)
        self.encoding = _parse_encoding(self.encoding)
        self.na_values = _parse_na_values(self.na_values)
        if self.list_separator is not None:  # A shell makes these hard to type.
            self.list_separator = self.list_separator.replace("\\t", "\t").replace("\\n", "\n")
        self._check_lists()
        self._check_joining()
        self._check_images()
        _check_date_formats(self.date_format)
        if self.supervised_keys is not None and len(self.supervised_keys) not in (2, 3):
            raise DataError("supervised_keys takes an input, a target and optionally a weight.")
        if self.splits is not None:
            _check_fractions(self.splits)

    def _check_lists(self) -> None:
        if self.list_separator == "":
            raise DataError("list_separator cannot be empty. For a space, write ' '.")
        for label, names in (self.label_columns or {}).items():
            _check_type(f"label_columns: {label}", names, Sequence[str])
            if gathered := set(names).intersection(self.columns or ()) - {label}:
                raise DataError(
                    f"columns names {min(gathered)!r}, which becomes a class of {label!r}. "
                    "Name the label in its place."
                )

    def _check_joining(self) -> None:
        _check_pattern("id_pattern", self.id_pattern, r"the id, as in prod_(\d+)")
        _check_pattern("label_pattern", self.label_pattern, "the class, as in ^([a-z]+)")
        if not isinstance(self.metadata, str | os.PathLike | _Table | None):
            raise DataError(f"metadata must be a file or a table, not {short_repr(self.metadata)}.")
        if self.box_columns and len(self.box_columns) != 4:
            raise DataError("box_columns takes four columns: left, top, right and bottom.")

    def _check_images(self) -> None:
        if self.resize and self.max_side:
            raise DataError("Set resize or max_side, not both.")
        if self.jpeg_quality is not None and self.jpeg_quality > _BEST_JPEG_QUALITY:
            raise DataError("jpeg_quality goes from 1 to 100.")

    def given(self) -> dict[str, Any]:
        """Returns the options that differ from their defaults."""
        changed = {}
        for name, field in FIELDS.items():
            value = getattr(self, name)
            # A value may be a DataFrame, for which `!= None` is no truth value.
            if value is not None and (field.default is None or value != field.default):
                changed[name] = value
        return changed


FIELDS = {field.name: field for field in dataclasses.fields(Options)}


@runtime_checkable
class _Table(Protocol):
    """Stands for a pandas or Arrow table, so that `--help` has to import neither."""

    columns: Any


def make_options(*layers: Mapping[str, Any]) -> Options:
    """Makes options from mappings of names to values, of which later ones win.

    Raises:
        DataError: If a name is not an option's, or a value does not fit.
    """
    merged: dict[str, Any] = {}
    for layer in layers:
        merged.update(layer)
    for name in merged:
        if name not in FIELDS:
            raise DataError(f"There is no option {name!r}. {suggestion(name, FIELDS)}")
    return Options(**merged)


def value_type(annotation: Any) -> Any:
    """Returns an option's type without its `| None`."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation)[0] if is_union else annotation


def check_split_name(name: str) -> None:
    """Raises a DataError if no split may have this name."""
    if not _SPLIT_NAME.fullmatch(str(name)) or name.lower() == "all":
        raise DataError(
            f"{name!r} cannot name a split. Use up to 32 letters, digits, '_' and '-', "
            "and not 'all', which TFDS reserves."
        )


def _check_type(name: str, value: object, annotation: Any) -> None:
    expected = value_type(annotation)
    allows_none = expected is not annotation
    if expected is Any or (value is None and allows_none):
        return
    requirement = _unmet_requirement(name, value, expected)
    if requirement is not None:
        raise DataError(f"{name} must be {requirement}, not {short_repr(value)}.")


def _unmet_requirement(name: str, value: object, expected: Any) -> str | None:
    """Returns what a value must be, in words, or None if it is that already."""
    kind = typing.get_origin(expected) or expected
    if kind is Literal:
        choices = typing.get_args(expected)
        return None if value in choices else " or ".join(map(repr, choices))
    if kind is int:  # This compares exact types, since a bool is also an int.
        least = 0 if name in ("skip_rows", "max_examples_per_split") else 1
        return None if type(value) is int and value >= least else f"a whole number from {least} up"
    if kind is float:
        return None if type(value) in (int, float) else "a number"
    if kind is str:
        return None if isinstance(value, str) else "text"
    if kind is bool:
        return None if isinstance(value, bool) else "true or false"

    collection = "a list" if kind is Sequence else "a mapping"
    if kind is Sequence and isinstance(value, list | tuple):
        items = list(value)
    elif kind is Mapping and isinstance(value, Mapping):
        items = list(value.values())
    else:
        return collection
    item_type = typing.get_args(expected)[-1]
    if item_type is str and not all(isinstance(item, str) for item in items):
        return f"{collection} of text"
    return None


def _parse_size(name: str, value: Any) -> tuple[int, int] | None:
    """Returns a height and a width, from 224, "224x160" or a pair."""
    if value is None:
        return None
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    match = _SIZE.fullmatch(text)
    if not match:
        raise DataError(
            f"{name} must be a height and a width, as in 224x160, not {short_repr(value)}."
        )
    return int(match["height"]), int(match["width"] or match["height"])


def _parse_delimiter(delimiter: str | None) -> str | None:
    if delimiter in ("\\t", "tab"):
        return "\t"
    if delimiter is not None and not _DELIMITER.fullmatch(delimiter):
        raise DataError(f"delimiter must be one ASCII character, not {delimiter!r}.")
    return delimiter


def _parse_encoding(encoding: str) -> str:
    """Returns Python's own name for an encoding."""
    try:
        encoding = codecs.lookup(encoding).name
        "a".encode(encoding)  # Some codecs are not for text.
    except (LookupError, ValueError):
        raise DataError(
            f"encoding {encoding!r} is unknown. Usual ones are utf-8, utf-16 and cp1252."
        ) from None
    return encoding


def _parse_na_values(setting: Any) -> list[str] | dict[str, list[str]] | None:
    """Returns the markers of missing values as text: for every column, or by column."""
    if isinstance(setting, Mapping):
        return {name: _parse_markers(markers) for name, markers in setting.items()}
    return None if setting is None else _parse_markers(setting)


def _parse_markers(markers: Any) -> list[str]:
    listed = markers if isinstance(markers, list | tuple | set | frozenset) else [markers]
    if not all(isinstance(marker, str | numbers.Real) for marker in listed):
        raise DataError(f"na_values must list text or numbers, not {short_repr(markers)}.")
    return sorted(map(str, listed))


def _check_pattern(name: str, pattern: str | None, group_content: str) -> None:
    if pattern is None:
        return
    try:
        group_count = re.compile(pattern).groups
    except re.error as error:
        raise DataError(f"{name} is not a regular expression: {error}.") from None
    if group_count == 0:
        raise DataError(f"{name} needs a group around {group_content}.")


def _check_date_formats(setting: Any) -> None:
    if setting is None:
        return
    date_formats = setting.values() if isinstance(setting, Mapping) else [setting]
    for date_format in date_formats:
        if not _keeps_whole_date(date_format):
            raise DataError(
                "date_format needs a year, a month and a day, as in %d/%m/%Y, not "
                f"{short_repr(date_format)}."
            )


def _keeps_whole_date(date_format: Any) -> bool:
    """Tells whether a date that is written in this format reads back as the same day."""
    moment = datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC)
    try:
        read_back = datetime.datetime.strptime(moment.strftime(date_format), date_format)
    except (ValueError, TypeError, re.error):
        return False
    return read_back.date() == moment.date()


def _check_fractions(splits: Mapping[str, float]) -> None:
    for name, fraction in splits.items():
        check_split_name(name)
        if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
            raise DataError(f"splits: {name} needs a fraction from 0 to 1, not {fraction!r}.")
    total = sum(splits.values())
    if not math.isclose(total, 1, abs_tol=1e-6):
        raise DataError(f"splits must add up to 1, so that no row is lost; these make {total:g}.")
