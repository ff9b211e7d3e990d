"""Turns the values of an `order_by` column into ones that sort as people expect."""

import enum
import re

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Origin
from shardsmith.core.findings import Findings
from shardsmith.errors import short_repr
from shardsmith.schema import types
from shardsmith.schema.labels.ids import to_class_ids
from shardsmith.schema.types import Feature
from shardsmith.sources.tables.date_formats import candidate_formats

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.]*(?P<zone>Z|[+-]\d\d(:?\d\d)?)?)?")
_NUMBER_WIDTH = 24

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
_WEEKDAY = "(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_DATE_PATTERNS = (
    rf"(^|[^a-z])({_MONTH}|{_WEEKDAY})([^a-z]|$)",
    r"^(\d\d?[-/. ]+){1,2}\d{4}\b|^\d\d?/\d\d?/\d\d\b",  # The year comes last.
    r"^[qhw]\d\d?[-/ ']+\d\d",  # So it does after a quarter, a half or a week.
    r"\d:\d\d ?([ap]m\b|[+-]\d\d:?\d\d$)",
    r"^\d{4}-\d\d-\d\d([t ]\d\d:[\d:.]+z?)?$",  # These sort well, but not with other text.
)
_NUMBER_PATTERN = r"^[^\pL\d]*[-\x{2212}]\pS?\.?\d|^[^\pL\d]*\d+(,\d+)*[.,]\d+(e[-+]?\d+)?\D*$"
# What texts may stand for that letters and runs of digits would put in another order, and the mend.
_MISLEADING_TEXTS = {
    "|".join(_DATE_PATTERNS): ("date", "Write every value as in 2024-01-31"),
    _NUMBER_PATTERN: ("number", "Remove any units and make the column float64 in features"),
}


class Order(enum.Enum):
    """The ways in which a column's values are compared."""

    VALUE = enum.auto()
    CLASS_ID = enum.auto()
    LOCAL_TIME = enum.auto()
    ZONED_TIME = enum.auto()
    TEXT = enum.auto()


def choose_order(name: str, feature: Feature, values: pa.Array, origin: Origin) -> Order:
    """Returns how to compare a column. Dates are stored as text, so its first value tells."""
    if types.is_label(feature):
        return Order.CLASS_ID
    if not arrays.is_text(values.type):
        return Order.VALUE
    first = (values[0].as_py() or "").strip()
    if match := _ISO_TIME.fullmatch(first):
        return Order.ZONED_TIME if match["zone"] else Order.LOCAL_TIME
    if candidate_formats([first], None) and not first[:4].isdigit():
        reason = (
            f"{short_repr(first)} looks like a date, but was read as text, which would sort in "
            "another order. Write dates as in 2024-01-31, or in a CSV file set date_format and "
            "leave the column out of features."
        )
        raise origin.error(0, reason, name)
    return Order.TEXT


def explain_text_order(name: str, values: pa.Array, findings: Findings) -> None:
    """Says how text is sorted. That is a warning if some of it seems to be dates or numbers."""
    rule = f"{name!r} is text, so it is sorted letter by letter, with runs of digits as numbers."
    texts = pc.utf8_trim_whitespace(values.unique())
    for pattern, (kind, mend) in _MISLEADING_TEXTS.items():
        if len(found := texts.filter(pc.match_substring_regex(texts, pattern, ignore_case=True))):
            findings.warn(
                f"{rule} That may be the wrong order, since {short_repr(found[0].as_py())} looks "
                f"like a {kind}. {mend}, or list the values in their order in class_names."
            )
            return
    findings.note(f"{rule} For another order, list its values in class_names.")


def sortable(
    name: str, feature: Feature, values: pa.Array, origin: Origin, order: Order
) -> list[pa.Array]:
    """Returns the arrays to sort by, of which the first matters most."""
    if order is Order.VALUE:
        return [comparable(values)]
    if order is Order.CLASS_ID:
        return [to_class_ids(values, feature)]
    if order is Order.TEXT:
        distinct = values.dictionary_encode()
        return [_with_padded_numbers(distinct.dictionary).take(distinct.indices)]
    time_type = pa.timestamp("us", "UTC" if order is Order.ZONED_TIME else None)
    try:
        return [values.cast(time_type), pa.repeat(pa.scalar(0, pa.int16()), len(values))]
    except pa.ArrowInvalid:
        return _parse_fine_times(name, values, origin, time_type)


def comparable(values: pa.Array) -> pa.Array:
    """Returns values in a type that Arrow can sort."""
    return values.cast(pa.float32()) if values.type == pa.float16() else values


def _with_padded_numbers(texts: pa.Array) -> pa.Array:
    """Gives every run of digits one width, so that day2 comes before day10."""
    padded = pc.replace_substring_regex(texts, r"(\d+)", "0" * _NUMBER_WIDTH + r"\1")
    return pc.replace_substring_regex(padded, rf"0*(\d{{{_NUMBER_WIDTH},}})", r"\1")


def _parse_fine_times(
    name: str, values: pa.Array, origin: Origin, time_type: pa.DataType
) -> list[pa.Array]:
    """Returns microseconds and further nanoseconds. In one number, they span only 584 years."""
    texts = pc.ascii_trim_whitespace(values)
    coarse = pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1")
    if not _can_cast(coarse, time_type):
        good, bad = 0, len(coarse)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if _can_cast(coarse[:middle], time_type) else (good, middle)
        like = "2024-01-31T12:00:00" + ("Z" if time_type.tz else "")
        reason = (
            f"{short_repr(values[good].as_py())} cannot be put in order with the column's first "
            f"date. Write it as in {like}, or remove the row."
        )
        raise origin.error(good, reason, name)
    digits = pc.extract_regex(texts, r"\.\d{6}(?P<digits>\d{1,3})").flatten()[0].fill_null("")
    return [coarse.cast(time_type), pc.ascii_rpad(digits, 3, "0").cast(pa.int16())]


def _can_cast(texts: pa.Array, time_type: pa.DataType) -> bool:
    try:
        texts.cast(time_type)
    except pa.ArrowInvalid:
        return False
    return True
