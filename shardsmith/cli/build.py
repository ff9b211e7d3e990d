"""Build a dataset that tfds.load opens."""

import argparse
import time

from shardsmith.cli import flags

USAGE = "shardsmith build SOURCE [--name NAME] [--data-dir DIR] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", nargs="+", help="files, a folder or a glob")
    parser.add_argument("--name", help="of the dataset (default: that of the file or folder)")
    flags.add_data_dir_flag(parser)
    flags.add_option_flags(parser)


def run(parsed: argparse.Namespace) -> int:
    import shardsmith.datasets  # noqa: F401
    from shardsmith.builders.build import builder_for, refresh
    from shardsmith.cli import summary

    started = time.perf_counter()
    source = parsed.source[0] if len(parsed.source) == 1 else parsed.source
    builder = builder_for(source, parsed.name, parsed.data_dir, flags.options_from(parsed))
    if refresh(builder):
        print(f"Built {builder.name} in {time.perf_counter() - started:.1f} s: {builder.data_dir}")
    else:
        print(f"{builder.name} is up to date: {builder.data_dir}")
    print(summary.of_dataset(builder, with_data_dir=parsed.data_dir is not None))
    return 0
