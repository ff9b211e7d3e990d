"""Recipes: a source, a name and options, in a TOML file that people keep in git."""

import dataclasses
import json
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any, Self

from shardsmith.errors import DataError, Problem, suggestion
from shardsmith.options import FIELDS, make_options
from shardsmith.storage import paths

FORMAT_VERSION = 1
_OWN_KEYS = ("format_version", "name", "source")
_NAMING_FILES = ("metadata", "lookups", "class_names")  # Options.


@dataclasses.dataclass(frozen=True)
class Recipe:
    source: Any
    name: str | None
    options: dict[str, Any]

    @classmethod
    def read(cls, location: paths.Location) -> Self:
        """Paths in it start from its own folder."""
        file = os.fspath(location)
        if not paths.exists(path := paths.as_path(location)):
            raise DataError(f"No file matches {file}.")
        try:
            content = tomllib.loads(paths.read_bytes(path).decode("utf-8-sig"))
            return cls._of(content, os.fspath(path.parent))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise DataError(
                Problem(file, "this is not utf-8. Save it with that encoding.", line=line)
            ) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            reason = (
                f"this is not TOML: {error}. Put text in straight quotes, and write / in paths."
            )
            raise DataError(Problem(file, reason)) from None
        except DataError as error:
            raise DataError(Problem(file, str(error))) from None

    @classmethod
    def _of(cls, content: dict[str, Any], folder: str) -> Self:
        version = content.get("format_version", FORMAT_VERSION)
        if not isinstance(version, int):
            raise DataError(f"format_version must be a number with no quotes, not {version!r}.")
        if version > FORMAT_VERSION:
            raise DataError(
                f"format_version {version!r} needs a later shardsmith. Upgrade to use it."
            )
        for key in content.keys() - {*_OWN_KEYS, *FIELDS}:
            raise DataError(f"there is no key {key!r}. {suggestion(key, [*_OWN_KEYS, *FIELDS])}")
        if "source" not in content or not isinstance(content.get("name", ""), str):
            raise DataError('it needs a source, and may have a name, as in source = "data.csv".')
        options = {
            key: _from_folder(value, folder, only_existing=True) if key in _NAMING_FILES else value
            for key, value in content.items()
            if key in FIELDS
        }
        make_options(options)
        return cls(_from_folder(content["source"], folder), content.get("name"), options)

    def as_toml(self, folder: str) -> str:
        """With each option's help as its comment."""
        source = _from_here(self.source, folder)
        head = {"format_version": FORMAT_VERSION, "name": self.name, "source": source}
        lines = [entry(key, value) for key, value in head.items()]
        for key, value in self.options.items():
            value = _from_here(value, folder, only_existing=True) if key in _NAMING_FILES else value
            lines += ["", comment(FIELDS[key].metadata["help"]), entry(key, value)]
        return "\n".join(lines) + "\n"


def is_recipe(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".toml")


def entry(key: str, value: Any) -> str:
    return f"{toml_key(key)} = {_toml(value)}"


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key)


def comment(text: str) -> str:
    lines = (
        "".join(each if each.isprintable() else " " for each in line) for line in text.splitlines()
    )
    return "\n".join(f"# {line}".rstrip() for line in lines)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(entry(key, part) for key, part in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _each_path(value: Any, change: Any, in_lists: bool) -> Any:
    if isinstance(value, Mapping):
        columns = () if in_lists else ("key", "values")  # Of a lookup.
        return {
            key: part if key in columns else _each_path(part, change, in_lists)
            for key, part in value.items()
        }
    if isinstance(value, list) and in_lists:
        return [_each_path(part, change, in_lists) for part in value]
    is_local = isinstance(value, str) and value and not paths.is_remote(value)
    return change(value) if is_local else value


def _from_folder(value: Any, folder: str, only_existing: bool = False) -> Any:
    def change(text: str) -> str:
        path = os.fspath(paths.as_path(folder) / os.fspath(paths.as_path(text)))
        return path if not only_existing or paths.exists(path) else text

    return _each_path(value, change, in_lists=not only_existing)


def _from_here(value: Any, folder: str, only_existing: bool = False) -> Any:
    def change(text: str) -> str:
        is_path = not only_existing or paths.exists(text)
        return os.path.relpath(paths.as_path(text), folder) if is_path else text

    return _each_path(value, change, in_lists=not only_existing)
