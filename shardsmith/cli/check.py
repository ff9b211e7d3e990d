"""List every problem in a source, and what it would build. Nothing is written."""

import argparse
import json

from shardsmith.cli import flags, summary
from shardsmith.errors import by_kind, counted, describe_problems

USAGE = "shardsmith check SOURCE [--json] [options]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_source(parser)
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    flags.add_option_flags(parser)


def run(parsed: argparse.Namespace) -> int:
    from shardsmith.builders.build import as_recipe
    from shardsmith.builders.checking import check
    from shardsmith.options import make_options

    recipe = as_recipe(flags.source_from(parsed), None, flags.options_from(parsed))
    found = check(recipe.source, make_options(recipe.options))
    if parsed.json:
        keys = ("error", "splits", "features", "notes", "warnings", "problem_count", "problems")
        counts = {kind: len(group) for kind, group in by_kind(found.problems).items()}
        content = {key: getattr(found, key) for key in keys}
        findings = {"ok": found.would_build, "counts": counts, **content}
        print(json.dumps(findings, indent=1, default=vars))
    elif found.error:
        print(found.error)
    else:
        mend = f"Mend these, or set {' and '.join(found.stopping)} to skip."
        splits = {name: counted(count, "example") for name, count in found.splits.items()}
        sections = {
            "Splits": summary.aligned(splits),
            "Features": summary.aligned(found.features),
            "Notes": found.notes,
            "Warnings": found.warnings,
            counted(found.problem_count, "problem"): describe_problems(found.problems).splitlines(),
        }
        verdict = "It would build." if found.would_build else mend
        print(summary.in_sections(sections).lstrip(), verdict, sep="\n\n")
    return 0 if found.would_build else 1
