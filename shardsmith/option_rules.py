"""Refuses options that are out of range, or that contradict each other."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

from shardsmith import option_values
from shardsmith.errors import DataError, short_repr

_BEST_JPEG_QUALITY = 100
_FOLD_COUNTS = range(2, 101)
_SAMPLE_RATES = range(100, 1_000_001)


@runtime_checkable
class _Table(Protocol):
    """Stands for a pandas or Arrow table, so that `--help` has to import neither."""

    columns: Any


def check(options: Any) -> None:
    """Checks an `Options`, whose values are parsed and of the right types."""
    option_values.check_version(options.version)
    _check_lists(options)
    _check_joining(options)
    _check_images(options)
    if options.sample_rate is not None and options.sample_rate not in _SAMPLE_RATES:
        raise DataError("sample_rate is in Hz, from 100 to 1000000. For 16 kHz, write 16000.")
    option_values.check_date_formats(options.date_format)
    if options.supervised_keys is not None and len(options.supervised_keys) not in (2, 3):
        raise DataError("supervised_keys takes an input, a target and optionally a weight.")
    if options.splits is not None:
        option_values.check_fractions(options.splits)
    _check_folds(options)
    _check_dividing(options)


def _check_folds(options: Any) -> None:
    if options.folds is None:
        return
    if options.folds not in _FOLD_COUNTS:
        raise DataError("folds goes from 2 to 100.")
    if options.splits and (
        "train" not in options.splits or options.splits.keys() & options.fold_names()
    ):
        raise DataError(
            "folds divides train into fold_0, fold_1 and so on. So splits must have train, "
            "and none of those, as in train=0.8,test=0.2."
        )


def _check_dividing(options: Any) -> None:
    if options.resplit and not (options.splits or options.folds or options.split_by):
        raise DataError("resplit needs splits, as in train=0.8,test=0.2, or folds.")
    for name in ("stratify", "split_order", "split_seed"):
        if getattr(options, name) and not options.folds and len(options.splits or ()) < 2:
            raise DataError(
                f"{name} says how to divide the examples, and nothing divides them. Set "
                "splits, as in train=0.8,test=0.2, or folds."
            )
    if options.split_order and (options.stratify or options.split_seed):
        other = "stratify" if options.stratify else "split_seed"
        raise DataError(f"split_order leaves nothing for {other} to choose. Set one of them.")
    if options.stratify and options.stratify == options.split_by:
        raise DataError(
            f"split_by keeps each {options.split_by!r} in one split, and stratify spreads it "
            "over all of them. Set one of them."
        )


def _check_lists(options: Any) -> None:
    if options.list_separator == "":
        raise DataError("list_separator cannot be empty. For a space, write ' '.")
    for label, names in (options.label_columns or {}).items():
        option_values.check_type(f"label_columns: {label}", names, Sequence[str])
        if gathered := set(names).intersection(options.columns or ()) - {label}:
            raise DataError(
                f"columns names {min(gathered)!r}, which becomes a class of {label!r}. "
                "Name the label in its place."
            )


def _check_joining(options: Any) -> None:
    option_values.check_pattern("id_pattern", options.id_pattern, r"the id, as in prod_(\d+)")
    option_values.check_pattern(
        "label_pattern", options.label_pattern, "the class, as in ^([a-z]+)"
    )
    if not isinstance(
        options.metadata, str | os.PathLike | _Table | Iterable | None
    ) and not callable(options.metadata):
        raise DataError(f"metadata must be a file or a table, not {short_repr(options.metadata)}.")
    if options.box_columns and len(options.box_columns) != 4:
        raise DataError("box_columns takes four columns: left, top, right and bottom.")


def _check_images(options: Any) -> None:
    if options.resize and options.max_side:
        raise DataError("Set resize or max_side, not both.")
    if options.mask_colors and options.mask_values:
        raise DataError("Set mask_colors or mask_values, not both.")
    if options.jpeg_quality is not None and options.jpeg_quality > _BEST_JPEG_QUALITY:
        raise DataError("jpeg_quality goes from 1 to 100.")
