"""Tells where the spelling that fits a column best may still not be what its writer meant."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.names import fold_name
from shardsmith.errors import short_repr
from shardsmith.options import Options
from shardsmith.schema.cells import Cell, classify
from shardsmith.schema.labels.from_columns import LABEL_COLUMNS
from shardsmith.sources.tables.spellings import Ambiguous, Dates, Numbers, Spelling

_WHOLE = r"(0|[1-9]\d*)"
_WHOLE_NUMBERS = rf"^\s*{_WHOLE}([, ]{_WHOLE})*\s*$"
_NEEDLESS_ZERO = r",\d*0\s*$"
_TWO_COMMAS = r",.*,"

_AMOUNT = r"[-+\u2212]?\d([\d.,' \u00a0]*\d)?"
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]"
_AMOUNT_WITH_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY}|USD|EUR|GBP)\s?{_AMOUNT}\)?"
    rf"|{_AMOUNT}(\s?({_CURRENCY}|[%‰]|°[CF]?)|\s[A-Za-z]{{1,3}})"
)
_AMOUNTS_CHECKED = 100


class Doubt(NamedTuple):
    """Says why a column may have been misread, and gives the text of a cell that shows it."""

    column: str
    text: str
    reason: str


def find_doubts(
    columns: Mapping[str, pa.Array],
    spellings: Mapping[str, Spelling],
    delimiter: str,
    options: Options,
) -> list[Doubt]:
    """Returns what to warn of in a sample of some columns.

    Raises:
        Ambiguous: If cells like `4,27` are too likely to be lists to be taken for numbers.
    """
    values = {
        name: texts.filter(classify(texts) > Cell.GAP)
        for name, texts in columns.items()
        if name in spellings
    }
    doubts = [] if options.decimal else _doubts_of_lists(values, spellings, delimiter)
    for name, texts in values.items():
        dates = spellings[name]
        if isinstance(dates, Dates) and "%y" in dates.formats[0] and not options.date_format:
            reason = (
                "the last two digits of each date were taken for a year from 1969 to 2068. "
                f"Set date_format to {dates.formats[0]!r} if that is right, or to the right format."
            )
            doubts.append(Doubt(name, texts[0].as_py(), reason))
    return doubts


def notes_on_units(columns: Mapping[str, pa.Array]) -> list[str]:
    """Returns a note for each column of amounts like $12.50 or 45%, which stays text."""
    notes = []
    for name, texts in columns.items():
        if Cell.TEXT.value not in classify(texts):
            continue
        texts = texts.filter(pc.not_equal(texts, ""))[:_AMOUNTS_CHECKED]
        kinds = classify(texts)
        words = texts.filter(kinds == Cell.TEXT).to_pylist()
        is_mostly_text = 2 * len(words) > (kinds > Cell.GAP).sum()
        if is_mostly_text and all(_AMOUNT_WITH_UNIT.fullmatch(word.strip()) for word in words):
            notes.append(
                f"{name!r} is text, since its numbers have a currency or a unit. "
                "To store numbers, remove that from the cells."
            )
    return notes


def _doubts_of_lists(
    values: Mapping[str, pa.Array], spellings: Mapping[str, Spelling], delimiter: str
) -> list[Doubt]:
    """Warns of, or asks about, the columns of numbers in which every cell could be a list."""
    numeric = [name for name in values if isinstance(spellings[name], Numbers)]
    like_lists = [name for name in numeric if _could_be_lists(values[name])]
    shows_commas = any(spellings[n] == Numbers(",") for n in numeric if n not in like_lists)
    doubts = []
    for name in like_lists:
        texts = values[name]
        kinds = classify(texts)
        text = texts.filter(kinds == Cell.TEXT)[0].as_py()
        question = _ask_about_lists(name, text)
        is_label = fold_name(name) in LABEL_COLUMNS
        has_commas = spellings[name] == Numbers(",")
        is_uneven = not shows_commas and (kinds == Cell.INTEGER).any()  # As 27 beside 4,27.
        # Semicolons speak for decimals. They are the delimiter of those who write decimal commas.
        is_likely = is_uneven and delimiter != ";"
        if (is_label and is_likely) or (has_commas and is_likely and _has(texts, _TWO_COMMAS)):
            raise Ambiguous(name, text, question)
        if is_label or (has_commas and (is_likely or (is_uneven and _has(texts, _NEEDLESS_ZERO)))):
            doubts.append(Doubt(name, text, f"the column was read as numbers, but {question}"))
    return doubts


def _has(texts: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(texts, pattern).true_count > 0


def _could_be_lists(texts: pa.Array) -> bool:
    """Tells whether every value is one whole number or several, and some are several."""
    are_whole = pc.match_substring_regex(texts, _WHOLE_NUMBERS).true_count == len(texts)
    return are_whole and bool((classify(texts) == Cell.TEXT).any())


def _ask_about_lists(name: str, text: str) -> str:
    separator, decimal = (",", "','") if "," in text else (" ", "'.'")
    return (
        f"{short_repr(text)} may be a number or a list. For numbers, set decimal to {decimal}. "
        f"For lists, set features to {name}=list[label] or list[int64], and list_separator to "
        f"{separator!r}."
    )
