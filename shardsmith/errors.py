"""What shardsmith says when the input is wrong."""

import dataclasses
import difflib
import enum
from collections.abc import Iterable, Sequence
from typing import Self

_PROBLEMS_SHOWN = 20


class ProblemKind(enum.StrEnum):
    """The kinds of problem, spelled as the manifest stores them."""

    BAD_ROW = "bad row"
    BAD_FILE = "bad file"
    NO_ROW = "file with no row"
    NO_FILE = "row with no file"
    NO_PARTNER = "file with no partner"
    NO_CLASS = "file with no class"
    NO_ENTRY = "row with no lookup entry"
    DUPLICATE = "duplicate id"
    WRONG_SHAPE = "file of the wrong shape"

    @property
    def option(self) -> str:
        """The option that lets a build go on without the rows or files at fault."""
        return "bad_rows" if self in (ProblemKind.BAD_ROW, ProblemKind.BAD_FILE) else "unmatched"

    def counted(self, count: int) -> str:
        noun, *rest = self.split(" ", 1) if self.count(" ") > 1 else [self]
        return " ".join([counted(count, noun), *rest])


@dataclasses.dataclass(frozen=True)
class Problem:
    """One thing that is wrong, and where. Text files have lines; other tables have rows."""

    file: str
    reason: str
    line: int | None = None
    row: int | None = None
    column: str | None = None
    kind: ProblemKind = ProblemKind.BAD_ROW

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
        problems: The places at fault, each with `file`, `line`, `row`, `column`, `kind` and
            `reason`.
    """

    def __init__(self, message: str | Problem, problems: Sequence[Problem] = ()) -> None:
        super().__init__(str(message))
        self.problems = (message,) if isinstance(message, Problem) else tuple(problems)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (str(self), self.problems)

    @classmethod
    def listing(cls, problems: Sequence[Problem], mend: str = "", opening: str = "") -> Self:
        """One error for many problems. By default, the mend is to skip them."""
        options = " and ".join(sorted({problem.kind.option for problem in problems}))
        if not mend:
            mend = f"To build without these, and have them listed, set {options} to skip."
            if any(
                problem.kind in (ProblemKind.NO_ROW, ProblemKind.NO_CLASS) for problem in problems
            ):
                mend += " For files that have no labels, set unmatched to keep."
        return cls(f"{opening}{describe_problems(problems)}\n{mend}", problems)


def by_kind(problems: Sequence[Problem]) -> dict[ProblemKind, list[Problem]]:
    groups = {kind: [each for each in problems if each.kind == kind] for kind in ProblemKind}
    return {kind: group for kind, group in groups.items() if group}


def describe_problems(problems: Sequence[Problem], most: int = _PROBLEMS_SHOWN) -> str:
    lines = []
    for kind, group in by_kind(problems).items():
        lines += [f"{kind.counted(len(group))}:", *(f"  {problem}" for problem in group[:most])]
        if len(group) > most:
            lines.append(f"  ... and {len(group) - most:,} more")
    return "\n".join(lines)


def short_repr(value: object, width: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def list_some(values: Iterable[object], most: int = 8, width: int = 60) -> str:
    values = list(values)
    return ", ".join(short_repr(value, width) for value in values[:most]) + (
        ", ..." if len(values) > most else ""
    )


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name"."""
    known = list(known)
    by_case = {str(each).casefold(): each for each in known}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_case, n=1):
        return f"Did you mean {by_case[nearest[0]]!r}?"
    return f"Choose from {list_some(known, 20)}."
