"""Parses the text of flags into the values of options."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

# A comma parts two pairs only if `name=` follows it. So `a=float32[3,4],b=text` has two.
_PAIR_SEPARATOR = re.compile(r",(?=[^,=\]]+=)")
_LONGEST_FILE_NAME = 255  # Asking whether a longer name is a file raises an error.


def parse_bool(text: str) -> bool:
    """Parses `true` or `false`, in any case."""
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is not true or false")
    return text.lower() == "true"


def parse_list(text: str) -> list[str]:
    """Parses `a,b`, or a JSON list."""
    return _parse_json(text) if text.startswith("[") else text.split(",")


def parse_mapping(text: str) -> dict[str, Any]:
    """Parses `a=1,b=2`, or a JSON object."""
    if text.startswith("{"):
        return _parse_json(text)
    mapping = {}
    for pair in _PAIR_SEPARATOR.split(text):
        if "=" not in pair:
            raise argparse.ArgumentTypeError(f"{text!r} is neither NAME=VALUE nor a JSON object")
        name, value = pair.split("=", maxsplit=1)
        mapping[name.strip()] = value
    return mapping


def parse_fractions(text: str) -> dict[str, float]:
    """Parses a mapping whose values are numbers."""
    try:
        return {name: float(value) for name, value in parse_mapping(text).items()}
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like train=0.9,test=0.1") from None


def parse_date_format(text: str) -> str | dict[str, Any]:
    """Parses one format for all columns, or a mapping from columns to formats."""
    return parse_mapping(text) if "=" in text else text


def parse_lists_by_name(text: str) -> dict[str, Any]:
    """Parses `a=x,y,b=z`, or a JSON object."""
    return {
        name: parse_list(value) if isinstance(value, str) else value
        for name, value in parse_mapping(text).items()
    }


def parse_na_values(text: str) -> list[str] | dict[str, Any]:
    """Parses one list for all columns, or a mapping from columns to lists."""
    is_mapping = text.startswith("{") or ("=" in text and not text.startswith("["))
    return parse_lists_by_name(text) if is_mapping else parse_list(text)


def parse_class_names(text: str) -> dict[str, Any]:
    """Parses a mapping from each column to a list of classes, or to the file that lists them."""
    return {
        column: parse_list(value) if _is_list_of_names(value) else value
        for column, value in parse_mapping(text).items()
    }


def _is_list_of_names(value: object) -> bool:
    if not isinstance(value, str) or "," not in value:
        return False
    return not Path(value[:_LONGEST_FILE_NAME]).is_file()


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not JSON: {error}") from None
