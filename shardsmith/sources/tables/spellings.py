"""Finds how a column writes its numbers or dates, and rewrites them in one plain spelling."""

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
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
from shardsmith.sources.tables import date_formats
from shardsmith.sources.tables.arrow_types import iso_8601

# A spelling must fit this share of a column's values. The others are then reported one by one.
_FITTING_SHARE = 0.75
_VALUES_PER_MISFIT = 100  # Past the first misfit, it may leave only one in so many.
_EXAMPLES_PER_COLUMN = 3
_MINUS_SIGN = "\u2212"
_SPACERS = " \u00a0\u202f'\u2019"  # Besides points and commas, these set thousands apart.
_NUMERALS = re.compile(rf"\s*[-+{_MINUS_SIGN}]?[\d.,{_SPACERS}]+([eE][-+]?\d+)?\s*")


class Spelling(Protocol):
    """Reads one way of writing values. Its `str` tells the user what a column was taken for."""

    def plain(self, texts: pa.Array) -> pa.Array:
        """Returns the cells in the plain spelling, and null for those that do not fit."""


class Ambiguous(Exception):
    """Says that a column can be read in two ways, and gives a cell in which they differ."""

    def __init__(self, column: str, text: str, reason: str) -> None:
        self.column = column
        self.text = text
        self.reason = reason


@dataclasses.dataclass(frozen=True)
class Numbers:
    """Reads numbers with this decimal mark, whose thousands may be set apart."""

    decimal: str

    def __str__(self) -> str:
        return f"numbers with a decimal {'comma' if self.decimal == ',' else 'point'}"

    def plain(self, texts: pa.Array) -> pa.Array:
        mark = re.escape(self.decimal)
        group_mark = "[" + ",.".replace(self.decimal, "") + _SPACERS + "]"
        in_thousands = rf"[1-9]\d{{0,2}}({group_mark}\d{{3}})+"
        in_lakhs = r"[1-9]\d?(,\d\d)+,\d{3}"
        whole_part = rf"({in_thousands}|{in_lakhs}|0|[1-9]\d*)"
        finite = rf"({whole_part}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?"

        texts = pc.replace_substring(pc.utf8_trim_whitespace(texts), _MINUS_SIGN, "-")
        fits = pc.match_substring_regex(texts, rf"^[-+]?{finite}$|^[-+]?(?i:inf)$")
        ungrouped = pc.replace_substring_regex(texts, group_mark, "")
        return pc.if_else(fits, pc.replace_substring(ungrouped, ",", "."), None)


@dataclasses.dataclass(frozen=True)
class Dates:
    """Reads dates, by the first format that fits, as ISO 8601. With a zone, they are put in UTC."""

    formats: tuple[str, ...]

    def __str__(self) -> str:
        return f"dates like {self.formats[0]}"

    def plain(self, texts: pa.Array) -> pa.Array:
        texts = pc.utf8_trim_whitespace(texts)
        dates = pa.nulls(len(texts), arrays.TEXT)
        for date_format in self.formats:
            is_unread = pc.and_(dates.is_null(), pc.not_equal(texts, ""))
            if not is_unread.true_count:
                break
            parsed = _parse_dates(texts.filter(is_unread), date_format)
            dates = pc.replace_with_mask(dates, is_unread, parsed)
        return dates


# The spellings that a column may have. Columns use the same key for the same convention.
_Candidates = Mapping[str, Spelling]


def respelled(texts: pa.Array, spelling: Spelling) -> tuple[pa.Array, np.ndarray]:
    """Returns the cells in the plain spelling, and the rows that do not fit it.

    Those rows, and the missing values, stay as they were written.
    """
    plain = spelling.plain(texts)
    is_misfit = arrays.to_numpy(plain.is_null()) & _is_value(texts)
    return pc.coalesce(plain, texts), np.flatnonzero(is_misfit)


def find_spellings(
    columns: Mapping[str, pa.Array], options: Options, delimiter: str = ""
) -> dict[str, Spelling]:
    """Returns the spelling of each column of a sample that is not written plainly.

    What one column shows, such as a decimal comma, settles the others.

    Raises:
        Ambiguous: If a column can be read in two ways.
    """
    odd_cells = {}  # For each column, the first cells that are no plain values.
    plain_decimals = []
    for name, texts in columns.items():
        kinds = cells.classify(texts)
        if (kinds == Cell.TEXT).any():
            odd_cells[name] = texts.filter(kinds == Cell.TEXT)[:_EXAMPLES_PER_COLUMN].to_pylist()
        elif (kinds == Cell.DECIMAL).any():
            plain_decimals.append(name)

    numbers = _find_numbers(columns, odd_cells, plain_decimals, options.decimal)
    if delimiter == "," and not options.decimal:
        numbers = {
            name: spelling
            for name, spelling in numbers.items()
            if spelling != Numbers(",") or not _has_rare_commas(columns[name])
        }
    return numbers | _find_dates(columns, odd_cells, options.date_format)


def _find_numbers(
    columns: Mapping[str, pa.Array],
    odd_cells: Mapping[str, list[str]],
    plain_decimals: Sequence[str],
    decimal: str | None,
) -> dict[str, Spelling]:
    """Finds the columns of numbers that need rewriting.

    Columns of plain decimals take part, since they show the decimal mark. Where that is a comma,
    they need rewriting too: 1.500 is then a whole number.
    """
    numeric = [name for name, texts in odd_cells.items() if any(map(_NUMERALS.fullmatch, texts))]
    if not numeric and decimal != ",":
        return {}
    by_mark = {mark: Numbers(mark) for mark in decimal or ".,"}
    candidates = dict.fromkeys([*numeric, *plain_decimals], by_mark)
    return {
        name: spelling
        for name, spelling in _choose(columns, candidates, _ask_for_decimal).items()
        if name in odd_cells or spelling == Numbers(",")
    }


def _find_dates(
    columns: Mapping[str, pa.Array],
    odd_cells: Mapping[str, list[str]],
    date_format: Mapping[str, str] | str | None,
) -> dict[str, Spelling]:
    """Finds the columns of dates that need rewriting, and adds those that the user named."""
    given: dict[str, Spelling] = {}
    if isinstance(date_format, Mapping):
        for name, column_format in with_resolved_keys(date_format, columns).items():
            if name in columns:
                given[name] = Dates((column_format,))
    shared_format = date_format if isinstance(date_format, str) else None

    candidates = {}
    for name, texts in odd_cells.items():
        if name in given:
            continue
        if by_order := date_formats.candidate_formats(texts, shared_format):
            candidates[name] = {order: Dates(formats) for order, formats in by_order.items()}
    return _choose(columns, candidates, _ask_for_date_format) | given


def _choose(
    columns: Mapping[str, pa.Array],
    candidates: Mapping[str, _Candidates],
    ask: Callable[[str, list[Spelling]], str],
) -> dict[str, Spelling]:
    """Chooses a spelling for each column that some of its candidates fit.

    Args:
        columns: The cells of the sample.
        candidates: The spellings that each column may have.
        ask: Words the question for a cell that some spellings read differently.
    """
    best = {name: _best_fitting(columns[name], candidates[name]) for name in candidates}
    proven = {conventions[0] for conventions in best.values() if len(conventions) == 1}
    chosen = {}
    for name, conventions in best.items():
        if not conventions:
            continue
        if proven.intersection(conventions):
            conventions = [convention for convention in conventions if convention in proven]
        spellings = [candidates[name][convention] for convention in conventions]
        for rival in spellings[1:]:
            row = _first_disputed_row(columns[name], spellings[0], rival)
            if row is not None:
                text = columns[name][row].as_py()
                raise Ambiguous(name, text, ask(text, spellings))
        chosen[name] = spellings[0]
    return chosen


def _best_fitting(texts: pa.Array, candidates: _Candidates) -> list[str]:
    """Returns the keys of the candidates that fit the most cells, or none if that is too few."""
    misfit_counts = {}
    for convention, spelling in candidates.items():
        _, misfits = respelled(texts, spelling)
        misfit_counts[convention] = len(misfits)
    fewest = min(misfit_counts.values())
    value_count = _is_value(texts).sum()
    fits_most = value_count - fewest >= _FITTING_SHARE * value_count
    if not fits_most or fewest > max(1, value_count // _VALUES_PER_MISFIT):
        return []
    return [convention for convention, count in misfit_counts.items() if count == fewest]


def _first_disputed_row(texts: pa.Array, favorite: Spelling, rival: Spelling) -> int | None:
    """Returns the first row that two spellings read differently, if there is one.

    There is no dispute if the favorite leaves all such cells as they were written.
    """
    plain = favorite.plain(texts)
    differs = pc.not_equal(plain, rival.plain(texts)).fill_null(False)
    if not differs.true_count or plain.filter(differs).equals(texts.filter(differs)):
        return None
    return pc.index(differs, True).as_py()


def _has_rare_commas(texts: pa.Array) -> bool:
    """Tells whether a column has marks, but commas in under half of its values.

    In a file that commas delimit, such a rare "2,2" is a list and no number.
    """
    has_marks = pc.match_substring_regex(texts, "[.,]").true_count > 0
    return has_marks and 2 * pc.match_substring(texts, ",").true_count < _is_value(texts).sum()


def _is_value(texts: pa.Array) -> np.ndarray:
    """Tells for each cell whether it is neither blank nor a word for "missing"."""
    return cells.classify(texts) > Cell.GAP


def _parse_dates(texts: pa.Array, date_format: str) -> pa.Array:
    """Rewrites dates of one format as ISO 8601, with null for the cells that do not fit."""
    in_utc = date_formats.has_zone(date_format)
    parsed = pd.to_datetime(texts.to_pandas(), format=date_format, errors="coerce", utc=in_utc)
    times = pa.array(parsed.array)
    if date_formats.has_clock(date_format):
        return iso_8601(times)
    return times.cast(pa.date32()).cast(arrays.TEXT)


def _ask_for_decimal(text: str, _: list[Spelling]) -> str:
    return (
        f"the comma in {short_repr(text)} may mark decimals or thousands. "
        "Set decimal to ',' or '.'."
    )


def _ask_for_date_format(text: str, spellings: list[Spelling]) -> str:
    formats = " or ".join(repr(dates.formats[0]) for dates in spellings if isinstance(dates, Dates))
    return (
        f"day and month cannot be told apart in {short_repr(text)}. Set date_format to {formats}."
    )
