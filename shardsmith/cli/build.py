"""Build a dataset that tfds.load opens."""

import argparse
import time

from shardsmith.cli import flags, summary

USAGE = "shardsmith build SOURCE [--name NAME] [--data-dir DIR] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    flags.add_name_flag(parser)
    flags.add_data_dir_flag(parser)
    explanation = "where the files are, if SOURCE is a catalog name that needs a manual download"
    parser.add_argument("--manual-dir", "--manual_dir", metavar="DIR", help=explanation)
    flags.add_option_flags(parser)


def run(parsed: argparse.Namespace) -> int:
    from shardsmith.builders.build import builder_for, refresh

    started = time.perf_counter()
    source = flags.source_from(parsed)
    builder = builder_for(source, parsed.name, parsed.data_dir, flags.options_from(parsed))
    if refresh(builder, parsed.manual_dir):
        print(f"Built {builder.name} in {time.perf_counter() - started:.1f} s: {builder.data_dir}")
    else:
        print(f"{builder.name} is up to date: {builder.data_dir}")
    print(summary.of_dataset(builder, with_data_dir=parsed.data_dir is not None))
    return 0
