"""Lays out text for the terminal."""

from collections.abc import Mapping

_WIDEST_NAME_COLUMN = 40


def format_sections(sections: Mapping[str, list[str]]) -> str:
    """Returns each title with its lines indented below it. Empty sections are left out."""
    blocks = []
    for title, lines in sections.items():
        if lines:
            indented = [f"  {_escape(line)}" for line in lines]
            blocks.append("\n".join([title, *indented]))
    return "\n\n".join(blocks).rstrip()


def align(rows: Mapping[str, str]) -> list[str]:
    """Returns a line for each name and its text, in two columns."""
    names = [_escape(name) for name in rows]
    width = min(max(map(len, names), default=0), _WIDEST_NAME_COLUMN)
    return [f"{name:<{width}}  {text}" for name, text in zip(names, rows.values(), strict=True)]


def _escape(text: str) -> str:
    """Spells out control characters, so that users' text cannot steer the terminal."""
    return "".join(
        character if character.isprintable() else ascii(character).strip("'") for character in text
    )
