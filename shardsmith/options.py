"""Every build option, defined once: each field is a keyword, a flag and a config field."""

import codecs
import dataclasses
import math
import re
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from shardsmith.errors import DataError, shown, suggestion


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
    delimiter: str | None = _option(
        None, "reading", "CHAR", "between cells (default: found in the first line)"
    )
    quoting: bool = _option(
        True, "reading", "", "whether double quotes enclose cells, or are plain text"
    )
    header: bool | None = _option(None, "reading", "", "whether the first line names the columns")
    column_names: Sequence[str] | None = _option(
        None, "reading", "A,B", "names for a file with no header; with header, replaces its names"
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

    splits: Mapping[str, float] | None = _option(
        None, "splits", "NAME=FRACTION", "divide the training rows: train=0.9,validation=0.1"
    )
    split_by: str | None = _option(
        None, "splits", "COLUMN", "the column whose groups never straddle splits"
    )
    id_column: str | None = _option(
        None, "splits", "COLUMN", "the column that identifies a row (default: id, if there is one)"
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

    def __post_init__(self) -> None:
        for name, field in FIELDS.items():
            _check_type(name, getattr(self, name), field.type)
        if self.delimiter in ("\\t", "tab"):
            self.delimiter = "\t"
        if self.delimiter is not None and not re.fullmatch(r"[\t\x01\x1f !#-~]", self.delimiter):
            raise DataError(f"delimiter must be one ASCII character, not {self.delimiter!r}.")
        try:
            self.encoding = codecs.lookup(self.encoding).name
        except LookupError:
            raise DataError(
                f"encoding {self.encoding!r} is unknown. Usual ones are utf-8, utf-16 and cp1252."
            ) from None
        if self.supervised_keys is not None and len(self.supervised_keys) not in (2, 3):
            raise DataError("supervised_keys takes an input, a target and optionally a weight.")
        if self.splits is not None:
            _check_fractions(self.splits)
        elif self.split_by is not None:
            raise DataError("split_by needs fractions too, such as splits train=0.9,test=0.1.")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: getattr(self, name) for name in FIELDS}
        return {name: value for name, value in values.items() if value != FIELDS[name].default}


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
    if value is None and expected is not annotation:
        return
    kind = typing.get_origin(expected) or expected
    if kind is Literal:
        fits, wanted = value in expected.__args__, " or ".join(map(repr, expected.__args__))
    elif kind is int:
        fits, wanted = type(value) is int and value > 0, "a whole number above 0"
    elif kind is Sequence:
        fits, wanted = isinstance(value, list | tuple), "a list"
    else:
        fits = isinstance(value, kind)
        wanted = {str: "text", bool: "true or false", Mapping: "a mapping"}[kind]
    if not fits:
        raise DataError(f"{name} must be {wanted}, not {shown(value)}.")


def _check_fractions(splits: Mapping[str, float]) -> None:
    for name, fraction in splits.items():
        check_split_name(name)
        if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
            raise DataError(f"splits: {name} needs a fraction from 0 to 1, not {fraction!r}.")
    if not math.isclose(total := sum(splits.values()), 1, abs_tol=1e-6):
        raise DataError(f"splits must add up to 1, so that no row is lost; these make {total:g}.")
