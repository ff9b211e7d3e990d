"""Defines a build's tasks, the interface of their runners, and ways to group small ones."""

import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

from shardsmith.core.earlier import Earlier
from shardsmith.core.findings import Findings
from shardsmith.core.inherited import InheritedClasses
from shardsmith.core.tuning import tuning

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Task(Generic[Result]):
    """Holds some work that can be pickled, and run twice to the same effect.

    Attributes:
        call: Does the work.
        size: About how many bytes it handles, for the progress bar and to judge a stage's size.
        is_io_bound: Whether it only passes over those bytes, at about a disk's speed.
        memory: About how many bytes it holds at once, if a large file makes that unusually many.
    """

    call: Callable[[], Result]
    size: int
    is_io_bound: bool = False
    memory: int = 0


class Runner(Protocol):
    """Runs the tasks of one stage of a build, on threads or on a cluster."""

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        """Runs tasks in any order, and yields their results in the order given."""


def run_here(stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
    """Runs tasks one after another. It is the runner for a caller that is a task itself."""
    return (task.call() for task in tasks)


@dataclasses.dataclass(frozen=True)
class Workspace:
    """Holds what every stage of a build works with.

    Attributes:
        run: Runs a stage's tasks.
        scratch: The folder for what is half done.
        is_dry_run: Whether to check even the files that the build would skip.
        sizes: The sizes of source files by absolute path, as far as they are known.
        digests: The digests of their contents, likewise. A stage that learns more adds them.
        findings: What the stages have to tell the user.
        inherited: The classes whose ids an earlier dataset has settled.
        earlier: The dataset that is being appended to, if one is.
    """

    run: Runner
    scratch: Path
    is_dry_run: bool = False
    sizes: Mapping[str, int] = dataclasses.field(default_factory=dict)
    digests: dict[str, str] = dataclasses.field(default_factory=dict)
    findings: Findings = dataclasses.field(default_factory=Findings)
    inherited: InheritedClasses = dataclasses.field(default_factory=InheritedClasses)
    earlier: Earlier | None = None
    _numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def new_path(self, prefix: str) -> Path:
        """Returns an unused scratch path. They are counted, so a resumed build gets the same."""
        return self.scratch / f"{prefix}-{next(self._numbers)}"


class SizedGroup(NamedTuple):
    """Some neighbouring items, and their size together."""

    items: slice
    size: int


def run_bundled(run: Runner, stage: str, tasks: Sequence[Task[Result]]) -> list[Result]:
    """Runs tasks, the small ones many at a time, since each task costs a file in the journal."""
    bundles = [
        Task(partial(_call_each, tasks[items]), size, tasks[items.start].is_io_bound)
        for items, size in group_small([task.size for task in tasks])
    ]
    return list(itertools.chain.from_iterable(run(stage, bundles)))


def _call_each(tasks: Sequence[Task[Result]]) -> list[Result]:
    return [task.call() for task in tasks]


def group_small(sizes: Sequence[int]) -> Iterator[SizedGroup]:
    """Groups small tables or pieces up to the size of a piece. A larger one stays alone."""
    weights = [size if 8 * size < tuning.piece_bytes else tuning.piece_bytes for size in sizes]
    start = total = 0
    for stop, weight in enumerate(weights):
        if total + weight > tuning.piece_bytes or stop - start == tuning.small_files_per_task:
            yield SizedGroup(slice(start, stop), sum(sizes[start:stop]))
            start, total = stop, 0
        total += weight
    if sizes:
        yield SizedGroup(slice(start, len(sizes)), sum(sizes[start:]))


def group_by_size(sizes: Sequence[int], max_bytes: int, max_count: int) -> Iterator[SizedGroup]:
    """Cuts items into groups, to make a task of each. A group ends once it reaches a limit."""
    start = 0
    total = 0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= max_bytes or stop - start == max_count or stop == len(sizes):
            yield SizedGroup(slice(start, stop), total)
            start = stop
            total = 0
