"""What a build asks of whatever runs its tasks."""

import dataclasses
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Task(Generic[Result]):
    """A piece of work that can be pickled, and run twice to the same effect."""

    call: Callable[[], Result]
    size: int  # About how many bytes it handles, for the progress bar.


class Runner(Protocol):
    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        """Runs tasks in any order, and yields their results in the order given."""


@dataclasses.dataclass(frozen=True)
class Workspace:
    """What runs a build, and where it keeps what is half done."""

    run: Runner
    scratch: Path
