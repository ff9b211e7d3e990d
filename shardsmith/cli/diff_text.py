"""Words the differences between two datasets for the terminal."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from shardsmith.cli import terminal
from shardsmith.errors import counted, list_some, short_repr

_NAMES_SHOWN = 8
_VALUE_WIDTH = 100


def format_differences(report: Mapping[str, Any], examples: list[dict], most: int) -> str:
    """Returns what `--json` would print, as sections that list `most` examples of each change."""
    summary = report["summary"]
    sections = {"Compared": terminal.align({"old": report["old"], "new": report["new"]})}
    if report["differ"]:
        sections |= {
            "Sources": _sources(report["sources"] or {}),
            "Options": _values(report["options"] or {}, "the default", _short),
            "Features": _values(report["features"], "absent", str),
            "Classes": [line for each in report["classes"].items() for line in _classes(*each)],
            "Lookups": [f"{name} changed" for name in report["lookups"]],
            "Splits": terminal.align(
                {split: _counts(**counts) for split, counts in report["splits"].items()}
            ),
        }
    if report["differ"] and summary:
        sections |= _examples(summary, examples, most)
    text = terminal.format_sections(sections | {"Notes": _notes(report)})
    return text if report["differ"] else f"{text}\n\nThe datasets do not differ."


def _sources(changes: Mapping[str, list[str]]) -> list[str]:
    return [
        f"{len(names):,} {change}: {list_some(names, width=_VALUE_WIDTH)}"
        for change, names in changes.items()
        if names
    ]


def _values(changes: Mapping[str, Any], absent: str, spell: Any) -> list[str]:
    rows = {
        name: " -> ".join(absent if value is None else spell(value) for value in pair.values())
        for name, pair in changes.items()
    }
    return terminal.align(rows)


def _classes(label: str, changes: Mapping[str, Any]) -> list[str]:
    lines = []
    for change, classes in changes.items():
        shown = [
            f"{_short(name)} ({ids if isinstance(ids, int) else '{old} -> {new}'.format(**ids)})"
            for name, ids in list(classes.items())[:_NAMES_SHOWN]
        ]
        if len(classes) > _NAMES_SHOWN:
            shown.append("...")
        if classes:
            lines.append(f"{label}: {len(classes):,} {change}: {', '.join(shown)}")
    return lines


def _counts(old: int | None, new: int | None) -> str:
    if old == new:
        return f"{old:,}"
    before, after = ("absent" if count is None else f"{count:,}" for count in (old, new))
    return f"{before} -> {after} ({(new or 0) - (old or 0):+,})"


def _examples(summary: Mapping[str, Any], examples: list[dict], most: int) -> dict[str, list[str]]:
    totals = {"unchanged": summary["unchanged"], **summary["changes"]}
    rows = {change: f"{count:,}" for change, count in totals.items() if count}
    if summary["moves"]:
        routes = ["{count:,} from {old} to {new}".format(**move) for move in summary["moves"]]
        rows["moved"] += f" ({', '.join(routes)})"
    sections = {
        f"Examples, matched by {', '.join(summary['id']) or 'content'}": terminal.align(rows)
    }
    for change, count in summary["changes"].items():
        lines = [_example(each, change) for each in examples if change in each["changes"]][:most]
        if lines and count > len(lines):
            lines.append(f"... and {count - len(lines):,} more")
        sections[change.capitalize()] = lines
    return sections


def _example(example: Mapping[str, Any], change: str) -> str:
    old, new = example["old"], example["new"]
    if change in ("added", "removed"):
        only = new or old
        return f"{_name(only)} in {only['split']}" if only["id"] else _name(only)
    if change == "moved":
        return f"{_name(new)}: {old['split']} -> {new['split']}"
    if change == "renamed":
        return f"{_name(old)} -> {_name(new)}"
    details = [
        f"{name} {_relabelling(old['labels'][name], new['labels'][name])}"
        if name in old["labels"]
        else name
        for name in example["features"]
        if name not in new["id"]
    ]
    return f"{_name(new)}: {', '.join(details)}"


def _relabelling(old: Any, new: Any) -> str:
    """Shows a label before and after. Of long lists, it shows what each has and the other lacks."""
    if isinstance(old, list) and isinstance(new, list) and len(old + new) > 2 * _NAMES_SHOWN:
        before, after = Counter(old), Counter(new)
        if before == after:
            return "in another order"
        old, new = list((before - after).elements()), list((after - before).elements())
        return f"lost {_short(old)} and gained {_short(new)}"
    return f"{_short(old)} -> {_short(new)}"


def _name(example: Mapping[str, Any]) -> str:
    """Returns an example's id, or else the slice that loads it."""
    if example["id"]:
        return ", ".join(map(_short, example["id"].values()))
    return f"{example['split']}[{example['position']}:{example['position'] + 1}]"


def _notes(report: Mapping[str, Any]) -> list[str]:
    summary, notes = report["summary"], []
    if report["sources"] is None:
        notes.append("Sources and options were not compared, since a dataset has no manifest.")
    if summary is None:
        return [*notes, "Examples were not compared, since no feature is comparable."]
    if names := summary["not_compared"]:
        notes.append(
            f"The values of {counted(len(names), 'feature')} were not compared, since the types "
            f"differ: {list_some(names)}."
        )
    if not summary["id"] and summary["changes"]["added"] and summary["changes"]["removed"]:
        notes.append("With no id, an edited example counts as removed and added. Set --id.")
    return notes


def _short(value: object) -> str:
    return short_repr(value, _VALUE_WIDTH)
