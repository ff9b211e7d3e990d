"""Finds the `strptime` formats that may have written a column's dates."""

import datetime
import re
from collections.abc import Sequence

# The formats of a day, by how they order the day and the month. The likelier ones come first.
_DAY_FORMATS = {
    "evident": (
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
        *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%B-%Y"),
        *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
        *("%d-%b-%y", "%d-%B-%y"),
    ),
    "day first": ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"),
    "month first": ("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%m/%d/%y"),
}
_CLOCK_FORMATS = (" %H:%M:%S", " %H:%M:%S.%f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONE_FORMATS = ("", "%z", " %z", " UTC")
# What may follow a day, which may also be nothing.
_TIME_FORMATS = ("", *(clock + zone for zone in _ZONE_FORMATS for clock in _CLOCK_FORMATS))

_LIKE_A_DATE = re.compile(r"(\d{1,4}[-/. ]\w{1,9}[-/. ]|[A-Za-z]{3,9} \d\d?,? )\d{1,4}\b.{0,30}")
_PLAIN_DAY_OR_VERSION = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\.\d+\.\d\d|\d+\.\d\.\d\d")


def candidate_formats(texts: Sequence[str], given: str | None) -> dict[str, tuple[str, ...]]:
    """Returns each way to read some cells as dates, with the formats to try in turn.

    Args:
        texts: A few cells of one column.
        given: The user's format for all columns. If it fits a cell, it is the only way.
    """
    texts = [text.strip() for text in texts]
    if given is not None and any(_fits(text, given) for text in texts):
        if has_clock(given):
            return {"given": (given,)}
        return {"given": tuple(given + time for time in _TIME_FORMATS)}

    candidates = {}
    for text in texts:
        if not _LIKE_A_DATE.fullmatch(text) or _PLAIN_DAY_OR_VERSION.fullmatch(text):
            continue
        for order, day_formats in _DAY_FORMATS.items():
            if order not in candidates and (formats := _formats_like(text, day_formats)):
                candidates[order] = formats
    return candidates


def has_clock(date_format: str) -> bool:
    """Tells whether a format has a time of day."""
    return "%H" in date_format or "%I" in date_format


def has_zone(date_format: str) -> bool:
    """Tells whether a format has a time zone."""
    return "%z" in date_format or "UTC" in date_format


def _formats_like(text: str, day_formats: Sequence[str]) -> tuple[str, ...]:
    """Returns the first format that fits a text, and then that day's format with other times."""
    for day in day_formats:
        for time in _TIME_FORMATS:
            if _fits(text, day + time):
                return (day + time, *(day + other for other in _TIME_FORMATS if other != time))
    return ()


def _fits(text: str, date_format: str) -> bool:
    try:
        datetime.datetime.strptime(text, date_format)
    except ValueError:
        return False
    return True
