"""Hands tasks to workers as files, runs them there, and hands back their outcomes."""

import contextlib
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from shardsmith.core.retrying import retry
from shardsmith.core.tasks import Result, Task
from shardsmith.shards.runners import pickling
from shardsmith.storage import paths

_OUTCOME_SUFFIX = ".outcome"


class Outcome(NamedTuple):
    """What a task returned, or else what it raised."""

    result: Any = None
    error: Exception | None = None


def write_tasks(folder: Path, tasks: Sequence[Task[Result]]) -> list[str]:
    """Writes a file for each task in a new folder, and returns their paths."""
    retry(partial(paths.make_folder, folder))
    calls = [partial(_call_in_folder, str(Path.cwd()), task.call) for task in tasks]
    files = [str(folder / str(number)) for number in range(len(tasks))]
    for file, pickled in zip(files, pickling.dump_each(calls), strict=True):
        retry(partial(paths.write_bytes, file, pickled))
    return files


def run_task(task_file: str) -> None:
    """Runs a task on a worker, and writes its outcome beside it.

    An error is an outcome too. If it were raised here, a runner would retry it and then wrap it.
    """
    outcome_file = task_file + _OUTCOME_SUFFIX
    if retry(partial(paths.exists, outcome_file)):  # Dask repeats all the work of a lost worker.
        return
    pickled = retry(partial(_read_if_present, task_file))
    if pickled is None:  # The task has been called off.
        return
    try:
        outcome = Outcome(result=retry(pickling.load(pickled)))
    except Exception as error:
        outcome = Outcome(error=error)
    retry(partial(paths.write_bytes, outcome_file, cloudpickle.dumps(outcome)))


def read_outcome(task_file: str) -> Outcome | None:
    """Returns a task's outcome, or None if there is none yet."""
    pickled = _read_if_present(task_file + _OUTCOME_SUFFIX)
    return None if pickled is None else pickle.loads(pickled)


def _read_if_present(file: str) -> bytes | None:
    try:
        return paths.read_bytes(file)
    except FileNotFoundError:
        return None


def _call_in_folder(folder: str, call: Callable[[], Result]) -> Result:
    """Calls a task where a relative path, even in a cell or a hook, means what the driver means."""
    with _WORKING_FOLDER.set_to(folder):
        return call()


class _WorkingFolder:
    """Shares the process's one working folder between threads, which may serve several builds."""

    def __init__(self) -> None:
        self._turn = threading.Condition()
        self._folder = ""
        self._task_count = 0
        self._way_back = contextlib.ExitStack()

    @contextlib.contextmanager
    def set_to(self, folder: str) -> Iterator[None]:
        """Works in a folder, once no task needs another. The last task to leave changes back."""
        with self._turn:
            self._turn.wait_for(lambda: not self._task_count or folder == self._folder)
            if not self._task_count:
                self._enter(folder)
            self._task_count += 1
        try:
            yield
        finally:
            with self._turn:
                self._task_count -= 1
                if not self._task_count:
                    self._turn.notify_all()
                    self._way_back.close()

    def _enter(self, folder: str) -> None:
        self._folder = folder
        if not os.access(folder, os.X_OK):  # A relative path must not find the worker's own files.
            folder = self._way_back.enter_context(tempfile.TemporaryDirectory())
        self._way_back.enter_context(contextlib.chdir(folder))


_WORKING_FOLDER = _WorkingFolder()
