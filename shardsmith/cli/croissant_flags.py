"""Declares the flags of `show` that give what Croissant requires and a dataset may not know."""

import argparse
import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from shardsmith.core.findings import log_warning
from shardsmith.errors import DataError

if TYPE_CHECKING:
    from shardsmith.inspecting.croissant import Publication

_DESTINATIONS = ("license", "url", "creator", "creator_organization", "date_published")
_FLAG_OF_REQUIRED_FIELD = {
    "license": "--license",
    "url": "--url",
    "creator": "--creator (or --creator-organization)",
    "datePublished": "--date-published",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags, under a heading of their own."""
    group = parser.add_argument_group("With --croissant")
    group.add_argument(
        "--license",
        help="Name this licence, if possible by its URL. The default is the dataset's own.",
    )
    group.add_argument(
        "--url",
        type=_parse_url,
        help="Name this web page as the dataset's. The default is its own home page.",
    )
    group.add_argument(
        "--creator",
        action="append",
        metavar="NAME",
        help="Name this person as a creator of the dataset. Repeat the flag for several.",
    )
    group.add_argument(
        "--creator-organization",
        action="append",
        metavar="NAME",
        help="Name this organization as a creator of the dataset. Repeat the flag for several.",
    )
    group.add_argument(
        "--date-published",
        type=_parse_date,
        metavar="DATE",
        help="Say that the dataset was published on this day, such as 2024-03-22.",
    )


def check(arguments: argparse.Namespace) -> None:
    """Refuses these flags without --croissant, since they would have no effect."""
    for name in _DESTINATIONS:
        if getattr(arguments, name) and not arguments.croissant:
            flag = "--" + name.replace("_", "-")
            raise DataError(f"{flag} is only for --croissant. Add --croissant FILE.")


def warn_of_missing_fields(description: dict[str, Any], file: Path) -> None:
    """Warns if a description lacks a field that Croissant 1.0 requires."""
    missing = [field for field in _FLAG_OF_REQUIRED_FIELD if field not in description]
    if missing:
        flags = ", ".join(_FLAG_OF_REQUIRED_FIELD[field] for field in missing)
        log_warning(f"{file} lacks {', '.join(missing)}, which Croissant requires. Give {flags}.")


def publication_from(arguments: argparse.Namespace) -> "Publication":
    """Returns what the flags say. An empty name, as from an unset variable, says nothing."""
    from shardsmith.inspecting.croissant import Publication

    return Publication(
        license=arguments.license,
        url=arguments.url,
        people=[name for name in arguments.creator or [] if name],
        organizations=[name for name in arguments.creator_organization or [] if name],
        date=arguments.date_published,
    )


def _parse_url(text: str) -> str:
    parts = urlsplit(text)
    if not parts.scheme or not parts.netloc:
        raise argparse.ArgumentTypeError(f"{text!r} is no URL. Start it with https://.")
    return text


def _parse_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is no date. Write it as 2024-03-22.") from None
