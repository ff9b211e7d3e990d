"""Checks the values of options, and brings each to one spelling."""

import codecs
import dataclasses
import datetime
import decimal
import math
import numbers
import re
import types
import typing
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Literal

from shardsmith.errors import DataError, short_repr

# A tab, two control characters that exports use, or any printable ASCII but the double quote.
_DELIMITER = re.compile(r"[\t\x01\x1f !#-~]")
_SIZE = re.compile(r"(?P<height>[1-9]\d{0,4})(?:[x,](?P<width>[1-9]\d{0,4}))?")
_STEPS = re.compile(r"(?P<steps>[1-9]\d{0,11})(?:[x,](?P<width>[1-9]\d{0,4}))?")
_SECONDS = re.compile(r"(?P<number>\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}) ?(?P<unit>m?s)")
_MASK_VALUE = re.compile(r" *-?[0-9]{1,10} *")
# The shuffle hashes a split's name and a row number as one MD5 block, which bounds the length.
_SPLIT_NAME = re.compile(r"[\w-]{1,32}", re.ASCII)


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


def check_type(name: str, value: object, annotation: Any) -> None:
    """Raises a DataError if a value is not of an option's annotated type."""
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
        least = 0 if name in ("skip_rows", "max_examples_per_split", "split_seed") else 1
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


def parse_size(name: str, value: Any) -> tuple[int, int] | None:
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


@dataclasses.dataclass(frozen=True)
class Extent:
    """The value of `window` or `stride`: steps (24), seconds (1.5s), or cells of a grid (32x64).

    Attributes:
        option: The name of the option, for errors.
        text: The value in its one spelling.
    """

    option: str
    text: str

    def __str__(self) -> str:
        return self.text

    def steps(self, unit: str) -> int:
        """Returns the number of steps. `unit` says what they are, such as "rows"."""
        if not self.text.isdigit():
            raise DataError(f"{self.option} counts {unit} here. Give a whole number, not {self}.")
        return int(self.text)

    def samples(self, sample_rate: int) -> int:
        """Returns the number of samples of audio, to the nearest if it was given in seconds."""
        if not self.text.endswith("s"):
            return self.steps("samples, or seconds as in 1.5s,")
        samples = round(float(self.text.removesuffix("s")) * sample_rate)
        if samples == 0:
            raise DataError(f"{self.option} is {self}, less than one sample. Make it longer.")
        return samples

    def cells(self) -> tuple[int, int]:
        """Returns a height and a width in cells of a grid."""
        height, _, width = self.text.partition("x")
        if not height.isdigit():
            raise DataError(f"{self.option} counts cells here. Write 32 or 32x64, not {self}.")
        return int(height), int(width or height)


def parse_extent(name: str, value: Any) -> Extent | None:
    """Returns a window or a stride, from 24, "1.5s", "250ms", "32x64" or a pair."""
    if value is None:
        return None
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
    if _STEPS.fullmatch(text):
        return Extent(name, text.replace(",", "x"))
    if (match := _SECONDS.fullmatch(text)) and float(match["number"]) > 0:
        seconds = decimal.Decimal(match["number"]) / (1000 if match["unit"] == "ms" else 1)
        return Extent(name, f"{seconds.normalize():f}s")
    raise DataError(
        f"{name} must be a whole number from 1 up, such as a count of rows, not "
        f"{short_repr(value)}. Audio also takes seconds, as in 1.5s, and tiles a stride of HxW."
    )


def parse_mask_values(setting: Any) -> list[int] | None:
    """Returns the values of a mask's classes, from "0,128,255" or a list."""
    if setting is None:
        return None
    text = (
        ",".join(map(str, setting))
        if isinstance(setting, Iterable) and not isinstance(setting, str | Mapping | Set)
        else str(setting)
    )
    items = text.strip("[]").split(",")
    if not all(map(_MASK_VALUE.fullmatch, items)):
        raise DataError(
            f"mask_values must list whole numbers, as in 0,128,255, not {short_repr(setting)}."
        )
    values = list(map(int, items))
    if len(set(values)) < len(values):
        raise DataError(f"mask_values has {max(values, key=values.count)} twice. Keep one.")
    return values


def parse_suffixes(suffixes: Sequence[str] | None) -> list[str] | None:
    """Returns each suffix once, as `.txt`, whether it was given so or as `TXT` or `*.txt`."""
    if suffixes is None:
        return None
    words = (suffix.strip().lstrip("*.").lower() for suffix in suffixes)
    return [f".{word}" for word in dict.fromkeys(words) if word]


def parse_delimiter(delimiter: str | None) -> str | None:
    """Returns the character that a delimiter's setting means."""
    if delimiter in ("\\t", "tab"):
        return "\t"
    if delimiter is not None and not _DELIMITER.fullmatch(delimiter):
        raise DataError(f"delimiter must be one ASCII character, not {delimiter!r}.")
    return delimiter


def parse_encoding(encoding: str) -> str:
    """Returns Python's own name for an encoding."""
    try:
        encoding = codecs.lookup(encoding).name
        "a".encode(encoding)  # Some codecs are not for text.
    except (LookupError, ValueError):
        raise DataError(
            f"encoding {encoding!r} is unknown. Usual ones are utf-8, utf-16 and cp1252."
        ) from None
    return encoding


def parse_na_values(setting: Any) -> list[str] | dict[str, list[str]] | None:
    """Returns the markers of missing values as text: for every column, or by column."""
    if isinstance(setting, Mapping):
        return {name: _parse_markers(markers) for name, markers in setting.items()}
    return None if setting is None else _parse_markers(setting)


def _parse_markers(markers: Any) -> list[str]:
    listed = markers if isinstance(markers, list | tuple | set | frozenset) else [markers]
    if not all(isinstance(marker, str | numbers.Real) for marker in listed):
        raise DataError(f"na_values must list text or numbers, not {short_repr(markers)}.")
    return sorted(map(str, listed))


def check_pattern(name: str, pattern: str | None, group_content: str) -> None:
    """Raises a DataError unless a pattern is a regular expression with a group."""
    if pattern is None:
        return
    try:
        group_count = re.compile(pattern).groups
    except re.error as error:
        raise DataError(f"{name} is not a regular expression: {error}.") from None
    if group_count == 0:
        raise DataError(f"{name} needs a group around {group_content}.")


def check_date_formats(setting: Any) -> None:
    """Raises a DataError unless each format has a year, a month and a day."""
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


def check_fractions(splits: Mapping[str, float]) -> None:
    """Raises a DataError unless the splits have good names, and fractions that add up to 1."""
    for name, fraction in splits.items():
        check_split_name(name)
        if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
            raise DataError(f"splits: {name} needs a fraction from 0 to 1, not {fraction!r}.")
    total = sum(splits.values())
    if not math.isclose(total, 1, abs_tol=1e-6):
        raise DataError(f"splits must add up to 1, so that no row is lost; these make {total:g}.")


def spell_variables(value: object) -> list[str] | None:
    """Returns `variables` as a list such as ["mask", "wind=u+v"], given that, text or a mapping."""
    if isinstance(value, str):
        value = value.split(",")
    elif isinstance(value, Mapping):
        value = [f"{name}={_as_sum(names)}" for name, names in value.items()]
    check_type("variables", value, Sequence[str] | None)
    spelled = list(typing.cast(Sequence[str], value or ()))
    parse_variables(spelled)
    return spelled or None


def _as_sum(names: Any) -> str:
    if isinstance(names, str):
        return names
    check_type("variables", names, Sequence[str])
    return f"{names[0]}+" if len(names) == 1 else "+".join(names)


def parse_variables(variables: Iterable[str]) -> dict[str, str]:
    """Returns what each feature is made of, as in {"mask": "mask", "wind": "u+v"}."""
    parsed = {}
    for entry in variables:
        name, equals, parts = (text.strip() for text in entry.partition("="))
        if not name or (equals and not parts):
            raise DataError(f"variables has {entry!r}, which is not like A, or NAME=A+B.")
        if name in parsed:
            raise DataError(f"variables has {name!r} twice. Remove or rename one.")
        parsed[name] = parts or name
    return parsed


def parse_axis(value: object) -> str | None:
    """Returns an axis's name or number as text."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral) or value == "":
        raise DataError(f"along must be an axis's name or number, not {short_repr(value)}.")
    return str(value)


def check_version(version: object) -> None:
    """Refuses a version that TFDS would not find a dataset under."""
    if version is not None and not is_version(str(version)):
        raise DataError(
            'version takes three numbers with no leading zeros, as in "2.0.0", and not '
            f"{short_repr(version)}."
        )


def is_version(text: str) -> bool:
    """Tells whether a text is three numbers, as TFDS spells a version."""
    return re.fullmatch(r"((0|[1-9][0-9]*)\.){2}(0|[1-9][0-9]*)", text) is not None
