"""Numbers and dates as people write them, and their one plain spelling."""

import contextlib
import dataclasses
import datetime
import re
from collections.abc import Callable, Collection, Mapping
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.names import with_resolved_keys
from shardsmith.errors import short_repr
from shardsmith.options import Options
from shardsmith.schema import cells
from shardsmith.schema.cells import Cell
from shardsmith.sources.tables.arrow_types import iso_8601

_FITTING_SHARE = 0.75  # Of a column's cells. The others are then reported, one by one.
_SPACERS = " \u00a0\u202f'\u2019"
_NUMERALS = re.compile(rf"\s*[-+\u2212]?[\d.,{_SPACERS}]+([eE][-+]?\d+)?\s*")
_DAYS = {
    None: [
        *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
        *(
            day.replace("%b", month)
            for day in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%y")
            for month in ("%b", "%B")
        ),
    ],
    "day": [*(f"%d{mark}%m{mark}%Y" for mark in "/.-"), "%d/%m/%y", "%d.%m.%y"],
    "month": [*(f"%m{mark}%d{mark}%Y" for mark in "/.-"), "%m/%d/%y"],
}
_CLOCKS = [" %H:%M:%S", " %H:%M:%S.%f", " %H:%M", " %I:%M:%S %p", " %I:%M %p"]
_TIMES = ["", *(clock + zone for zone in ("", "%z", " %z", " UTC") for clock in _CLOCKS)]
_DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d{1,4}\b.{0,30}")
_PLAIN_DAY_OR_VERSION = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\.\d+\.\d\d|\d+\.\d\.\d\d")


class Spelling(Protocol):
    """Its text says what a column was taken for."""

    def plain(self, texts: pa.Array) -> pa.Array:
        """The cells in the plain spelling, and null for those that do not fit."""


class Ambiguous(Exception):
    def __init__(self, column: str, row: int, reason: str) -> None:
        self.column, self.row, self.reason = column, row, reason


@dataclasses.dataclass(frozen=True)
class Numbers:
    decimal: str

    def __str__(self) -> str:
        return f"numbers with a decimal {'comma' if self.decimal == ',' else 'point'}"

    def plain(self, texts: pa.Array) -> pa.Array:
        mark, others = re.escape(self.decimal), ",.".replace(self.decimal, "") + _SPACERS
        grouped = rf"[1-9]\d{{0,2}}([{others}]\d{{3}})+|[1-9]\d?(,\d\d)+,\d{{3}}"
        pattern = (
            rf"^[-+]?(({grouped}|0|[1-9]\d*)({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?$|^[-+]?(?i:inf)$"
        )
        texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), "\u2212", "-")
        plain = pc.replace_substring(pc.replace_substring_regex(texts, f"[{others}]", ""), ",", ".")
        return pc.if_else(pc.match_substring_regex(texts, pattern), plain, None)


@dataclasses.dataclass(frozen=True)
class Dates:
    """They become ISO 8601 text. One with a time zone is put in UTC."""

    formats: tuple[str, ...]

    def __str__(self) -> str:
        return f"dates like {self.formats[0]}"

    def plain(self, texts: pa.Array) -> pa.Array:
        result, texts = pa.nulls(len(texts), arrays.TEXT), pc.utf8_trim_whitespace(texts)
        for format_ in self.formats:
            left = pc.and_(result.is_null(), pc.not_equal(texts, ""))
            if not left.true_count:
                break
            has_zone = "%z" in format_ or "UTC" in format_
            times = pd.to_datetime(
                texts.filter(left).to_pandas(), format=format_, errors="coerce", utc=has_zone
            )
            found = pa.array(times.array)
            found = iso_8601(found) if re.search("%[HI]", format_) else found.cast(pa.date32())
            result = pc.replace_with_mask(result, left, found.cast(arrays.TEXT))
        return result


def respelled(texts: pa.Array, spelling: Spelling) -> tuple[pa.Array, np.ndarray]:
    """The plain cells, with gaps as they were, and the rows that do not fit."""
    plain = spelling.plain(texts)
    misfits = arrays.to_numpy(plain.is_null()) & (cells.classify(texts) > Cell.GAP)
    return pc.coalesce(plain, texts), np.flatnonzero(misfits)


def find_spellings(
    columns: Mapping[str, pa.Array], options: Options, delimiter: str = ""
) -> dict[str, Spelling]:
    """For the columns of a sample that are not plain. What one column shows settles the others.

    Raises:
        Ambiguous: If a column can be read in two ways.
    """
    kinds = {name: cells.classify(texts) for name, texts in columns.items()}
    odd = {
        name: columns[name].filter(kinds[name] == Cell.TEXT)[:3].to_pylist()
        for name in columns
        if (kinds[name] == Cell.TEXT).any()
    }
    numeric = [name for name in odd if any(map(_NUMERALS.fullmatch, odd[name]))]
    found: dict[str, Spelling] = {}
    if numeric or options.decimal == ",":
        marks = {mark: Numbers(mark) for mark in options.decimal or ".,"}
        plain = [
            name for name in columns if name not in odd and (kinds[name] == Cell.DECIMAL).any()
        ]
        found |= _settled(
            {name: columns[name] for name in (*numeric, *plain)}, lambda _: marks, _two_marks
        )
        found = {
            name: each for name, each in found.items() if name in odd or each == marks.get(",")
        }
    if delimiter == "," and not options.decimal:  # There, a rare "2,2" is a list and no number.
        found = {
            name: each
            for name, each in found.items()
            if each != Numbers(",") or _has_many_commas(columns[name]) or _is_whole(columns[name])
        }
    given = _given_formats(options.date_format, columns)
    dated = {
        name: columns[name]
        for name in odd
        if name not in given and _date_readings(odd[name], options)
    }
    found |= _settled(dated, lambda name: _date_readings(odd[name], options), _two_orders)
    return found | {name: Dates((format_,)) for name, format_ in given.items()}


def _settled(
    columns: Mapping[str, pa.Array],
    readings: Callable[[str], Mapping[str, Spelling]],
    ambiguity: Callable[[str, list[Spelling]], str],
) -> dict[str, Spelling]:
    best: dict[str, list[str]] = {}
    for name, texts in columns.items():
        misfits = {way: len(respelled(texts, each)[1]) for way, each in readings(name).items()}
        fewest, count = min(misfits.values()), (cells.classify(texts) > Cell.GAP).sum()
        if count - fewest >= _FITTING_SHARE * count and fewest <= max(1, count // 100):
            best[name] = [way for way in misfits if misfits[way] == fewest]
    shown_elsewhere = {ways[0] for ways in best.values() if len(ways) == 1}
    found = {}
    for name, ways in best.items():
        ways = [way for way in ways if way in shown_elsewhere] or ways
        first, *others = spellings = [readings(name)[way] for way in ways]
        texts = columns[name]
        for other in others:
            differs = pc.not_equal(first.plain(texts), other.plain(texts)).fill_null(False)
            is_as_written = first.plain(texts).filter(differs).equals(texts.filter(differs))
            if differs.true_count and not is_as_written:
                row = pc.index(differs, True).as_py()
                raise Ambiguous(name, row, ambiguity(texts[row].as_py(), spellings))
        found[name] = first
    return found


def _has_many_commas(texts: pa.Array) -> bool:
    return 2 * pc.match_substring(texts, ",").true_count >= (cells.classify(texts) > Cell.GAP).sum()


def _is_whole(texts: pa.Array) -> bool:
    return not pc.match_substring_regex(texts, "[.,]").true_count


def _two_marks(text: str, _: list[Spelling]) -> str:
    return (
        f"the comma in {short_repr(text)} may mark decimals or thousands. "
        "Set decimal to ',' or '.'."
    )


def _two_orders(text: str, spellings: list[Spelling]) -> str:
    formats = " or ".join(repr(each.formats[0]) for each in spellings if isinstance(each, Dates))
    return (
        f"day and month cannot be told apart in {short_repr(text)}. Set date_format to {formats}."
    )


def _given_formats(
    given: Mapping[str, str] | str | None, columns: Collection[str]
) -> dict[str, str]:
    named = with_resolved_keys(given, columns) if isinstance(given, Mapping) else {}
    return {name: format_ for name, format_ in named.items() if name in columns}


def _date_readings(texts: list[str], options: Options) -> dict[str, Spelling]:
    """By what comes first: the day, the month, or neither."""
    texts = [text.strip() for text in texts]
    if isinstance(given := options.date_format, str) and any(_fits(text, given) for text in texts):
        times = [""] if re.search("%[HI]", given) else _TIMES
        return {"given": Dates(tuple(given + time for time in times))}
    readings: dict[str, Spelling] = {}
    for text in texts:
        if _DATE.fullmatch(text) and not _PLAIN_DAY_OR_VERSION.fullmatch(text):
            for first, days in _DAYS.items():
                for day in days:
                    if time := next(([each] for each in _TIMES if _fits(text, day + each)), None):
                        formats = dict.fromkeys(day + each for each in (*time, *_TIMES))
                        readings.setdefault(str(first), Dates(tuple(formats)))
    return readings


def _fits(text: str, format_: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(datetime.datetime.strptime(text, format_))
    return False
