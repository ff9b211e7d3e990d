"""Build a dataset that tfds.load can open."""

import argparse
import time

from shardsmith.cli import flags

USAGE = "shardsmith build SOURCE [--name NAME] [--data-dir DIR] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_source(parser, "It may also be a name that `shardsmith list` shows in the catalog.")
    flags.add_name_flag(parser)
    flags.add_data_dir_flag(parser)
    parser.add_argument(
        "--manual-dir",
        "--manual_dir",
        metavar="DIR",
        help="If SOURCE is a name from the catalog, look in this folder for the files that you "
        "supply or have downloaded yourself.",
    )
    flags.add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    """Builds the dataset unless it is up to date, and prints its summary."""
    from shardsmith.builders.build import builder_for, refresh
    from shardsmith.cli import summary

    started = time.perf_counter()
    source = flags.source_from(arguments)
    builder = builder_for(source, arguments.name, arguments.data_dir, flags.options_from(arguments))
    if refresh(builder, arguments.manual_dir):
        print(f"Built {builder.name} in {time.perf_counter() - started:.1f} s: {builder.data_dir}")
    else:
        print(f"{builder.name} is up to date: {builder.data_dir}")
    print()
    print(summary.describe_build(builder, with_data_dir=arguments.data_dir is not None))
    return 0
