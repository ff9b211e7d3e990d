"""What a build asks of whatever runs its tasks."""

import dataclasses
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from shardsmith.core.findings import Findings

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Task(Generic[Result]):
    """A piece of work that can be pickled, and run twice to the same effect."""

    call: Callable[[], Result]
    size: int  # About how many bytes it handles, for the progress bar.
    is_io_bound: bool = False  # Whether it only passes over them, at about a disk's speed.


class Runner(Protocol):
    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        """Runs tasks in any order, and yields their results in the order given."""


@dataclasses.dataclass(frozen=True)
class Workspace:
    """What runs a build, and where it keeps what is half done."""

    run: Runner
    scratch: Path
    checks_everything: bool = False  # Even files that the build would skip.
    sizes: Mapping[str, int] = dataclasses.field(default_factory=dict)  # Of files, if known.
    findings: Findings = dataclasses.field(default_factory=Findings)
    _numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def new_path(self, prefix: str) -> Path:
        """Counted, so that a resumed build gives its files the same names."""
        return self.scratch / f"{prefix}-{next(self._numbers)}"


def group_by_size(
    sizes: Sequence[int], max_bytes: int, max_count: int
) -> Iterator[tuple[slice, int]]:
    """Neighbouring items that make one task, and their size together."""
    start = total = 0
    for stop, size in enumerate(sizes, 1):
        total += size
        if total >= max_bytes or stop - start == max_count or stop == len(sizes):
            yield slice(start, stop), total
            start, total = stop, 0
