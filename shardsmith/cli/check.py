"""List every problem in a source, and what it would build. Nothing is written."""

import argparse
import json
from typing import TYPE_CHECKING

from shardsmith.cli import flags, terminal
from shardsmith.errors import DataError, by_kind, counted, describe_problems

if TYPE_CHECKING:
    from shardsmith.builders.checking import CheckResult

USAGE = "shardsmith check SOURCE [--json] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_source(parser, "It may also be a .py file that defines a builder.")
    parser.add_argument(
        "--name",
        help="If SOURCE defines several builders, check this one. With --append, check "
        "what would be added to the dataset of this name.",
    )
    flags.add_data_dir_flag(parser)
    flags.add_manual_dir_flag(parser)
    parser.add_argument("--json", action="store_true", help="Print the findings as JSON.")
    flags.add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Prints the findings. Returns 0 if the source would build, and 1 if not."""
    from shardsmith.builders.builder_files import is_builder_file
    from shardsmith.builders.checking import check, check_builder_file

    source, options = flags.source_from(arguments), flags.options_from(arguments)
    if is_builder_file(source):
        result = check_builder_file(
            source, options, arguments.name, arguments.manual_dir, arguments.data_dir
        )
    elif arguments.manual_dir:
        raise DataError("--manual-dir is for checking a builder. Leave it out.")
    else:
        result = check(source, name=arguments.name, data_dir=arguments.data_dir, **options)
    print(_format_json(result) if arguments.json else _format_text(result))
    return 0 if result.ok else 1


def _format_json(result: "CheckResult") -> str:
    content = {
        "ok": result.ok,
        "counts": {kind: len(problems) for kind, problems in by_kind(result.problems).items()},
        "error": result.error,
        "splits": result.splits,
        "features": result.features,
        "notes": result.notes,
        "warnings": result.warnings,
        "problem_count": result.problem_count,
        "problems": [vars(problem) for problem in result.problems],
    }
    return json.dumps(content, indent=1)


def _format_text(result: "CheckResult") -> str:
    if result.error:
        return result.error
    splits = {name: counted(count, "example") for name, count in result.splits.items()}
    sections = {
        "Splits": terminal.align(splits),
        "Features": terminal.align(result.features),
        "Notes": result.notes,
        "Warnings": result.warnings,
        counted(result.problem_count, "problem"): describe_problems(result.problems).splitlines(),
    }
    if result.ok:
        verdict = "It would build."
    else:
        verdict = f"Mend these, or set {' and '.join(result.stopping)} to skip."
    return f"{terminal.format_sections(sections)}\n\n{verdict}"
