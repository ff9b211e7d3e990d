"""Write what is inferred from a source as a recipe, to edit and keep."""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any

from shardsmith.cli import flags
from shardsmith.errors import DataError, by_kind

USAGE = "shardsmith init SOURCE [--name NAME] [--output FILE] [options]"
_MOST_COLUMNS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_name_flag(parser)
    parser.add_argument("--output", "-o", metavar="FILE", help="the recipe (default: NAME.toml)")
    flags.add_option_flags(parser)


def run(parsed: argparse.Namespace) -> int:
    from shardsmith.builders.build import as_recipe
    from shardsmith.builders.checking import check
    from shardsmith.builders.naming import free_name, name_of
    from shardsmith.builders.recipes import is_recipe
    from shardsmith.options import make_options
    from shardsmith.sources.listing import list_files

    recipe = as_recipe(flags.source_from(parsed), parsed.name, flags.options_from(parsed))
    name = recipe.name or free_name(name_of(recipe.source))
    path = Path(parsed.output or f"{name}.toml")
    if path.exists():
        raise DataError(f"{path} exists already. Remove it, or set --output.")
    if not is_recipe(path):
        raise DataError(f"A recipe's name ends in .toml, and {path} does not.")
    list_files(recipe.source)  # Refuses a source that is not there.
    found = check(recipe.source, make_options(recipe.options), finds_leaks=False)
    recipe = dataclasses.replace(recipe, name=name, options=found.inferred_options | recipe.options)
    path.write_text(
        recipe.as_toml(str(path.parent)) + _hints(found, recipe.options), encoding="utf-8"
    )
    print(f"Wrote {path}.")
    if not found.would_build:
        print(
            "It needs an edit before it builds: see its comments, or run `shardsmith check` on it."
        )
    return 0


def _hints(found: Any, options: dict[str, Any]) -> str:
    """Comments, of which those that are keys take effect when their `#` is removed."""
    from shardsmith.builders.recipes import comment, entry

    blocks = [f"As it stands, the build stops:\n{found.error}"] if found.error else []
    for option in found.stopping:
        kinds = [
            kind.counted(len(each))
            for kind, each in by_kind(found.problems).items()
            if kind.option == option
        ]
        blocks.append(
            f"The build stops on {', '.join(kinds)}. "
            f"To go on without them:\n{entry(option, 'skip')}"
        )
    if found.splits:
        counts = ", ".join(f"{name} {count:,}" for name, count in found.splits.items())
        divide = entry("splits", {"train": 0.9, "test": 0.1})
        blocks.append(
            f"Examples: {counts}." + f" To divide them:\n{divide}" * (len(found.splits) == 1)
        )
    types = {
        name: re.sub(r" \(.*?\)", "", text)
        for name, text in found.columns.items()
        if "{" not in text
    }
    if types and "features" not in options:
        lines = [f"features.{entry(name, text)}" for name, text in types.items()]
        more = [f"... and {len(lines) - _MOST_COLUMNS} more"] * (len(lines) > _MOST_COLUMNS)
        title = "The types that were found. Set one to fix or change it:"
        blocks.append("\n".join([title, *lines[:_MOST_COLUMNS], *more]))
    return "".join(f"\n{comment(block)}\n" for block in blocks)
