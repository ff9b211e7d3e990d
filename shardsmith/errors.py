"""Defines the error for input that needs mending, and helpers that word its messages."""

import dataclasses
import difflib
import enum
import re
from collections.abc import Iterable, Sequence
from typing import Self

_PROBLEMS_SHOWN = 20  # Of each kind.
_CHOICES_SHOWN = 20


class ProblemKind(enum.StrEnum):
    """Lists the kinds of problem, spelled as the manifest stores them."""

    BAD_ROW = "bad row"
    BAD_FILE = "bad file"
    NO_ROW = "file with no row"
    NO_FILE = "row with no file"
    NO_PARTNER = "file with no partner"
    NO_CLASS = "file with no class"
    NO_ENTRY = "row with no lookup entry"
    DUPLICATE = "duplicate id"
    WRONG_SHAPE = "file of the wrong shape"
    NO_IMAGE = "annotated image with no file"
    BAD_OBJECT = "bad object"
    UNKNOWN_CLASS = "object of an unknown class"
    WRONG_SIZE = "image of another size than stated"

    @property
    def option(self) -> str:
        """The option that lets a build go on without the rows or files at fault."""
        is_bad = self.startswith("bad ") or self in (self.UNKNOWN_CLASS, self.WRONG_SIZE)
        return "bad_rows" if is_bad else "unmatched"

    def is_excused_by(self, setting: str) -> bool:
        """Tells whether a value of its option lets a build go on. No duplicate can be kept."""
        return setting == "skip" or (setting == "keep" and self != ProblemKind.DUPLICATE)

    def counted(self, count: int) -> str:
        """Returns the kind with a number, as in "2 bad rows" or "2 files with no row"."""
        noun, *qualifier = re.split("(?= with | of )", self, maxsplit=1)
        return "".join([counted(count, noun), *qualifier])


@dataclasses.dataclass(frozen=True)
class Problem:
    """Says what is wrong with one row or file, and where it is.

    Attributes:
        file: The file at fault.
        reason: What is wrong.
        line: The line, in a text file.
        row: The row, in a table that has no lines.
        column: The column's name, if one cell is at fault.
        kind: The kind of problem, which decides the option that skips it.
    """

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
        return printable(f"{', '.join(place)}: {self.reason}")


class DataError(ValueError):
    """Reports a failure that the user can mend, in the files or in the options.

    Args:
        message: What is wrong and how to mend it, or a single problem that says so.
        problems: The places at fault, if `message` is text.

    Attributes:
        problems: The places at fault, each with `file`, `line`, `row`, `column`, `kind` and
            `reason`.
    """

    def __init__(self, message: str | Problem, problems: Sequence[Problem] = ()) -> None:
        super().__init__("\n".join(map(printable, str(message).split("\n"))))
        self.problems = (message,) if isinstance(message, Problem) else tuple(problems)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Keeps the problems when the error is pickled, as on its way from a Beam worker."""
        return type(self), (str(self), self.problems)

    @classmethod
    def listing(cls, problems: Sequence[Problem], mend: str = "", opening: str = "") -> Self:
        """Returns one error that lists many problems.

        Args:
            problems: The problems.
            mend: The advice that ends the message. By default, it says how to skip them.
            opening: Text to put before the list.
        """
        advice = mend or _advise_skipping(problems)
        return cls(f"{opening}{describe_problems(problems)}\n{advice}", problems)


def _advise_skipping(problems: Sequence[Problem]) -> str:
    kinds = {problem.kind for problem in problems}
    options = " and ".join(sorted({kind.option for kind in kinds}))
    advice = f"To build without these, and have them listed, set {options} to skip."
    if kinds & {ProblemKind.NO_ROW, ProblemKind.NO_CLASS, ProblemKind.NO_PARTNER}:
        advice += " For files that have no labels, set unmatched to keep."
    return advice


def bad_file(file: str, reason: str, line: int | None = None, row: int | None = None) -> DataError:
    """Returns the error for a file that cannot be used as a whole."""
    return DataError(Problem(file, reason, line, row, kind=ProblemKind.BAD_FILE))


class PipelineFailure(DataError):
    """A Beam job failed, through no fault of the data. The build can be resumed."""


class UnreadableFile(Exception):
    """A file cannot be used. The message says why, and how to mend it."""

    def without_traceback(self) -> "UnreadableFile":
        """Returns a copy to keep. The traceback would hold the file's content in memory."""
        return UnreadableFile(str(self))


class StoreError(OSError):
    """Storage failed, or a store refused a request. The build can be resumed."""

    def __str__(self) -> str:
        return str(self.strerror)


class Outage(StoreError):
    """A fault of a disk or a network outlasted every try. The build can be resumed."""


def by_kind(problems: Sequence[Problem]) -> dict[ProblemKind, list[Problem]]:
    """Groups problems by their kind, in the order in which the kinds are defined."""
    groups = {}
    for kind in ProblemKind:
        group = [problem for problem in problems if problem.kind == kind]
        if group:
            groups[kind] = group
    return groups


def describe_problems(problems: Sequence[Problem], most: int = _PROBLEMS_SHOWN) -> str:
    """Returns a heading for each kind of problem, with the first `most` of them under it."""
    lines = []
    for kind, group in by_kind(problems).items():
        lines.append(f"{kind.counted(len(group))}:")
        lines += [f"  {problem}" for problem in group[:most]]
        if len(group) > most:
            lines.append(f"  ... and {len(group) - most:,} more")
    return "\n".join(lines)


def printable(text: str) -> str:
    """Spells out control characters, so that users' text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else ascii(character).strip("'") for character in text
    )


def short_repr(value: object, width: int = 60) -> str:
    """Returns a value's repr, cut to at most `width` characters."""
    text = repr(value)
    if len(text) <= width:
        return text
    return text[: width - len("...")] + "..."


def counted(count: int, noun: str) -> str:
    """Returns a number with its noun, as in "1 row" or "1,200 rows"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def list_some(values: Iterable[object], most: int = 8, width: int = 60) -> str:
    """Lists the first `most` values for a message, each cut to `width` characters."""
    values = list(values)
    text = ", ".join(short_repr(value, width) for value in values[:most])
    if len(values) > most:
        text += ", ..."
    return text


def suggestion(name: str, known: Iterable[str]) -> str:
    """Returns a sentence that offers the known name nearest to a wrong one, or lists them all."""
    known = list(known)
    by_folded_name = {str(candidate).casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded_name, n=1)
    if nearest:
        return f"Did you mean {by_folded_name[nearest[0]]!r}?"
    return f"Choose from {list_some(known, _CHOICES_SHOWN)}."
