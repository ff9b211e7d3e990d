"""Reads and writes recipes: TOML files with a source, a name and options, to keep in git."""

import dataclasses
import os
import textwrap
import tomllib
from collections.abc import Callable, Mapping
from typing import Any, Self

import tomlkit
from tomlkit.exceptions import ConvertError

from shardsmith.errors import DataError, Problem, short_repr, suggestion
from shardsmith.options import FIELDS, make_options
from shardsmith.storage import paths

FORMAT_VERSION = 1
_KEYS = ("format_version", "name", "source", *FIELDS)
_OPTIONS_WITH_PATHS = ("metadata", "lookups", "class_names")
_LOOKUP_COLUMN_KEYS = ("key", "values")  # In a lookup's settings, these name columns, not files.
_HELP_WIDTH = 98


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Holds everything that a build needs.

    Paths in a recipe's file start from the file's folder. Here, they start from the working folder.

    Attributes:
        source: The source, as `shardsmith.build` takes it.
        name: The dataset's name, if one was given.
        options: The options that are set, by their names.
    """

    source: Any
    name: str | None
    options: dict[str, Any]

    @classmethod
    def read(cls, location: paths.Location) -> Self:
        """Reads a recipe's file.

        Raises:
            DataError: If the file is missing, is not TOML, or has a key or value that is wrong.
        """
        file = os.fspath(location)
        path = paths.as_path(location)
        if not paths.exists(path):
            raise DataError(f"No file matches {file}.")
        try:
            content = tomllib.loads(paths.read_bytes(path).decode("utf-8-sig"))
            return cls._from_content(content, os.fspath(path.parent))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            reason = "this is not utf-8. Save it with that encoding."
            raise DataError(Problem(file, reason, line=line)) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            reason = (
                f"this is not TOML: {error}. Put text in straight quotes, and write / in paths."
            )
            raise DataError(Problem(file, reason)) from None
        except DataError as error:
            raise DataError(Problem(file, str(error))) from None

    @classmethod
    def _from_content(cls, content: dict[str, Any], folder: str) -> Self:
        _check_version(content.get("format_version", FORMAT_VERSION))
        _check_keys(content)

        def resolve(text: str) -> str:
            return os.fspath(paths.as_path(folder) / os.fspath(paths.as_path(text)))

        def resolve_if_exists(text: str) -> str:
            path = resolve(text)
            return path if paths.exists(path) else text

        options = {key: value for key, value in content.items() if key in FIELDS}
        options = _map_option_paths(options, resolve_if_exists)
        if _may_be_local_path(options.get("scratch_dir")):  # It need not exist yet.
            options["scratch_dir"] = resolve(options["scratch_dir"])
        make_options(options)  # Checks them here, so that an error names the recipe.
        return cls(_map_source_paths(content["source"], resolve), content.get("name"), options)

    def as_toml(self, folder: str) -> str:
        """Returns the text of a recipe to be saved in `folder`, with each option's help."""

        def make_relative(text: str) -> str:
            return os.path.relpath(paths.as_path(text), folder)

        def make_relative_if_exists(text: str) -> str:
            return make_relative(text) if paths.exists(text) else text

        lines = [
            entry("format_version", FORMAT_VERSION),
            entry("name", self.name),
            entry("source", _map_source_paths(self.source, make_relative)),
        ]
        for key, value in _map_option_paths(self.options, make_relative_if_exists).items():
            help_text = textwrap.fill(FIELDS[key].metadata["help"], _HELP_WIDTH)
            lines += ["", comment(help_text), entry(key, value)]
        return "\n".join(lines) + "\n"


def is_recipe(source: object) -> bool:
    """Tells whether a source is the path of a recipe."""
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".toml")


def entry(key: str, value: Any) -> str:
    """Returns the line of TOML that sets a key."""
    try:
        return tomlkit.dumps({key: _inline(value)}).removesuffix("\n")
    except ConvertError:  # A flag may be given JSON, whose null has no spelling in TOML.
        raise DataError(f"A recipe cannot hold {key} = {short_repr(value)}.") from None


def comment(text: str) -> str:
    """Returns text as lines of TOML comments, which may hold no control characters."""
    lines = []
    for line in text.splitlines():
        printable = "".join(character if character.isprintable() else " " for character in line)
        lines.append(f"# {printable}".rstrip())
    return "\n".join(lines)


def _inline(value: Any) -> Any:
    """Returns a value that tomlkit writes on one line.

    A table with a [header] would swallow every key that the user adds or uncomments below it.
    """
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list | tuple):
        array = tomlkit.array()
        array.extend(_inline(item) for item in value)
        return array
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)  # A regular expression then reads as typed.
    return value


def _check_version(version: Any) -> None:
    if not isinstance(version, int):
        raise DataError(f"format_version must be a number with no quotes, not {version!r}.")
    if version > FORMAT_VERSION:
        raise DataError(f"format_version {version!r} needs a later shardsmith. Upgrade to use it.")


def _check_keys(content: dict[str, Any]) -> None:
    for key in content:
        if key == "transform":
            raise DataError("it cannot hold code. Pass transform to shardsmith.build beside it.")
        if key not in _KEYS:
            raise DataError(f"there is no key {key!r}. {suggestion(key, _KEYS)}")
    if "source" not in content or not isinstance(content.get("name", ""), str):
        raise DataError('it needs a source, and may have a name, as in source = "data.csv".')


def _map_source_paths(source: Any, convert: Callable[[str], str]) -> Any:
    """Converts the local paths in a source, which may be a list or map splits to sources."""
    if isinstance(source, Mapping):
        return {split: _map_source_paths(part, convert) for split, part in source.items()}
    if isinstance(source, list):
        return [_map_source_paths(part, convert) for part in source]
    return convert(source) if _may_be_local_path(source) else source


def _map_option_paths(options: dict[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Converts the text in options that may be a local path. Lists hold names, and are kept."""

    def visit(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {
                key: item if key in _LOOKUP_COLUMN_KEYS else visit(item)
                for key, item in value.items()
            }
        return convert(value) if _may_be_local_path(value) else value

    return {
        name: visit(value) if name in _OPTIONS_WITH_PATHS else value
        for name, value in options.items()
    }


def _may_be_local_path(value: object) -> bool:
    return isinstance(value, str) and value != "" and not paths.is_remote(value)
