"""Runs a build's tasks on Apache Beam: one pipeline for each stage, one element for each task.

Tasks and their outcomes travel as files, so that a pipeline is only `Create | Map`. That runs the
same on every runner, and no row ever becomes a Beam element.
"""

import concurrent.futures
import contextlib
import dataclasses
import logging
import pickle
import threading
import time
import uuid
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import apache_beam as beam
import cloudpickle
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions

from shardsmith.core.tasks import Result, Task
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, short_repr
from shardsmith.shards.runners.threads import ThreadRunner, available_cores, progress_bar
from shardsmith.storage import paths

_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
_UNPICKLING = threading.Lock()


@dataclasses.dataclass(frozen=True)
class BeamRunner:
    options: dict[str, Any]
    work: Path

    @classmethod
    def of(cls, given: Any, workers: int | None, work: Path) -> Self:
        options = _pipeline_options(given, workers or available_cores())
        if (
            str(work).startswith("ram://")
            and options.get("direct_running_mode") != "multi_threading"
        ):
            raise DataError("Beam's workers cannot see ram://. Use storage that they all share.")
        if options["runner"] == _DASK:
            _check_scheduler(options)
        return cls(options, work.absolute())

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        few = (
            tuning.beam_io_stage_bytes
            if all(task.is_io_bound for task in tasks)
            else tuning.beam_stage_bytes
        )
        if len(tasks) < 2 or sum(task.size for task in tasks) < few:
            yield from ThreadRunner()(stage, tasks)
            return
        paths.make_folder(folder := self.work / f"tasks-{uuid.uuid4().hex}")
        files = [str(folder / str(number)) for number in range(len(tasks))]
        for file, task in zip(files, tasks, strict=True):
            paths.write_bytes(file, cloudpickle.dumps(task.call))
        with self._running(stage, files) as pipeline, progress_bar(stage, tasks) as bar:
            for file, task in zip(files, tasks, strict=True):
                yield _awaited(file, pipeline)
                bar.update(task.size)
        paths.remove_folder(folder)

    @contextlib.contextmanager
    def _running(self, stage: str, files: list[str]) -> Iterator[concurrent.futures.Future[None]]:
        ended: concurrent.futures.Future[None] = concurrent.futures.Future()

        def run() -> None:
            try:
                pipeline = beam.Pipeline(options=PipelineOptions([], **self.options))
                _ = pipeline | beam.Create(files) | stage >> beam.Map(_run_task)
                result = pipeline.run()
                with getattr(result, "client", contextlib.nullcontext()):  # Dask's stays open.
                    result.wait_until_finish()
                ended.set_result(None)
            except BaseException as error:
                ended.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        is_interrupted = False
        try:
            yield ended
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            paths.remove_files(files)  # Workers pass over a task that is gone, on any runner.
            if not is_interrupted:
                ended.exception()


def _run_task(file: str) -> None:
    """A task's error is an outcome too. Raised here, a runner would retry it and then wrap it."""
    if not paths.exists(file):
        return
    outcome: tuple[Any, Exception | None]
    try:
        # A builder from a script comes as its code, which must not register its name again.
        with _UNPICKLING, tfds.core.registered.skip_registration():
            call = pickle.loads(paths.read_bytes(file))
        outcome = call(), None
    except Exception as error:
        outcome = None, error
    paths.write_bytes(f"{file}.outcome", cloudpickle.dumps(outcome))


def _awaited(file: str, pipeline: concurrent.futures.Future[None]) -> Any:
    while True:
        has_ended = pipeline.done()
        if paths.exists(f"{file}.outcome"):
            result, error = pickle.loads(paths.read_bytes(f"{file}.outcome"))
            if error is not None:
                raise error
            return result
        if has_ended:
            failure = pipeline.exception()
            why = "".join(str(failure or "it left a task undone").strip().splitlines()[-1:])
            raise DataError(
                f"The Beam pipeline failed: {why or repr(failure)}\nEvery worker needs "
                "this version of shardsmith, and the sources and data_dir at the same paths."
            ) from failure
        time.sleep(paths.storage_for(file).poll_seconds)


def _pipeline_options(given: Any, workers: int) -> dict[str, Any]:
    if isinstance(given, str):
        name, _, address = given.partition("=")
        given = {
            "processes": {
                "runner": "FnApiRunner",
                "direct_num_workers": workers,
                "direct_running_mode": "multi_processing",
            },
            "dask": {"runner": _DASK, "dask_client_address": address or None},
        }.get(name) or given.split(",")
    if isinstance(given, Mapping):
        given = [
            name if value is True else f"{name}={value}" for name, value in given.items() if value
        ]
    if isinstance(given, list | tuple):
        given = PipelineOptions([f"--{str(flag).lstrip('-')}" for flag in given])
    if not isinstance(given, PipelineOptions):
        raise DataError(f"beam_options must be text or PipelineOptions, not {short_repr(given)}.")
    with contextlib.suppress(ImportError):
        import apache_beam.runners.dask.dask_runner  # noqa: F401 (It defines Dask's options.)
    options = given.get_all_options(drop_default=True, retain_unknown_options=True)
    runner = str(options.get("runner", "DirectRunner"))
    if runner.lower().removesuffix("runner") == "direct":
        raise DataError(
            "beam_options must name a runner, since Beam's default one downloads a program. "
            "Use processes, dask=ADDRESS, or runner=... with that runner's options."
        )
    if "dask" in runner.lower():
        # Dask's default would hand 128 tasks to one worker.
        sizing = {} if "npartitions" in options else {"partition_size": 1}
        return {**sizing, **options, "runner": _DASK}
    try:
        beam.runners.create_runner(runner)
    except (ValueError, ImportError, AttributeError) as error:
        raise DataError(f"Beam cannot use the runner {runner!r}: {error}") from None
    return options


def _check_scheduler(options: dict[str, Any]) -> None:
    try:
        import distributed
    except ImportError:
        raise DataError("Dask is not installed. Install shardsmith with its dask extra.") from None
    where = {name: options[name] for name in ("address", "scheduler_file") if name in options}
    if not where:
        raise DataError("Give Dask's scheduler, as in beam_options dask=tcp://HOST:8786.")
    try:
        with distributed.Client(
            **where, timeout=options.get("timeout", tuning.dask_connect_seconds)
        ) as client:
            if not client.nthreads():
                logging.getLogger("shardsmith").warning("Waiting for a Dask worker to join.")
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {next(iter(where.values()))} ({error}). "
            "Start one with `dask scheduler`, or mend the address."
        ) from None
