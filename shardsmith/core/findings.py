"""Collects and logs what a build has to tell its user."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from shardsmith.errors import Problem, printable

# It logs the warnings that a manifest keeps. The command prints those in its summary instead.
STORED_WARNINGS_LOGGER = "shardsmith.manifest"


@dataclasses.dataclass
class Findings:
    """Collects a build's notes, warnings and problems, and the options that it inferred.

    The stages of a build return their results, and add here whatever the user should know.

    Attributes:
        notes: Sentences about what was decided, each said once.
        warnings: Sentences about what was lost or may be misread. A clean build has none.
        problems: The rows and files that were left out.
        problem_count: How many there were. A table lists only its first 100,000.
        inferred_options: Values that were found for options which the user did not set.
        mask_colours: For each mask whose files hold colours, the colour of each class id.
        memos: JSON values for the manifest to keep, which an append to the dataset will need.
    """

    notes: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    problems: list[Problem] = dataclasses.field(default_factory=list)
    problem_count: int = 0
    inferred_options: dict[str, Any] = dataclasses.field(default_factory=dict)
    mask_colours: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    memos: dict[str, Any] = dataclasses.field(default_factory=dict)

    def note(self, sentence: str) -> None:
        """Adds a note, unless it has been made already."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        """Adds a warning, unless it has been given already. It should end with what to do."""
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def add_problems(self, problems: Sequence[Problem], unlisted: int = 0) -> None:
        """Adds problems, and counts any further ones that were too many to list."""
        self.problems += problems
        self.problem_count += len(problems) + unlisted

    def infer_option(self, name: str, value: Any) -> None:
        """Records an option's inferred value, which `shardsmith init` writes into a recipe."""
        self.inferred_options[name] = value

    def merge(self, other: "Findings") -> None:
        """Adds what was found in a trial reading, once that reading has been chosen."""
        for sentence in other.notes:
            self.note(sentence)
        for sentence in other.warnings:
            self.warn(sentence)
        self.problems += other.problems
        self.problem_count += other.problem_count
        self.inferred_options |= other.inferred_options
        self.mask_colours |= other.mask_colours
        self.memos |= other.memos


def log_stored_warnings(name: str, warnings: Iterable[str]) -> None:
    """Logs the warnings in the manifest of the dataset of this name."""
    for sentence in warnings:
        logging.getLogger(STORED_WARNINGS_LOGGER).warning("%s: %s", name, printable(sentence))


def log_warning(sentence: str) -> None:
    """Logs a warning that belongs to no build, such as one about how a dataset is loaded."""
    logging.getLogger("shardsmith").warning("%s", printable(sentence))
