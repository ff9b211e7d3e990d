"""Parses the command line. Commands import what is slow to import only when they run."""

import argparse
import contextlib
import importlib
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata

from shardsmith.cli import build, check, init, listing, show, verify
from shardsmith.errors import DataError

_COMMANDS = {
    "build": build,
    "check": check,
    "init": init,
    "list": listing,
    "show": show,
    "verify": verify,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="shardsmith", description="Turn the files you have into TensorFlow Datasets."
    )
    parser.add_argument("--version", action="version", version=metadata.version("shardsmith"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, usage=module.USAGE
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    parsed = parser.parse_args(arguments)
    try:
        importlib.import_module("shardsmith.datasets")
        with _printing_notices():
            return parsed.run(parsed)
    except BrokenPipeError:  # A reader such as `head` has seen enough.
        os._exit(141)
    except (DataError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command resumes a build.", file=sys.stderr, flush=True)
        os._exit(130)  # An ordinary exit would wait for the tasks that are running.


@contextlib.contextmanager
def _printing_notices() -> Iterator[None]:
    log, handler = logging.getLogger("shardsmith"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True
