"""Starts one Beam pipeline, tells when it has ended, and cancels it."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.portability.job_server import StopOnExitJobServer

from shardsmith.errors import PipelineFailure
from shardsmith.shards.runners.beam_options import is_dask


class Job:
    """Runs a function over some files on Beam, while the caller goes on.

    Attributes:
        end: Is done once the pipeline has ended, and holds its error if it failed.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        self.end: Future[None] = Future()
        self._options = options
        self._result: Any = None  # Each runner has its own class of result.
        self._watcher: threading.Thread | None = None
        self._is_cancelled = False

    @contextlib.contextmanager
    def started(self, name: str, files: list[str], run: Callable[[str], None]) -> Iterator[None]:
        """Submits the pipeline. Within the block, Ctrl-C leaves a chance to cancel it."""
        try:
            pipeline = beam.Pipeline(options=PipelineOptions([], **self._options))
            _ = pipeline | beam.Create(files) | name >> beam.Map(run)
            # Flink and Spark set a signal handler here, which only the main thread may do.
            # FnApiRunner would not return before the end, so it is left to the other thread.
            if not isinstance(pipeline.runner, FnApiRunner):
                self._result = pipeline.run()
        except Exception as error:
            raise failure_of(error) from error
        # A pool's thread would keep the process from ending after Ctrl-C.
        self._watcher = threading.Thread(target=self._watch, args=[pipeline], daemon=True)
        self._watcher.start()
        with _before_job_server_stops(self.cancel):
            yield

    def cancel(self) -> None:
        """Asks the runner to stop the job, unless it has ended."""
        if self._is_cancelled:
            return
        self._is_cancelled = True
        if self._result is None or self.end.done():
            return
        try:
            self._result.cancel()
        except Exception as error:  # Each runner has errors of its own.
            logging.getLogger("shardsmith").warning(
                "The Beam job could not be cancelled, and may still be running: %r", error
            )

    def wait(self) -> None:
        """Waits for the end of a job that was started and not cancelled. It raises nothing."""
        if self._watcher is None or self._is_cancelled:
            return
        try:
            self._watcher.join()
        except KeyboardInterrupt:
            self.cancel()
            raise

    def _watch(self, pipeline: beam.Pipeline) -> None:
        try:
            result: Any = self._result or pipeline.run()
            with contextlib.ExitStack() as stack:
                if is_dask(pipeline.runner):
                    stack.callback(result.client.close)  # Beam would leave it open.
                result.wait_until_finish()
            self.end.set_result(None)
        except BaseException as error:
            self.end.set_exception(error)


def failure_of(reason: BaseException | str) -> PipelineFailure:
    """Words a pipeline's failure by its last line, since the text may be a whole traceback."""
    lines = str(reason).strip().splitlines() or [repr(reason)]
    return PipelineFailure(
        f"The Beam pipeline failed: {lines[-1]}\nEvery worker needs this version of shardsmith, "
        "and the sources and data_dir at the same paths. The same command resumes the build."
    )


@contextlib.contextmanager
def _before_job_server_stops(action: Callable[[], None]) -> Iterator[None]:
    """Acts first on Ctrl-C, if Beam's handler would stop the server that takes requests."""
    handler: Any = signal.getsignal(signal.SIGINT)
    is_beams = isinstance(getattr(handler, "__self__", None), StopOnExitJobServer)
    if not is_beams or threading.current_thread() is not threading.main_thread():
        yield
        return

    def act_and_hand_on(*arguments: object) -> None:
        action()
        handler(*arguments)

    signal.signal(signal.SIGINT, act_and_hand_on)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
