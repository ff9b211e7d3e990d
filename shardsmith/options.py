"""Every build option, defined once: each field is a keyword, a flag and a config field."""

import codecs
import dataclasses
import datetime
import math
import os
import re
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from shardsmith.errors import DataError, short_repr, suggestion


def _option(default: Any, group: str, metavar: str, help: str) -> Any:
    metadata = {"group": group, "metavar": metavar, "help": help}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(eq=False, kw_only=True)
class Options:
    """How to read the sources and what to make of them."""

    files: str | None = _option(
        None, "reading", "GLOB", "which files of a folder to read (default: every table)"
    )
    encoding: str = _option("utf-8", "reading", "NAME", "of text files (default: utf-8)")
    delimiter: str | None = _option(None, "reading", "CHAR", "between cells (default: found)")
    quoting: bool = _option(
        True, "reading", "", "whether double quotes enclose cells, or are plain text"
    )
    header: bool | None = _option(None, "reading", "", "whether the first line names the columns")
    column_names: Sequence[str] | None = _option(
        None, "reading", "A,B", "names for a file with no header; with header, replaces its names"
    )
    skip_rows: int | None = _option(None, "reading", "N", "lines above the header (default: found)")
    sheet: str | None = _option(None, "reading", "NAME", "of a workbook that has several")
    decimal: Literal[".", ","] | None = _option(
        None, "reading", "", "the mark before a number's decimals (default: found)"
    )
    date_format: Any = _option(
        None, "reading", "FORMAT", "of dates, as in %d/%m/%Y; or COLUMN=FORMAT (default: found)"
    )
    bad_rows: Literal["error", "skip"] = _option(
        "error", "reading", "", "whether a bad row stops the build, or is skipped and listed"
    )

    columns: Sequence[str] | None = _option(None, "features", "A,B", "keep only these columns")
    features: Mapping[str, Any] | None = _option(
        None,
        "features",
        "COLUMN=TYPE",
        "types, in place of inference: text, bytes, label, bool, int64, float32, ...; "
        "list[TYPE]; a tensor such as float32[3,4]",
    )
    class_names: Mapping[str, Any] | None = _option(
        None, "features", "COLUMN=A,B", "a label's classes in order, or a file that lists them"
    )
    supervised_keys: Sequence[str] | None = _option(
        None, "features", "INPUT,TARGET", "the features that as_supervised returns"
    )

    metadata: Any = _option(
        None,
        "joining",
        "TABLE",
        "the table to join: a file or a glob (default: found; '' for none)",
    )
    id_column: str | None = _option(
        None, "joining", "COLUMN", "the column that identifies a row (default: found)"
    )
    id_pattern: str | None = _option(
        None, "joining", "REGEX", "its first group is the id in a file name (default: found)"
    )
    label_pattern: str | None = _option(
        None, "joining", "REGEX", "its first group is the class in a file name"
    )
    unmatched: Literal["error", "skip", "keep"] = _option(
        "error",
        "joining",
        "",
        "for files and rows with no partner; keep gives a file with no row missing values",
    )
    lookups: Mapping[str, Any] | None = _option(
        None, "joining", "COLUMN=TABLE", "further tables, each joined on a column"
    )
    group_as: str | None = _option(
        None, "joining", "NAME", "the sequence that holds a file's rows, if it has several"
    )
    box_columns: Sequence[str] | None = _option(
        None,
        "joining",
        "LEFT,TOP,RIGHT,BOTTOM",
        "the corners of boxes, or a corner with width and height (default: found)",
    )
    follow_links: bool = _option(
        False, "joining", "", "whether links may lead out of the source folder"
    )

    images: str | None = _option(None, "images", "GLOB", "the image files (default: all)")
    channels: Literal[1, 3, 4] | None = _option(
        None, "images", "", "grey, RGB or RGBA (default: 1 if all are grey, else 3)"
    )
    resize: Sequence[int] | None = _option(None, "images", "HxW", "give every image this size")
    max_side: int | None = _option(None, "images", "N", "shrink larger images, in proportion")
    image_format: Literal["jpeg", "png"] | None = _option(None, "images", "", "store images as")
    jpeg_quality: int | None = _option(None, "images", "N", "encode JPEGs again, at 1 to 100")
    mask_colors: Sequence[str] | None = _option(
        None, "images", "#RRGGBB,...", "the colour of each class id in colour masks"
    )

    pairs: Mapping[str, str] | None = _option(
        None, "grids", "NAME=PATTERN", "each feature's files: input=input_{id}.csv (default: found)"
    )
    tile: Sequence[int] | None = _option(
        None, "grids", "HxW", "cut into aligned tiles of this size, in cells of the coarsest grid"
    )
    nodata: float | None = _option(None, "grids", "NUMBER", "a cell value that becomes NaN")
    grid_header: bool | None = _option(None, "grids", "", "whether a grid's first row is labels")
    grid_index: bool | None = _option(None, "grids", "", "whether its first column is labels")

    splits: Mapping[str, float] | None = _option(
        None, "splits", "NAME=FRACTION", "divide the training rows: train=0.9,validation=0.1"
    )
    split_by: str | None = _option(
        None,
        "splits",
        "COLUMN",
        "the column whose groups never straddle splits; without splits, it names each row's split",
    )

    shuffle: bool = _option(True, "shards", "", "whether to shuffle, or keep source order")
    file_format: Literal["tfrecord", "array_record", "parquet"] | None = _option(
        None, "shards", "", "of the shards (default: tfrecord)"
    )
    num_shards: int | None = _option(None, "shards", "N", "shards in each split")
    max_shard_size_mb: int | None = _option(None, "shards", "MB", "size limit of a shard")
    max_examples_per_split: int | None = _option(
        None, "shards", "N", "build a trial from the first N examples of each split"
    )

    workers: int | None = _option(None, "running", "N", "threads (default: one a core)")
    beam_options: Any = _option(
        None,
        "running",
        "RUNNER",
        "run on Apache Beam: processes, dask=ADDRESS, or pipeline options as in runner=...,a=b",
    )

    def __post_init__(self) -> None:
        self.resize, self.tile = _size("resize", self.resize), _size("tile", self.tile)
        for name, field in FIELDS.items():
            _check_type(name, getattr(self, name), field.type)
        if self.delimiter in ("\\t", "tab"):
            self.delimiter = "\t"
        if self.delimiter is not None and not re.fullmatch(r"[\t\x01\x1f !#-~]", self.delimiter):
            raise DataError(f"delimiter must be one ASCII character, not {self.delimiter!r}.")
        try:
            self.encoding = codecs.lookup(self.encoding).name
            "a".encode(self.encoding)  # Some codecs are not for text.
        except (LookupError, ValueError):
            raise DataError(
                f"encoding {self.encoding!r} is unknown. Usual ones are utf-8, utf-16 and cp1252."
            ) from None
        self._check_joining()
        _check_date_formats(self.date_format)
        if self.supervised_keys is not None and len(self.supervised_keys) not in (2, 3):
            raise DataError("supervised_keys takes an input, a target and optionally a weight.")
        if self.splits is not None:
            _check_fractions(self.splits)

    def _check_joining(self) -> None:
        _check_pattern("id_pattern", self.id_pattern, r"the id, as in prod_(\d+)")
        _check_pattern("label_pattern", self.label_pattern, "the class, as in ^([a-z]+)")
        if not (
            isinstance(self.metadata, str | os.PathLike | None) or hasattr(self.metadata, "columns")
        ):
            raise DataError(f"metadata must be a file or a table, not {short_repr(self.metadata)}.")
        if self.box_columns is not None and len(self.box_columns) not in (0, 4):
            raise DataError("box_columns takes four columns: left, top, right and bottom.")
        if self.resize and self.max_side:
            raise DataError("Set resize or max_side, not both.")
        if (self.jpeg_quality or 0) > 100:
            raise DataError("jpeg_quality goes from 1 to 100.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: getattr(self, name) for name in FIELDS}
        return {
            name: value
            for name, value in values.items()
            if value is not None and (FIELDS[name].default is None or value != FIELDS[name].default)
        }


FIELDS = {field.name: field for field in dataclasses.fields(Options)}


def make_options(*layers: Mapping[str, Any]) -> Options:
    """Options from mappings, of which later ones win."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    for name in merged.keys() - FIELDS.keys():
        raise DataError(f"There is no option {name!r}. {suggestion(name, FIELDS)}")
    return Options(**merged)


def value_type(annotation: Any) -> Any:
    """An option's type without its `| None`."""
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation)[0] if is_union else annotation


def check_split_name(name: str) -> None:
    # The shuffle hashes the name and a row number as one MD5 block, which bounds the length.
    if not re.fullmatch(r"[\w-]{1,32}", str(name), re.ASCII) or name.lower() == "all":
        raise DataError(
            f"{name!r} cannot name a split. Use up to 32 letters, digits, '_' and '-', "
            "and not 'all', which TFDS reserves."
        )


def _check_type(name: str, value: object, annotation: Any) -> None:
    expected = value_type(annotation)
    if expected is Any or (value is None and expected is not annotation):
        return
    kind = typing.get_origin(expected) or expected
    if kind is Literal:
        fits, wanted = value in expected.__args__, " or ".join(map(repr, expected.__args__))
    elif kind is int:
        least = int(name != "skip_rows")
        fits, wanted = type(value) is int and value >= least, f"a whole number from {least} up"
    elif kind is float:
        fits, wanted = type(value) in (int, float), "a number"
    elif kind in (Sequence, Mapping):
        fits = isinstance(value, list | tuple if kind is Sequence else Mapping)
        wanted = "a list" if kind is Sequence else "a mapping"
        if fits and expected.__args__[-1] is str:
            items: Any = value.values() if isinstance(value, Mapping) else value
            fits, wanted = all(isinstance(item, str) for item in items), f"{wanted} of text"
    else:
        fits, wanted = isinstance(value, kind), {str: "text", bool: "true or false"}[kind]
    if not fits:
        raise DataError(f"{name} must be {wanted}, not {short_repr(value)}.")


def _size(name: str, value: Any) -> tuple[int, ...] | None:
    """Height and width, from 224, "224x160" or a pair."""
    if value is None:
        return None
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if not (found := re.fullmatch(r"([1-9]\d{0,4})(?:[x,]([1-9]\d{0,4}))?", text)):
        raise DataError(
            f"{name} must be a height and a width, as in 224x160, not {short_repr(value)}."
        )
    return int(found[1]), int(found[2] or found[1])


def _check_pattern(name: str, pattern: str | None, sought: str) -> None:
    try:
        if pattern is not None and not re.compile(pattern).groups:
            raise DataError(f"{name} needs a group around {sought}.")
    except re.error as error:
        raise DataError(f"{name} is not a regular expression: {error}.") from None


def _check_date_formats(given: Any) -> None:
    for format_ in given.values() if isinstance(given, Mapping) else [given] * (given is not None):
        try:
            moment = datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC)
            is_whole = (
                datetime.datetime.strptime(moment.strftime(format_), format_).date()
                == moment.date()
            )
        except (ValueError, TypeError, re.error):
            is_whole = False
        if not is_whole:
            raise DataError(
                "date_format needs a year, a month and a day, as in %d/%m/%Y, not "
                f"{short_repr(format_)}."
            )


def _check_fractions(splits: Mapping[str, float]) -> None:
    for name, fraction in splits.items():
        check_split_name(name)
        if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
            raise DataError(f"splits: {name} needs a fraction from 0 to 1, not {fraction!r}.")
    if not math.isclose(total := sum(splits.values()), 1, abs_tol=1e-6):
        raise DataError(f"splits must add up to 1, so that no row is lost; these make {total:g}.")
