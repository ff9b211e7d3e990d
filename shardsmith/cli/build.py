"""Build a dataset that tfds.load can open."""

import argparse
import time

from shardsmith.cli import flags

USAGE = "shardsmith build SOURCE [--name NAME] [--data-dir DIR] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_source(
        parser,
        "It may also be a .py file that defines a builder, or a name that `shardsmith list` shows "
        "in the catalog.",
    )
    flags.add_name_flag(parser)
    flags.add_data_dir_flag(parser)
    flags.add_manual_dir_flag(parser)
    flags.add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Builds the dataset unless it is up to date, and prints its summary."""
    from shardsmith.builders.build import build_unless_current
    from shardsmith.cli import summary

    started = time.perf_counter()
    source = flags.source_from(arguments)
    builder, has_built = build_unless_current(
        source,
        arguments.name,
        arguments.data_dir,
        flags.options_from(arguments),
        arguments.manual_dir,
    )
    if has_built:
        print(f"Built {builder.name} in {time.perf_counter() - started:.1f} s: {builder.data_dir}")
    else:
        print(f"{builder.name} is up to date: {builder.data_dir}")
    print()
    print(summary.describe_build(builder, with_data_dir=arguments.data_dir is not None))
    return 0
