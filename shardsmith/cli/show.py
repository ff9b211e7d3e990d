"""Show a built dataset: its features, its splits and a few examples."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from shardsmith.cli import flags, summary

USAGE = "shardsmith show NAME [--split SPLIT] [-n N] [--json | --html FILE | --croissant FILE]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_dataset(parser)
    parser.add_argument("--split", default="all", help="in TFDS's syntax (default: all)")
    parser.add_argument(
        "-n", "--examples", type=int, metavar="N", help="(default: 3; on a page, 12)"
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON, with whole examples")
    output.add_argument("--html", metavar="FILE", type=Path, help="write a self-contained report")
    output.add_argument("--croissant", metavar="FILE", type=Path, help="write Croissant metadata")


def run(parsed: argparse.Namespace) -> int:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # Its banner ignores the log level.
    from shardsmith.storage.data_dir import open_builder

    builder = open_builder(parsed.name, parsed.data_dir)
    count = max(0, (12 if parsed.html else 3) if parsed.examples is None else parsed.examples)
    if parsed.html:
        from shardsmith.inspecting.report import report

        parsed.html.write_text(report(builder, parsed.split, count), encoding="utf-8")
        print(f"Wrote {parsed.html}.")
    elif parsed.croissant:
        from shardsmith.inspecting.croissant import croissant

        parsed.croissant.write_text(json.dumps(croissant(builder.info), indent=2) + "\n")
        print(f"Wrote {parsed.croissant}.")
    else:
        print((_as_json if parsed.json else _as_text)(builder, parsed.split, count))
    return 0


def _as_json(builder: Any, split: str, count: int) -> str:
    from shardsmith.inspecting.reading import as_python, first_examples, leaf_features
    from shardsmith.schema.types import describe

    info, features = builder.info, leaf_features(builder.info.features)
    examples = [
        {name: as_python(value, features[name]) for name, value in example.items()}
        for example in first_examples(builder, split, count)
    ]
    return json.dumps(
        {
            "splits": {name: each.num_examples for name, each in info.splits.items()},
            "features": {name: describe(feature) for name, feature in info.features.items()},
            "examples": examples,
        }
    )


def _as_text(builder: Any, split: str, count: int) -> str:
    from shardsmith.inspecting.reading import as_text, first_examples, leaf_features

    features = leaf_features(builder.info.features)
    sections = summary.splits_and_features(builder.info)
    for number, example in enumerate(first_examples(builder, split, count), 1):
        texts = {name: as_text(value, features[name], 80) for name, value in example.items()}
        sections[f"Example {number}"] = summary.aligned(texts)
    return f"{builder.name}: {builder.data_dir}\n{summary.in_sections(sections)}"
