"""Keeps each task's result on disk, so that a build that is run again skips what it has done."""

import dataclasses
import itertools
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path

import cloudpickle

from shardsmith import paths
from shardsmith.tasks import Result, Runner, Task


@dataclasses.dataclass(frozen=True)
class Journal:
    """A runner around another. The folder must belong to one set of sources and options."""

    run: Runner
    folder: Path
    _numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        entries = [self.folder / f"result-{next(self._numbers)}" for _ in tasks]
        recorded = [
            dataclasses.replace(task, call=partial(_once, task.call, entry))
            for task, entry in zip(tasks, entries, strict=True)
        ]
        return self.run(stage, recorded)


def _once(call: Callable[[], Result], entry: Path) -> Result:
    if paths.exists(entry):
        return pickle.loads(paths.read_bytes(entry))
    result = call()
    paths.write_bytes(entry, cloudpickle.dumps(result))
    return result
