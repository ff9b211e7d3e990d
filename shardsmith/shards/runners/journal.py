"""Keeps each task's result on disk, so that a build that is run again skips what it has done.

An entry is a digest, and then a pickle of the task's receipts and its pickled result.
"""

import dataclasses
import itertools
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path

import cloudpickle
import xxhash

from shardsmith.core.tasks import Result, Runner, Task
from shardsmith.storage import paths, receipts
from shardsmith.storage.checksums import checksum
from shardsmith.storage.receipts import Receipt

_PREFIX = "result-"
_DIGEST_BYTES = 8


@dataclasses.dataclass(frozen=True)
class Journal:
    """A runner around another. The folder must belong to one set of sources and options."""

    run: Runner
    folder: Path
    _numbers: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        entries = [self.folder / f"{_PREFIX}{next(self._numbers)}" for _ in tasks]
        recorded = [
            dataclasses.replace(task, call=partial(_once, task.call, entry))
            for task, entry in zip(tasks, entries, strict=True)
        ]
        return self.run(stage, recorded)

    def is_intact(self, draft: Path) -> bool:
        """Whether the finished tasks' files are as written. Those outside `draft` may be spent."""
        names = [name for name, _, _ in paths.entries(self.folder) if name.startswith(_PREFIX)]
        try:
            written = [files for name in names if (files := _read(self.folder / name)[0])]
        except _DamagedEntry:
            return False
        tasks = [
            Task(partial(_match, files, draft), sum(each.size for each in files.values()), True)
            for files in written
        ]
        return all(list(self.run("Verifying", tasks)))


class _DamagedEntry(OSError):
    pass


def _once(call: Callable[[], Result], entry: Path) -> Result:
    if paths.exists(entry):
        return pickle.loads(_read(entry)[1])
    with receipts.collecting() as files:
        result = call()
    content = pickle.dumps((files, cloudpickle.dumps(result)))
    paths.write_bytes(entry, xxhash.xxh3_64_digest(content) + content)
    return result


def _read(entry: Path) -> tuple[dict[str, Receipt], bytes]:
    stored = paths.read_bytes(entry)
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if xxhash.xxh3_64_digest(content) != digest:
        raise _DamagedEntry(f"The scratch file {entry} is damaged. Build again.")
    return pickle.loads(content)


def _match(files: dict[str, Receipt], draft: Path) -> bool:
    return all(
        checksum(file) == each.checksum if paths.exists(file) else not file.startswith(f"{draft}/")
        for file, each in files.items()
    )
