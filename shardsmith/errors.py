"""What shardsmith says when the input is wrong."""

import dataclasses
import difflib
from collections.abc import Iterable, Sequence
from typing import Self

_PROBLEMS_SHOWN = 20


@dataclasses.dataclass(frozen=True)
class Problem:
    """One thing that is wrong, and where. Text files have lines; other tables have rows."""

    file: str
    reason: str
    line: int | None = None
    row: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        place = [self.file]
        if self.line is not None:
            place.append(f"line {self.line}")
        if self.row is not None:
            place.append(f"row {self.row}")
        if self.column is not None:
            place.append(f"column {self.column!r}")
        return f"{', '.join(place)}: {self.reason}"


class DataError(ValueError):
    """A failure that the user can mend: in the files, or in the options that describe them.

    Attributes:
        problems: The places at fault, each with `file`, `line`, `row`, `column` and `reason`.
    """

    def __init__(self, message: str | Problem, problems: Sequence[Problem] = ()) -> None:
        super().__init__(str(message))
        self.problems = (message,) if isinstance(message, Problem) else tuple(problems)

    @classmethod
    def listing(cls, heading: str, problems: Sequence[Problem], mend: str) -> Self:
        lines = [f"  {problem}" for problem in problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            lines.append(f"  ... and {len(problems) - _PROBLEMS_SHOWN:,} more")
        return cls("\n".join([f"{heading}:", *lines, mend]), problems)


def shown(value: object, width: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sample(values: Iterable[object], most: int = 8) -> str:
    values = list(values)
    return ", ".join(map(shown, values[:most])) + (", ..." if len(values) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name"."""
    known = list(known)
    by_case = {str(each).casefold(): each for each in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_case, n=1):
        return f"Did you mean {by_case[nearest[0]]!r}?"
    return f"Choose from {sample(known, 20)}."
