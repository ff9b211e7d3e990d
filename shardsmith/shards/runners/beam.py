"""Runs a build's tasks on Apache Beam: one pipeline for each stage, one element for each task.

Tasks and their outcomes travel as files, so that a pipeline is only `Create | Map`. That runs the
same on every runner, and no row ever becomes a Beam element.
"""

import contextlib
import dataclasses
import pickle
import threading
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple, Self

import apache_beam as beam
import cloudpickle
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions

from shardsmith.core.tasks import Result, Task
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.shards.runners.beam_options import (
    DASK_RUNNER,
    check_dask_scheduler,
    pipeline_options,
)
from shardsmith.shards.runners.threads import ThreadRunner, default_workers, progress_bar
from shardsmith.storage import paths

_OUTCOME_SUFFIX = ".outcome"
_PROCESS_BYTES = 500 << 20  # What a worker takes that is a process of its own.
_UNPICKLING = threading.Lock()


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
        if options["runner"] == DASK_RUNNER:
            check_dask_scheduler(options)
        return cls(options, work.absolute())

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        if not _is_worth_a_pipeline(tasks):
            yield from ThreadRunner()(stage, tasks)
            return
        folder = self.work / f"tasks-{uuid.uuid4().hex}"
        paths.make_folder(folder)
        task_files = [str(folder / str(number)) for number in range(len(tasks))]
        for task_file, task in zip(task_files, tasks, strict=True):
            paths.write_bytes(task_file, cloudpickle.dumps(task.call))
        with self._start_pipeline(stage, task_files) as pipeline, progress_bar(stage, tasks) as bar:
            for task_file, task in zip(task_files, tasks, strict=True):
                yield _wait_for_result(task_file, pipeline)
                bar.update(task.size)
        paths.remove_folder(folder)

    @contextlib.contextmanager
    def _start_pipeline(self, stage: str, task_files: list[str]) -> Iterator[Future[None]]:
        """Runs a pipeline in the background, and gives a future of its end.

        Leaving the block calls off the remaining tasks. Except after Ctrl-C, it waits for the end.
        """
        pipeline_end: Future[None] = Future()

        def run_in_background() -> None:
            try:
                self._run_pipeline(stage, task_files)
                pipeline_end.set_result(None)
            except BaseException as error:
                pipeline_end.set_exception(error)

        # A pool's thread would keep the process from ending after Ctrl-C.
        threading.Thread(target=run_in_background, daemon=True).start()
        is_interrupted = False
        try:
            yield pipeline_end
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            paths.remove_files(task_files)  # Workers pass over a task that is gone, on any runner.
            if not is_interrupted:
                pipeline_end.exception()  # This waits, and raises nothing.

    def _run_pipeline(self, stage: str, task_files: list[str]) -> None:
        pipeline = beam.Pipeline(options=PipelineOptions([], **self.options))
        _ = pipeline | beam.Create(task_files) | stage >> beam.Map(_run_task)
        result: Any = pipeline.run()  # Each runner has its own class of result.
        with contextlib.ExitStack() as stack:
            if self.options["runner"] == DASK_RUNNER:
                stack.enter_context(result.client)  # Beam would leave it open.
            result.wait_until_finish()


class _Outcome(NamedTuple):
    """What a task returned, or else what it raised."""

    result: Any = None
    error: Exception | None = None


def _is_worth_a_pipeline(tasks: Sequence[Task[Result]]) -> bool:
    """Tells whether a stage would take this machine longer than a pipeline takes to start."""
    if len(tasks) < 2:
        return False
    size = sum(task.size for task in tasks)
    if all(task.is_io_bound for task in tasks):
        return size >= tuning.beam_io_stage_bytes
    return size >= tuning.beam_stage_bytes


def _run_task(task_file: str) -> None:
    """Runs a task on a worker, and writes its outcome beside it.

    An error is an outcome too. If it were raised here, a runner would retry it and then wrap it.
    """
    if not paths.exists(task_file):
        return
    try:
        # A builder from a script comes as its code, which must not register its name again.
        with _UNPICKLING, tfds.core.registered.skip_registration():
            call = pickle.loads(paths.read_bytes(task_file))
        outcome = _Outcome(result=call())
    except Exception as error:
        outcome = _Outcome(error=error)
    paths.write_bytes(task_file + _OUTCOME_SUFFIX, cloudpickle.dumps(outcome))


def _wait_for_result(task_file: str, pipeline: Future[None]) -> Any:
    """Waits for a task's outcome, and returns its result or raises its error."""
    outcome_file = task_file + _OUTCOME_SUFFIX
    while True:
        has_ended = pipeline.done()  # Asked first, since the outcome may come just before the end.
        if paths.exists(outcome_file):
            break
        if has_ended:
            failure = pipeline.exception()
            raise DataError(
                f"The Beam pipeline failed: {_describe_failure(failure)}\nEvery worker needs "
                "this version of shardsmith, and the sources and data_dir at the same paths."
            ) from failure
        time.sleep(paths.storage_for(outcome_file).poll_seconds)
    outcome: _Outcome = pickle.loads(paths.read_bytes(outcome_file))
    if outcome.error is not None:
        raise outcome.error
    return outcome.result


def _describe_failure(failure: BaseException | None) -> str:
    """Returns the last line of a pipeline's error, whose text may be a whole traceback."""
    if failure is None:
        return "it left a task undone"
    lines = str(failure).strip().splitlines()
    return lines[-1] if lines else repr(failure)
