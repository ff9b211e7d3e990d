"""Lays out text for the terminal."""

from collections.abc import Mapping

from shardsmith.errors import printable

_WIDEST_NAME_COLUMN = 40


def format_sections(sections: Mapping[str, list[str]]) -> str:
    """Returns each title with its lines indented below it. Empty sections are left out."""
    blocks = []
    for title, lines in sections.items():
        if lines:
            indented = [f"  {printable(line)}" for line in lines]
            blocks.append("\n".join([title, *indented]))
    return "\n\n".join(blocks).rstrip()


def align(rows: Mapping[str, str]) -> list[str]:
    """Returns a line for each name and its text, in two columns."""
    names = [printable(name) for name in rows]
    width = min(max(map(len, names), default=0), _WIDEST_NAME_COLUMN)
    return [f"{name:<{width}}  {text}" for name, text in zip(names, rows.values(), strict=True)]
