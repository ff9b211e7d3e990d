"""Write a recipe, which is a TOML file of the options inferred from a source, to edit and keep."""

import argparse
import dataclasses
from pathlib import Path

from shardsmith.cli import flags
from shardsmith.errors import DataError
from shardsmith.options import make_options

USAGE = "shardsmith init SOURCE [--name NAME] [--output FILE] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_source(parser)
    flags.add_name_flag(parser)
    parser.add_argument(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the recipe to this file. The default is NAME.toml in the current folder.",
    )
    flags.add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Checks the source, and writes its recipe even if it would not build yet."""
    from shardsmith.builders.build import as_recipe
    from shardsmith.builders.builder_files import is_builder_file
    from shardsmith.builders.checking import dry_run
    from shardsmith.builders.naming import free_name, name_of
    from shardsmith.builders.recipes import is_recipe
    from shardsmith.cli.recipe_hints import format_hints
    from shardsmith.sources.listing import list_files

    recipe = as_recipe(flags.source_from(arguments), arguments.name, flags.options_from(arguments))
    if is_builder_file(recipe.source):
        raise DataError(f"A builder needs no recipe. Run `shardsmith build` on {recipe.source}.")
    name = recipe.name or free_name(name_of(recipe.source))
    path = Path(arguments.output or f"{name}.toml")
    if path.exists():
        raise DataError(f"{path} exists already. Remove it, or set --output.")
    if not is_recipe(path):
        raise DataError(f"A recipe's name ends in .toml, and {path} does not.")
    list_files(recipe.source)  # Refuses a source that is not there.

    result = dry_run(recipe.source, make_options(recipe.options), finds_copies=False)
    options = result.inferred_options | recipe.options
    text = dataclasses.replace(recipe, name=name, options=options).as_toml(str(path.parent))
    path.write_text(text + format_hints(result, options), encoding="utf-8")

    print(f"Wrote {path}.")
    if not result.ok:
        print(
            "It needs an edit before it builds: see its comments, or run `shardsmith check` on it."
        )
    return 0
