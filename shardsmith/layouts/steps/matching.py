"""Matches the steps of several files by their coordinates, or with files named after them."""

import collections
import dataclasses
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, counted, list_some
from shardsmith.layouts.steps.opening import ArrayFile

_TIME = re.compile(r"\d{4}([-_.T :]?\d\d){0,5}(\.\d+)?Z?")
_TIME_DIGITS = 23  # From the year to the nanosecond.


class FileStep(NamedTuple):
    """One step of a file."""

    source: ArrayFile
    position: int

    @property
    def label(self) -> str:
        return str(self.source.labels[self.position])


@dataclasses.dataclass(frozen=True)
class PairedSeries:
    """The array files of one pattern.

    Attributes:
        name: What messages call them.
        files: The files.
        scopes: What each file belongs to. That is an id if the pattern has one, or else a split.
        has_id: Whether the pattern has `{id}`.
    """

    name: str
    files: Sequence[ArrayFile]
    scopes: Sequence[int | str | None]
    has_id: bool

    @property
    def is_counted(self) -> bool:
        """Whether nothing but their position labels the steps."""
        return all(each.series.coordinate not in each.series.fields for each in self.files)

    def steps(self) -> Iterator[tuple[int | str | None, FileStep]]:
        """Yields every step, with the scope of its file."""
        for scope, file in zip(self.scopes, self.files, strict=True):
            yield from ((scope, FileStep(file, position)) for position in range(file.series.length))


class Partners:
    """Finds the step of a run that belongs to an example, and tells which none has taken."""

    def __init__(self, run: PairedSeries, by_position: bool) -> None:
        self._run = run
        self._has_splits = not run.has_id and any(run.scopes)
        self._steps: dict[Hashable, FileStep] = {}
        self._taken: set[Hashable] = set()
        self._by_start: dict[int, dict[Hashable, list[Hashable]]] = {}
        for scope, step in run.steps():
            key = (scope, step.position if by_position else key_of(step.label))
            if (twin := self._steps.setdefault(key, step)) is not step:
                raise DataError(_twins_message(run, twin, step, by_position))

    def take(self, example: int, split: str | None, key: Hashable) -> FileStep | None:
        """Returns the step that has a key, among those that may serve an example."""
        scope = example if self._run.has_id else split if self._has_splits else None
        self._taken.add((scope, key))
        return self._steps.get((scope, key))

    def key_named_by(self, file_id: str) -> Hashable:
        """Returns the key of the step that a file's id names. A time may be cut short."""
        if not _TIME.fullmatch(file_id):
            return key_of(file_id)
        digits = re.sub(r"\D", "", file_id)
        if len(digits) not in self._by_start:
            by_start = self._by_start.setdefault(len(digits), {})
            for key in dict.fromkeys(key_of(step.label) for step in self._steps.values()):
                if isinstance(key, _Time):
                    by_start.setdefault(key.digits[: len(digits)], []).append(key)
        keys = self._by_start[len(digits)].get(digits) or [key_of(file_id)]
        if len(keys) > 1:
            raise DataError(
                f"The id {file_id!r} fits {len(keys)} steps of {self._run.name!r}. Put more of the "
                "time in the names of the files, as in 2020-01-31T06."
            )
        return keys[0]

    def left_over(self) -> list[FileStep]:
        """Returns the steps that no example has taken."""
        return [step for key, step in self._steps.items() if key not in self._taken]


class _Time(NamedTuple):
    digits: str


def key_of(label: str) -> Hashable:
    """Returns what is equal for all spellings of a number or a time, in any calendar."""
    for number in (int, float):
        try:
            return number(label) if "_" not in label else label
        except ValueError:
            continue
    if _TIME.fullmatch(label):
        return _Time(re.sub(r"\D", "", label).ljust(_TIME_DIGITS, "0"))
    return label


def _twins_message(run: PairedSeries, one: FileStep, other: FileStep, by_position: bool) -> str:
    files = list_some(dict.fromkeys([one.source.file.name, other.source.file.name]))
    if by_position:
        return (
            f"Steps are paired by position, and {run.name!r} has several files: {files}. In pairs, "
            "write {id} for the part of each name that varies."
        )
    return (
        f"{run.name!r} has {one.source.series.coordinate} {one.label} twice, in {files}, so its "
        "partner is in doubt. Remove one. If the files are separate runs, write {id} in pairs for "
        "the part of each name that varies."
    )


class MatchedSteps(NamedTuple):
    """The examples that have a step of every run.

    Attributes:
        owners: The example of files that each comes from.
        splits: Each one's split.
        steps: Each one's step, by the name of the run.
        lonely: What has no partner, by the name of its feature.
    """

    owners: list[int]
    splits: list[str | None]
    steps: dict[str, list[FileStep]]
    lonely: dict[str, list[str]]

    def add(self, owner: int, split: str | None, steps: Mapping[str, FileStep | None]) -> bool:
        """Adds an example if it has all its steps, and tells whether it does."""
        present = {name: step for name, step in steps.items() if step is not None}
        if len(present) < len(steps):
            for name, step in present.items():
                self.lonely[name].append(_describe(step))
            return False
        self.owners.append(owner)
        self.splits.append(split)
        for name, step in present.items():
            self.steps[name].append(step)
        return True


def match_steps(
    runs: Sequence[PairedSeries], splits: Sequence[str | None], findings: Findings
) -> MatchedSteps:
    """Makes an example of each step of the first run, given the splits of the files' examples."""
    lead, *others = runs
    by_position = any(run.is_counted for run in runs)
    partners = {run.name: Partners(run, by_position) for run in runs} if others else {}
    matches = _no_matches()
    for scope, step in lead.steps():
        owner, split = (scope, splits[scope]) if isinstance(scope, int) else (0, scope)
        key = step.position if by_position else key_of(step.label)
        steps = {name: each.take(owner, split, key) for name, each in partners.items()}
        matches.add(owner, split, steps or {lead.name: step})
    _add_left_over(matches, partners)
    if by_position and others:
        _check_positions(runs, matches, findings)
    return matches


def match_names(
    runs: Sequence[PairedSeries], name: str, ids: Sequence[str], splits: Sequence[str | None]
) -> MatchedSteps:
    """Gives each file of a feature the steps that its id names."""
    partners = {run.name: Partners(run, by_position=False) for run in runs}
    matches = _no_matches()
    for owner, (file_id, split) in enumerate(zip(ids, splits, strict=True)):
        steps = {
            run: each.take(owner, split, each.key_named_by(file_id))
            for run, each in partners.items()
        }
        if not matches.add(owner, split, steps):
            matches.lonely[name].append(f"the id {file_id}")
    _add_left_over(matches, partners)
    if (
        any(run.is_counted and matches.lonely.get(run.name) for run in runs)
        and matches.lonely[name]
    ):
        raise DataError(  # Skipping would pair files that count from 1 with the wrong steps.
            f"{_describe_lonely(matches)}\nSteps with no coordinate count from 0. Number the "
            "files so, or give the axis a coordinate."
        )
    return matches


def report_lonely(matches: MatchedSteps, unmatched: str, findings: Findings) -> None:
    """Raises an error for the steps that have no partner, or warns that they are left out."""
    if not matches.owners and not any(matches.lonely.values()):
        raise DataError("The files have no steps. Fill them, or set along to another axis.")
    if not matches.owners:
        raise DataError(
            f"{_describe_lonely(matches)}\nNone match. Give the steps the same coordinates, and "
            "name a file of one step after its coordinate."
        )
    if not any(matches.lonely.values()):
        return
    if unmatched != "skip":
        raise DataError(
            f"{_describe_lonely(matches)}\nTo build the {len(matches.owners):,} that match, set "
            "unmatched to skip."
        )
    findings.warn(f"{_describe_lonely(matches, ' ')} They were left out.")


def _no_matches() -> MatchedSteps:
    return MatchedSteps([], [], collections.defaultdict(list), collections.defaultdict(list))


def _add_left_over(matches: MatchedSteps, partners: Mapping[str, Partners]) -> None:
    for name, each in partners.items():
        matches.lonely[name] += map(_describe, each.left_over())


def _check_positions(
    runs: Sequence[PairedSeries], matches: MatchedSteps, findings: Findings
) -> None:
    counted_names = list_some(run.name for run in runs if run.is_counted)
    if any(matches.lonely.values()):
        raise DataError(
            f"{_describe_lonely(matches)}\n{counted_names} has no coordinate, so steps pair by "
            "position. Give the files the same number of steps, or a coordinate each."
        )
    sentence = f"{counted_names} has no coordinate, so steps were paired by position."
    if all(run.is_counted for run in runs):
        findings.note(sentence)
    else:
        findings.warn(f"{sentence} To have that checked, give every file the coordinate.")


def _describe(step: FileStep) -> str:
    return f"{step.source.series.coordinate} {step.label} in {step.source.file.name}"


def _describe_lonely(matches: MatchedSteps, separator: str = "\n") -> str:
    return separator.join(
        f"{name!r} has {counted(len(steps), 'step')} with no partner: "
        f"{'; '.join(steps[:3])}{'; ..' if len(steps) > 3 else ''}."
        for name, steps in matches.lonely.items()
        if steps
    )
