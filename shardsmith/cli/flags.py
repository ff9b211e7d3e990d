"""Declares the arguments that commands share, and a flag for every build option."""

import argparse
import dataclasses
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from shardsmith.cli import flag_values
from shardsmith.option_values import value_type
from shardsmith.options import FIELDS

_ALIASES = {"beam_options": ["--beam"]}

# The options whose text is not parsed as their type alone would suggest.
_SPECIAL_PARSERS: dict[str, Callable[[str], Any]] = {
    "class_names": flag_values.parse_class_names,
    "date_format": flag_values.parse_date_format,
    "label_columns": flag_values.parse_lists_by_name,
    "na_values": flag_values.parse_na_values,
    "splits": flag_values.parse_fractions,
    "variables": flag_values.parse_list,
}


def add_help_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--help`, with a whole sentence in place of argparse's own words."""
    parser.add_argument("-h", "--help", action="help", help="Show this help and exit.")


def add_source(parser: argparse.ArgumentParser, more_help: str = "") -> None:
    """Adds the SOURCE argument. `more_help` is a sentence about what else this command takes."""
    parser.add_argument(
        "source",
        metavar="SOURCE",
        nargs="+",
        help=f"Read these files, or this folder, archive, glob or .toml recipe. {more_help}",
    )


def source_from(arguments: argparse.Namespace) -> str | list[str]:
    """Returns the source as `shardsmith.build` takes it: one path, or a list of several."""
    return arguments.source[0] if len(arguments.source) == 1 else arguments.source


def add_name_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--name`, for a dataset that is yet to be built."""
    parser.add_argument(
        "--name",
        help="Give the dataset this name, which tfds.load takes. By default, it is named after "
        "the file or folder.",
    )


def add_dataset(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that say where a built dataset is."""
    parser.add_argument(
        "name",
        metavar="NAME",
        help="Open the dataset of this name. `shardsmith list` shows those that are built.",
    )
    add_data_dir_flag(parser)


def add_data_dir_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--data-dir`, and TFDS's spelling of it."""
    parser.add_argument(
        "--data-dir",
        metavar="DIR",
        help="Datasets are kept in this folder. The default is $TFDS_DATA_DIR if that is set, and "
        "~/tensorflow_datasets otherwise.",
    )
    parser.add_argument("--data_dir", help=argparse.SUPPRESS)


def add_manual_dir_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--manual-dir`, and TFDS's spelling of it."""
    parser.add_argument(
        "--manual-dir",
        "--manual_dir",
        metavar="DIR",
        help="If SOURCE is a builder or a name from the catalog, look in this folder for the files "
        "that you supply or have downloaded yourself.",
    )


def add_option_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the flags of every build option, under the heading of its group."""
    groups = {}
    for field in FIELDS.values():
        title = field.metadata["group"]
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        _add_option(groups[title], field)


def options_from(arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the build options that were given as flags."""
    return {name: value for name, value in vars(arguments).items() if name in FIELDS}


def _add_option(group: argparse._ArgumentGroup, field: dataclasses.Field) -> None:
    dashed_name = field.name.replace("_", "-")
    # A flag that is not given sets nothing, so that it cannot override a recipe.
    destination: dict[str, Any] = {"dest": field.name, "default": argparse.SUPPRESS}
    parsing = _parsing_settings(field)

    spellings = [f"--{dashed_name}", *_ALIASES.get(field.name, [])]
    help_text = field.metadata["help"].replace("%", "%%")  # argparse formats it with %.
    group.add_argument(*spellings, help=help_text, **destination, **parsing)
    if value_type(field.type) is bool:
        group.add_argument(
            f"--no-{dashed_name}",
            action="store_false",
            help=f"This is the same as --{dashed_name} false.",
            **destination,
        )
    if dashed_name != field.name:  # TFDS spells its flags with underscores.
        group.add_argument(f"--{field.name}", help=argparse.SUPPRESS, **destination, **parsing)


def _parsing_settings(field: dataclasses.Field) -> dict[str, Any]:
    """Returns the keywords of `add_argument` that turn a flag's text into the option's value."""
    expected = value_type(field.type)
    kind = typing.get_origin(expected) or expected
    if kind is bool:
        return {
            "type": flag_values.parse_bool,
            "nargs": "?",
            "const": True,
            "metavar": "true|false",
        }
    if kind is Literal:
        choices = typing.get_args(expected)
        metavar = "|".join(map(str, choices))
        return {"type": type(choices[0]), "choices": choices, "metavar": metavar}

    settings: dict[str, Any] = {"type": str, "metavar": field.metadata["metavar"]}
    if kind is Mapping:
        settings.update(type=flag_values.parse_mapping, action=_MergeMappings)
    elif expected == Sequence[str]:
        settings["type"] = flag_values.parse_list
    elif kind in (int, float):
        settings["type"] = kind
    if field.name in _SPECIAL_PARSERS:
        settings["type"] = _SPECIAL_PARSERS[field.name]
    return settings


class _MergeMappings(argparse.Action):
    """Lets a flag be repeated, as in `--features a=text --features b=label`."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        earlier = vars(namespace).get(self.dest, {})
        setattr(namespace, self.dest, earlier | values)
