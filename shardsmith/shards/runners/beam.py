"""Runs a build's tasks on Apache Beam: one pipeline for each stage, one element for each task.

Tasks and their outcomes travel as files, so that a pipeline is only `Create | Map`. That runs the
same on every runner, and no row ever becomes a Beam element.
"""

import contextlib
import dataclasses
import logging
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from shardsmith.core.retrying import retry
from shardsmith.core.tasks import Result, Task
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Outage
from shardsmith.shards.runners import task_files
from shardsmith.shards.runners.beam_job import Job, failure_of
from shardsmith.shards.runners.beam_options import check_dask_scheduler, is_dask, pipeline_options
from shardsmith.shards.runners.threads import ThreadRunner, default_workers, progress_bar
from shardsmith.storage import paths

_PROCESS_BYTES = 500 << 20  # What a worker takes that is a process of its own.


@dataclasses.dataclass(frozen=True)
class BeamRunner:
    """Runs each stage as a Beam pipeline, unless it is too small to gain by that.

    Attributes:
        options: The pipeline's options by name.
        work: A folder that all the workers see, for tasks and their outcomes.
    """

    options: dict[str, Any]
    work: Path

    @classmethod
    def of(cls, given: object, workers: int | None, work: Path) -> Self:
        """Makes a runner from the user's `beam_options`, or says why they cannot work."""
        options = pipeline_options(given, workers or default_workers(_PROCESS_BYTES))
        shares_memory = options.get("direct_running_mode") == "multi_threading"
        if str(work).startswith("ram://") and not shares_memory:
            raise DataError("Beam's workers cannot see ram://. Use storage that they all share.")
        if is_dask(options["runner"]):
            check_dask_scheduler(options)
        return cls(options, work.absolute())

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        if not _is_worth_a_pipeline(tasks):
            yield from ThreadRunner()(stage, tasks)
            return
        folder = self.work / f"tasks-{uuid.uuid4().hex}"
        files = task_files.write_tasks(folder, tasks)
        with self._running(stage, files) as job, progress_bar(stage, tasks) as bar:
            for file, task in zip(files, tasks, strict=True):
                yield _result_of(_wait_for_outcome(file, job))
                bar.update(task.size)
        retry(partial(paths.remove_folder, folder))

    @contextlib.contextmanager
    def _running(self, stage: str, files: list[str]) -> Iterator[Job]:
        """Runs a pipeline over the task files. Leaving the block calls off the remaining tasks.

        It then waits for the tasks that are running, unless it has to cancel the job.
        """
        job = Job(self.options)
        try:
            with job.started(stage, files, task_files.run_task):
                yield job
        except (KeyboardInterrupt, Outage):
            job.cancel()
            raise
        finally:
            with contextlib.suppress(OSError):  # The tasks then run, which does no harm.
                paths.remove_files(files)  # Workers pass over a task that is gone, on any runner.
            job.wait()


def _is_worth_a_pipeline(tasks: Sequence[Task[Result]]) -> bool:
    """Tells whether a stage would take this machine longer than a pipeline takes to start."""
    if len(tasks) < 2:
        return False
    size = sum(task.size for task in tasks)
    if all(task.is_io_bound for task in tasks):
        return size >= tuning.beam_io_stage_bytes
    return size >= tuning.beam_stage_bytes


def _wait_for_outcome(task_file: str, job: Job) -> task_files.Outcome:
    """Looks for a task's outcome until it is there, or the job has ended without it."""
    storage = paths.storage_for(task_file)
    deadline = None
    while True:
        has_ended = job.end.done()  # Asked first, since the outcome may come just before the end.
        outcome = retry(partial(task_files.read_outcome, task_file))
        if outcome is not None:
            return outcome
        if has_ended and (failure := job.end.exception()):
            raise failure_of(failure) from failure
        if has_ended and deadline is None:
            # NFS remembers for a while that a name was missing. A listing mostly ends that.
            retry(partial(paths.entries, paths.as_path(task_file).parent))
            logging.getLogger("shardsmith").info("Waiting for the results of an ended job.")
            deadline = time.monotonic() + (0 if storage.is_remote else tuning.stale_name_seconds)
        elif deadline is not None and time.monotonic() > deadline:
            raise failure_of("it left a task undone")
        time.sleep(storage.poll_seconds)


def _result_of(outcome: task_files.Outcome) -> Any:
    """Returns a task's result, or raises its error, with advice if the worker lacks something."""
    error = outcome.error
    if error is None:
        return outcome.result
    if isinstance(error, ModuleNotFoundError):
        raise failure_of(f"a worker cannot import {error.name}. Install it there.") from error
    if isinstance(error, FileNotFoundError) and error.filename and paths.exists(error.filename):
        raise failure_of(f"a worker cannot see {paths.absolute(error.filename)}.") from error
    raise error
