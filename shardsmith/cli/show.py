"""Show the features, the splits and a few examples of a built dataset."""

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.cli import croissant_flags, flags, terminal

if TYPE_CHECKING:
    import tensorflow_datasets as tfds

USAGE = "shardsmith show NAME [--split SPLIT] [-n N] [--json | --html FILE | --croissant FILE]"
_EXAMPLES_PRINTED = 3
_EXAMPLES_IN_REPORT = 12
_VALUE_WIDTH = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the command's arguments."""
    flags.add_dataset(parser)
    parser.add_argument(
        "--split",
        default="all",
        help="Take the examples from this split, such as test or train[:100]. By default, they "
        "come from all splits.",
    )
    parser.add_argument(
        "-n",
        "--examples",
        type=int,
        metavar="N",
        help=f"Show this many examples. The default is {_EXAMPLES_PRINTED}, or "
        f"{_EXAMPLES_IN_REPORT} with --html.",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument(
        "--json", action="store_true", help="Print JSON, in which long values are not cut short."
    )
    output.add_argument(
        "--html",
        metavar="FILE",
        type=Path,
        help="Write a report with statistics and examples to this file, as one web page.",
    )
    output.add_argument(
        "--croissant",
        metavar="FILE",
        type=Path,
        help="Describe the dataset in this file in Croissant, a JSON format that dataset "
        "catalogs read.",
    )
    croissant_flags.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    """Prints the dataset, or writes the file that was asked for."""
    croissant_flags.check(arguments)
    _silence_tensorflow()
    from shardsmith.storage.data_dir import open_builder

    builder = open_builder(arguments.name, arguments.data_dir)
    count = _example_count(arguments)
    if arguments.html:
        from shardsmith.inspecting.report import report

        arguments.html.write_text(report(builder, arguments.split, count), encoding="utf-8")
        print(f"Wrote {arguments.html}.")
    elif arguments.croissant:
        from shardsmith.inspecting.croissant import croissant

        description = croissant(builder.info, croissant_flags.publication_from(arguments))
        arguments.croissant.write_text(json.dumps(description, indent=2) + "\n")
        print(f"Wrote {arguments.croissant}.")
        croissant_flags.warn_of_missing_fields(description, arguments.croissant)
    elif arguments.json:
        print(_format_json(builder, arguments.split, count))
    else:
        print(_format_text(builder, arguments.split, count))
    return 0


def _silence_tensorflow() -> None:
    """Turns off what TensorFlow logs as it starts. This must come before it is imported."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its banner ignores the log level.


def _example_count(arguments: argparse.Namespace) -> int:
    if arguments.examples is not None:
        return max(0, arguments.examples)
    return _EXAMPLES_IN_REPORT if arguments.html else _EXAMPLES_PRINTED


def _format_json(builder: "tfds.core.DatasetBuilder", split: str, count: int) -> str:
    from shardsmith.inspecting.reading import as_python, features_by_name, first_examples
    from shardsmith.schema.types import describe

    info = builder.info
    features = features_by_name(info.features)
    examples = []
    for example in first_examples(builder, split, count):
        examples.append({name: as_python(value, features[name]) for name, value in example.items()})
    content = {
        "splits": {name: split_info.num_examples for name, split_info in info.splits.items()},
        "features": {name: describe(feature) for name, feature in info.features.items()},
        "examples": examples,
    }
    return json.dumps(content)


def _format_text(builder: "tfds.core.DatasetBuilder", split: str, count: int) -> str:
    from shardsmith.cli import summary
    from shardsmith.inspecting.reading import as_text, features_by_name, first_examples
    from shardsmith.shards.manifest import read_manifest
    from shardsmith.storage import paths

    features = features_by_name(builder.info.features)
    sections = summary.splits_and_features(builder.info)
    if manifest := read_manifest(paths.as_path(builder.data_dir)):
        sections["Warnings"] = manifest.warnings
    for number, example in enumerate(first_examples(builder, split, count), start=1):
        texts = {
            name: as_text(value, features[name], _VALUE_WIDTH) for name, value in example.items()
        }
        sections[f"Example {number}"] = terminal.align(texts)
    return f"{builder.name}: {builder.data_dir}\n\n{terminal.format_sections(sections)}"
