"""Parses the command line and runs a command.

Each command imports NumPy, TFDS and the build engine only when it runs, so that `--help` is quick.
"""

import argparse
import contextlib
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib import metadata

from shardsmith.cli import build, check, diff, flags, init, listing, show, verify
from shardsmith.core.findings import STORED_WARNINGS_LOGGER
from shardsmith.errors import DataError

_COMMANDS = {
    "build": build,
    "check": check,
    "diff": diff,
    "init": init,
    "list": listing,
    "show": show,
    "verify": verify,
}

# A shell reports 128 plus the number of the signal that ended a program.
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the `shardsmith` command.

    Args:
        arguments: The words after the program's name. By default, those of this process.

    Returns:
        The exit code, which is 1 if the input needs mending. For `diff` that is 2.
    """
    parsed = _make_parser().parse_args(arguments)
    try:
        with _printing_log_messages():
            return parsed.run(parsed)
    except BrokenPipeError:  # A reader such as `head` has seen enough.
        os._exit(_EXIT_BROKEN_PIPE)
    except (DataError, OSError) as error:
        if isinstance(error, OSError) and _is_from_a_builders_code(error):
            raise
        print(f"error: {error}", file=sys.stderr)
        return parsed.error_code
    except KeyboardInterrupt:
        print("Stopped. The same command resumes a build.", file=sys.stderr, flush=True)
        os._exit(_EXIT_INTERRUPTED)  # An ordinary exit would wait for the tasks that are running.


def _is_from_a_builders_code(error: Exception) -> bool:
    """Tells whether an error came through a user's generator, whose traceback shows the cause."""
    return any(
        frame.f_code.co_name in ("_split_generators", "_generate_examples")
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="shardsmith",
        description="Turn the files you have into TensorFlow Datasets.",
        epilog="Run `shardsmith COMMAND --help` to see the options of a command.",
        add_help=False,
    )
    parser.set_defaults(error_code=1)
    flags.add_help_flag(parser)
    parser.add_argument(
        "--version",
        action="version",
        version=metadata.version("shardsmith"),
        help="Show the version of shardsmith and exit.",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            usage=module.USAGE,
            add_help=False,
        )
        flags.add_help_flag(command)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


@contextlib.contextmanager
def _printing_log_messages() -> Iterator[None]:
    """Prints what shardsmith logs as bare lines on stderr, and keeps it from other handlers."""
    logger = logging.getLogger("shardsmith")
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.name != STORED_WARNINGS_LOGGER)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
