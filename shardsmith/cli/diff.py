"""Show how two built datasets, or two versions of one, differ."""

import argparse
import contextlib
import json
from collections.abc import Iterable
from typing import Any

from shardsmith.cli import flags
from shardsmith.errors import DataError

USAGE = "shardsmith diff OLD NEW [--id FEATURE] [-n N] [--json] [--data-dir DIR]"

FORMAT_VERSION = 1  # Of the JSON.
_EXAMPLES_PRINTED = 5
_EXIT_TROUBLE = 2  # As with diff(1), since 1 means that the datasets differ.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    parser.add_argument(
        "old",
        metavar="OLD",
        help="Start from this dataset: a name, a name with a version such as reviews:1.0.0, or "
        "a dataset's folder.",
    )
    parser.add_argument("new", metavar="NEW", help="Compare it with this dataset.")
    flags.add_data_dir_flag(parser)
    parser.add_argument(
        "--id",
        action="append",
        default=[],
        metavar="FEATURE",
        help="Match examples by this feature. Repeat the flag for an id of several features. By "
        "default, it is id or file_name, and examples with neither are matched by their content.",
    )
    parser.add_argument(
        "-n",
        "--examples",
        type=int,
        metavar="N",
        help="List this many examples for each kind of change. The default is "
        f"{_EXAMPLES_PRINTED}, or all with --json.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON, with no list cut short.")
    parser.set_defaults(error_code=_EXIT_TROUBLE)


def run(arguments: argparse.Namespace) -> int:
    """Prints the differences. The exit code is 0 if there are none, and 1 if there are some."""
    from shardsmith.cli.diff_text import format_differences
    from shardsmith.comparing import descriptions, examples
    from shardsmith.comparing.matching import Matcher
    from shardsmith.comparing.stored_dataset import open_dataset
    from shardsmith.shards.runners.threads import ThreadRunner

    most = _most_examples(arguments)
    with (
        contextlib.closing(open_dataset(arguments.old, arguments.data_dir)) as old,
        contextlib.closing(open_dataset(arguments.new, arguments.data_dir)) as new,
    ):
        found = descriptions.compare_descriptions(old, new)
        matcher = Matcher(old, new, arguments.id)
        summary, listed = examples.compare_examples(matcher, ThreadRunner(), most)
        differ = descriptions.has_differences(found) or bool(
            summary and any(summary["changes"].values())
        )
        report = {
            "format_version": FORMAT_VERSION,
            "old": str(old.folder),
            "new": str(new.folder),
            "differ": differ,
            **found,
            "summary": summary,
        }
        if arguments.json:
            _print_json(report, listed)
        else:
            print(format_differences(report, list(listed), most or 0))
    return int(differ)


def _most_examples(arguments: argparse.Namespace) -> int | None:
    if arguments.examples is None:
        return None if arguments.json else _EXAMPLES_PRINTED
    if arguments.examples < 0:
        raise DataError(f"-n must be 0 or more, and is {arguments.examples}.")
    return arguments.examples


def _print_json(report: dict[str, Any], examples: Iterable[dict[str, Any]]) -> None:
    """Prints the report, with the examples one to a line as they come. They may be millions."""
    print(json.dumps(report, indent=2).removesuffix("\n}"), end=',\n  "examples": [')
    for number, example in enumerate(examples):
        print(f"{',' if number else ''}\n    {json.dumps(example)}", end="")
    print("\n  ]\n}")
