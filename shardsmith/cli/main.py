"""Parses the command line. Commands import what is slow to import only when they run."""

import argparse
import sys
from collections.abc import Sequence

from shardsmith.cli import build
from shardsmith.errors import DataError

_COMMANDS = {"build": build}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="shardsmith", description="Turn the files you have into TensorFlow Datasets."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, usage=module.USAGE
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    parsed = parser.parse_args(arguments)
    try:
        return parsed.run(parsed)
    except (DataError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
