"""Makes a flag of every build option."""

import argparse
import json
import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from shardsmith.options import FIELDS, value_type


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    groups: dict[str, Any] = {}
    for name, field in FIELDS.items():
        title = field.metadata["group"]
        group = groups[title] = groups.get(title) or parser.add_argument_group(title)
        settings = {"dest": name, "default": argparse.SUPPRESS, **_parsing(name, field)}
        spellings = [f"--{name.replace('_', '-')}", *(["--beam"] if name == "beam_options" else [])]
        group.add_argument(*spellings, help=field.metadata["help"].replace("%", "%%"), **settings)
        if value_type(field.type) is bool:
            negation = f"--no-{name.replace('_', '-')}"
            group.add_argument(negation, dest=name, action="store_false", default=argparse.SUPPRESS)
        if "_" in name:  # As TFDS spells its flags.
            group.add_argument(f"--{name}", help=argparse.SUPPRESS, **settings)


def add_source(parser: argparse.ArgumentParser) -> None:
    explanation = (
        "files, a folder, an archive, a glob or a .toml recipe; for build, a catalog name too"
    )
    parser.add_argument("source", metavar="SOURCE", nargs="+", help=explanation)


def source_from(parsed: argparse.Namespace) -> Any:
    return parsed.source[0] if len(parsed.source) == 1 else parsed.source


def add_name_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="of the dataset (default: that of the file or folder)")


def add_dataset(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="of a built dataset")
    add_data_dir_flag(parser)


def add_data_dir_flag(parser: argparse.ArgumentParser) -> None:
    explanation = "where TFDS keeps datasets (default: $TFDS_DATA_DIR or ~/tensorflow_datasets)"
    parser.add_argument("--data-dir", metavar="DIR", help=explanation)
    parser.add_argument("--data_dir", help=argparse.SUPPRESS)


def options_from(parsed: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(parsed).items() if name in FIELDS}


def _parsing(name: str, field: Any) -> dict[str, Any]:
    expected = value_type(field.type)
    kind = typing.get_origin(expected) or expected
    if kind is bool:
        return {"type": _truth, "nargs": "?", "const": True, "metavar": "true|false"}
    if kind is Literal:
        return {"choices": expected.__args__, "type": type(expected.__args__[0])}
    settings: dict[str, Any] = {"metavar": field.metadata["metavar"]}
    if kind is Mapping:
        return {**settings, "action": _Merge, "type": _MAPPINGS.get(name, _pairs)}
    if name == "date_format":
        return {**settings, "type": lambda text: _pairs(text) if "=" in text else text}
    if expected == Sequence[str]:
        return {**settings, "type": _names}
    return {**settings, "type": kind if kind in (int, float) else str}


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is not true or false")
    return text.lower() == "true"


class _Merge(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | value)


def _names(text: str) -> list[str]:
    return _json(text) if text.startswith("[") else text.split(",")


def _pairs(text: str) -> dict[str, Any]:
    """`a=1,b=2`, where a comma that no `name=` follows is part of a value; or a JSON object."""
    if text.startswith("{"):
        return _json(text)
    pairs = [pair.partition("=") for pair in re.split(r",(?=[^,=\]]+=)", text)]
    if not all(equals for _, equals, _ in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is neither NAME=VALUE nor a JSON object")
    return {name.strip(): value for name, _, value in pairs}


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not JSON: {error}") from None


def _fractions(text: str) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in _pairs(text).items()}
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like train=0.9,test=0.1") from None


def _class_names(text: str) -> dict[str, Any]:
    def is_list(value: object) -> bool:
        return isinstance(value, str) and "," in value and not Path(value[:255]).is_file()

    return {
        name: _names(value) if is_list(value) else value for name, value in _pairs(text).items()
    }


_MAPPINGS = {"splits": _fractions, "class_names": _class_names}
