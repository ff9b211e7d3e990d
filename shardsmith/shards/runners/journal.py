"""Keeps each task's result on disk, so that a build that is run again skips what it has done.

An entry's file has a digest, and then a pickle of the task's receipts and its pickled result.
"""

import dataclasses
import itertools
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import xxhash

from shardsmith.core.tasks import Result, Runner, Task
from shardsmith.storage import paths, receipts
from shardsmith.storage.checksums import checksum
from shardsmith.storage.receipts import Receipt

_ENTRY_PREFIX = "result-"
_DIGEST_BYTES = 8


@dataclasses.dataclass(frozen=True)
class Journal:
    """Runs tasks through another runner, and records each in a numbered entry.

    Attributes:
        run: The other runner.
        folder: Where the entries lie. It must belong to one set of sources and options, so that a
            number means the same task in every attempt.
    """

    run: Runner
    folder: Path
    _numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        recorded_tasks = []
        for task in tasks:
            entry_path = self.folder / f"{_ENTRY_PREFIX}{next(self._numbers)}"
            call = partial(_run_once, task.call, entry_path)
            recorded_tasks.append(dataclasses.replace(task, call=call))
        return self.run(stage, recorded_tasks)

    def is_intact(self, draft: Path) -> bool:
        """Tells whether the files of all the finished tasks are as they were written."""
        tasks = []
        for name, _, _ in paths.entries(self.folder):
            if not name.startswith(_ENTRY_PREFIX):
                continue
            try:
                files = _read_entry(self.folder / name).files
            except _DamagedEntry:
                return False
            if files:
                size = sum(receipt.size for receipt in files.values())
                tasks.append(Task(partial(_are_intact, files, draft), size, is_io_bound=True))
        verdicts = list(self.run("Verifying", tasks))  # The runner must get to its end.
        return all(verdicts)


class _Entry(NamedTuple):
    """What a finished task left: a receipt for each file that it wrote, and its result."""

    files: dict[str, Receipt]
    pickled_result: bytes


class _DamagedEntry(OSError):
    """Says that an entry does not match its digest."""


def _run_once(call: Callable[[], Result], entry_path: Path) -> Result:
    """Returns a task's recorded result, or else runs the task and records it."""
    if paths.exists(entry_path):
        return pickle.loads(_read_entry(entry_path).pickled_result)
    with receipts.collecting() as files:
        result = call()
    _write_entry(entry_path, _Entry(files, cloudpickle.dumps(result)))
    return result


def _write_entry(path: Path, entry: _Entry) -> None:
    content = pickle.dumps(tuple(entry))
    paths.write_bytes(path, xxhash.xxh3_64_digest(content) + content)


def _read_entry(path: Path) -> _Entry:
    stored = paths.read_bytes(path)
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if xxhash.xxh3_64_digest(content) != digest:
        raise _DamagedEntry(f"The scratch file {path} is damaged. Build again.")
    return _Entry(*pickle.loads(content))


def _are_intact(files: dict[str, Receipt], draft: Path) -> bool:
    """Tells whether files match their receipts. Those outside `draft` may be spent, and gone."""
    for path, receipt in files.items():
        if paths.exists(path):
            if checksum(path) != receipt.checksum:
                return False
        elif path.startswith(f"{draft}/"):
            return False
    return True
