"""Finds classes that are probably something else: several classes, a gap, or one class twice."""

import re
from collections.abc import Collection

_SEPARATORS = ("|", ";", ",", " ")
_WRITTEN_LIST = re.compile(r"\[(['\"].*['\"]|\d+([, ]+\d+)+)\]")
_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0*")
# What programs write for a missing value. Words such as "none" and "-" are as often true classes.
_MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")


def find_combined_class(classes: Collection[str]) -> tuple[str, str | None] | None:
    """Returns a class that looks like several, and their separator unless it is a written list."""
    ordered = sorted(classes)
    for name in ordered:
        if _WRITTEN_LIST.fullmatch(name):
            return name, None
    for separator in _SEPARATORS:
        if combination := _find_combination(ordered, separator):
            return combination, separator
    return None


def find_missing_word(classes: Collection[str]) -> str | None:
    """Returns a class whose name usually means that there is no value."""
    return next((word for word in _MISSING_WORDS if word in classes), None)


def find_respelled_integer(classes: Collection[str]) -> tuple[str, str] | None:
    """Returns two classes that are one integer, such as 1 and 1.0."""
    matches = filter(None, map(_WHOLE_DECIMAL.fullmatch, classes))
    return min(((match[1], match[0]) for match in matches if match[1] in classes), default=None)


def _find_combination(classes: list[str], separator: str) -> str | None:
    """Returns a class that is made of parts which the other classes use in the same way."""
    parts_of = {name: tuple(part.strip() for part in name.split(separator)) for name in classes}
    whole_classes = set(parts_of.values())
    first_parts = {parts[0] for parts in whole_classes}
    has_few_parts = len(set().union(*whole_classes)) < len(classes)
    for name, parts in parts_of.items():
        if len(parts) == 1:
            continue
        if separator != " ":
            # In a hierarchy such as "Home|Kitchen", a later part never comes first.
            is_combined = not first_parts.isdisjoint(parts[1:])
        else:
            # Plain names share words too, as "sea turtle" and "turtle" do.
            extends_a_class = parts[1:] in whole_classes or parts[:-1] in whole_classes
            are_all_classes = all((part,) in whole_classes for part in parts)
            is_combined = are_all_classes or (has_few_parts and extends_a_class and len(parts) > 2)
        if is_combined:
            return name
    return None
