"""Words the comments with which `shardsmith init` ends a recipe."""

import re
from typing import Any

from shardsmith.builders.checking import CheckResult
from shardsmith.builders.recipes import comment, entry
from shardsmith.errors import by_kind

_TYPES_SHOWN = 20
_REMARK = re.compile(r" \(.*?\)")  # Such as that in "label (3 classes)".


def format_hints(result: CheckResult, options: dict[str, Any]) -> str:
    """Returns TOML comments. The keys in them take effect once their `#` is removed."""
    hints = []
    if result.error:
        hints.append(f"As it stands, the build stops:\n{result.error}")
    for option in result.stopping:
        hints.append(_skipping_hint(result, option))
    if result.splits:
        hints.append(_splits_hint(result.splits))
    # A record, which is described in braces, cannot be declared as a type.
    types = {name: text for name, text in result.columns.items() if "{" not in text}
    if types and "features" not in options:
        hints.append(_types_hint(types))
    return "".join(f"\n{comment(hint)}\n" for hint in hints)


def _skipping_hint(result: CheckResult, option: str) -> str:
    counts = [
        kind.counted(len(problems))
        for kind, problems in by_kind(result.problems).items()
        if kind.option == option
    ]
    setting = entry(option, "skip")
    return f"The build stops on {', '.join(counts)}. To go on without them:\n{setting}"


def _splits_hint(splits: dict[str, int]) -> str:
    counts = ", ".join(f"{name} {count:,}" for name, count in splits.items())
    hint = f"Examples: {counts}."
    if len(splits) == 1:
        hint += " To divide them:\n" + entry("splits", {"train": 0.9, "test": 0.1})
    return hint


def _types_hint(types: dict[str, str]) -> str:
    lines = ["The types that were found. Set one to fix or change it:"]
    for name, description in list(types.items())[:_TYPES_SHOWN]:
        lines.append("features." + entry(name, _REMARK.sub("", description)))
    if len(types) > _TYPES_SHOWN:
        lines.append(f"... and {len(types) - _TYPES_SHOWN} more")
    return "\n".join(lines)
