"""Beam's options, and how a job starts and ends. The runners are mocks, or run in this process."""

import concurrent.futures
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

import apache_beam as beam
import pytest
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner
from apache_beam.runners.portability import flink_runner, job_server, spark_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.utils import subprocess_server

import shardsmith
from shardsmith.core.tasks import Task
from shardsmith.shards.runners import pickling, task_files
from shardsmith.shards.runners.beam import BeamRunner
from shardsmith.shards.runners.beam_options import pipeline_options
from shardsmith.storage import paths
from tests.helpers import column

IN_PROCESS = "runner=FnApiRunner"
NUMBERS = list(range(100))
PATIENCE_SECONDS = 20


@pytest.fixture
def run_stage(tmp_path):
    """Runs two tasks on Beam, which return 0 and 1 unless they are to call something else."""

    def run_stage(beam_options, call=int):
        tasks = [Task(partial(call, number), size=1 << 20) for number in range(2)]
        return list(BeamRunner.of(beam_options, 1, tmp_path / "work")("Counting", tasks))

    return run_stage


@pytest.fixture
def table(write, tune):
    tune(beam_stage_bytes=1)
    return write("a.csv", "\n".join(map(str, ["x", *NUMBERS])))


# Options.


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"use_public_ips": False}, {"use_public_ips": False}),
        ({"pipeline_type_check": False}, {"pipeline_type_check": False}),
        ({"experiments": ["a", "b"]}, {"experiments": ["a", "b"]}),
        ({"direct_num_workers": 0}, {"direct_num_workers": 0}),
        ({"streaming": True, "project": None, "no_auth": False}, {"streaming": True}),
        ({"transform_name_mapping": {"a": "b"}}, {"transform_name_mapping": {"a": "b"}}),
        ("use_public_ips=False,streaming", {"use_public_ips": False, "streaming": True}),
        ("experiments=a,experiments=b", {"experiments": ["a", "b"]}),
        ('labels={"a":"1","b":"2"}', {"labels": ['{"a":"1","b":"2"}']}),
        ("job_name=false", {"job_name": "false"}),
        (["--project", "p", "streaming"], {"project": "p", "streaming": True}),
        (["--no_use_public_ips"], {"use_public_ips": False}),
    ],
    ids=str,
)
def test_an_option_reaches_beam_as_it_was_given(given, expected):
    if isinstance(given, dict):
        given = given | {"runner": "FnApiRunner"}
    else:
        given = f"{IN_PROCESS},{given}" if isinstance(given, str) else [IN_PROCESS, *given]
    assert pipeline_options(given, workers=1) == expected | {"runner": "FnApiRunner"}


def test_an_option_that_beam_cannot_read_is_refused():
    with pytest.raises(shardsmith.DataError, match="Beam cannot read its options"):
        pipeline_options(f"{IN_PROCESS},direct_num_workers=many", workers=1)


@pytest.mark.parametrize(
    "given",
    ["direct_num_workers=2", "runner=DirectRunner", {"runner": beam.runners.DirectRunner()}],
)
def test_beams_default_runner_is_refused(given, table, refusal, monkeypatch):
    monkeypatch.delattr(beam, "Pipeline")  # A check that fails to refuse must not start it.
    assert "must name a runner" in refusal(table, beam_options=given)


def test_tfds_can_give_a_runner_as_an_object_beside_options(table, data_dir):
    job_names = set()

    class Recording(FnApiRunner):
        def run_pipeline(self, pipeline, options):
            job_names.add(options.get_all_options()["job_name"])
            return super().run_pipeline(pipeline, options)

    options = PipelineOptions(["--job_name=mine"])
    config = tfds.download.DownloadConfig(beam_runner=Recording(), beam_options=options)
    builder = tfds.builder("text_table", source=table, data_dir=data_dir, num_shards=2)
    builder.download_and_prepare(download_config=config)
    assert job_names == {"mine"}


# Starting and cancelling.


@pytest.fixture
def ctrl_c_handler():
    """Gives Ctrl-C its usual meaning, and afterwards drops any handler that Beam has set."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.parametrize("runner", ["FlinkRunner", "SparkRunner"])
def test_a_runner_can_start_its_job_server(runner, run_stage, monkeypatch, ctrl_c_handler):
    """Beam's own job service stands in for the Java one, which would be downloaded."""
    monkeypatch.delattr(subprocess_server, "JavaJarServer")
    monkeypatch.setattr(flink_runner, "FlinkJarJobServer", lambda _: job_server.EmbeddedJobServer())
    monkeypatch.setattr(spark_runner, "SparkJarJobServer", lambda _: job_server.EmbeddedJobServer())
    monkeypatch.setattr(spark_runner, "JOB_SERVER_CACHE", {})
    quick = "experiments=disable_logging_submission_environment"
    assert run_stage(f"runner={runner},environment_type=LOOPBACK,{quick}") == [0, 1]


class StuckCluster(beam.runners.PipelineRunner):
    """Stands for a remote job and its server. The user tires of it, and presses Ctrl-C."""

    def __init__(self, has_own_server):
        self.events = []
        self._has_own_server = has_own_server
        self._cancelled = threading.Event()

    def run_pipeline(self, pipeline, options):
        if self._has_own_server:
            job_server.StopOnExitJobServer(self).start()
        return self

    def start(self):
        pass

    def stop(self):
        self.events.append("server stopped")

    def wait_until_finish(self):
        self._cancelled.wait(PATIENCE_SECONDS)

    def cancel(self):
        self.events.append("job cancelled")
        self._cancelled.set()


@pytest.mark.parametrize(
    ("has_own_server", "events"),
    [(False, ["job cancelled"]), (True, ["job cancelled", "server stopped"])],
)
def test_ctrl_c_cancels_the_job(has_own_server, events, run_stage, monkeypatch, ctrl_c_handler):
    cluster = StuckCluster(has_own_server)
    monkeypatch.setattr(task_files, "read_outcome", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run_stage({"runner": cluster})
    assert cluster.events == events


# Ending.


def test_an_outcome_that_nfs_shows_late_is_waited_for(run_stage, monkeypatch):
    read_bytes, entries = paths.read_bytes, paths.entries
    denials = None  # They last until the job has ended, and for three more looks.

    def list_folder(folder):
        nonlocal denials
        denials = iter(range(3))
        return entries(folder)

    def read_or_deny(path):
        if str(path).endswith(".outcome") and (denials is None or next(denials, None) is not None):
            raise FileNotFoundError(path)
        return read_bytes(path)

    monkeypatch.setattr(paths, "entries", list_folder)
    monkeypatch.setattr(paths, "read_bytes", read_or_deny)
    assert run_stage(IN_PROCESS) == [0, 1]


def test_a_task_that_no_worker_did_is_reported(run_stage, monkeypatch, tune):
    tune(stale_name_seconds=0.1)
    monkeypatch.setattr(task_files, "run_task", lambda _: None)
    with pytest.raises(shardsmith.DataError, match="it left a task undone"):
        run_stage(IN_PROCESS)


def test_a_failed_job_leaves_the_build_to_be_resumed(table, build, refusal, caplog):
    class Doomed(BundleBasedDirectRunner):
        def run_pipeline(self, pipeline, options):
            raise RuntimeError("Traceback:\nthe cluster is gone")

    message = refusal(table, name="a", num_shards=2, beam_options={"runner": Doomed()})
    assert "The Beam pipeline failed: the cluster is gone" in message
    with caplog.at_level("INFO", "shardsmith"):
        builder = build(table, name="a", num_shards=2, beam_options=IN_PROCESS)
    assert "Resuming" in caplog.text
    assert column(builder, "x") == NUMBERS


# On a worker.


def test_a_module_that_a_worker_lacks_is_named(run_stage):
    with pytest.raises(shardsmith.DataError, match="a worker cannot import absent_0"):
        run_stage(IN_PROCESS, lambda number: __import__(f"absent_{number}"))


def test_a_worker_without_the_drivers_folder_reads_none_of_its_own_files(
    run_stage, table, monkeypatch
):
    monkeypatch.chdir(table.parent)
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda *given: given[0] != str(table.parent) and access(*given)
    )
    with pytest.raises(shardsmith.DataError, match=f"a worker cannot see {table}"):
        run_stage(IN_PROCESS, lambda _: paths.read_bytes(table.name))


def test_a_task_that_is_done_is_not_run_again(tmp_path):
    (file,) = task_files.write_tasks(tmp_path, [Task(time.monotonic_ns, size=1)])
    task_files.run_task(file)
    first = task_files.read_outcome(file)
    task_files.run_task(file)
    assert task_files.read_outcome(file) == first


def folder_after_a_while():
    time.sleep(0.05)
    return Path.cwd()


def test_threads_of_one_worker_serve_drivers_in_different_folders(tmp_path, monkeypatch):
    folders = [tmp_path / "a", tmp_path / "b"]
    files = []
    for folder in folders:
        folder.mkdir()
        monkeypatch.chdir(folder)
        files += task_files.write_tasks(folder, [Task(folder_after_a_while, size=1)])
    monkeypatch.chdir(tmp_path)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(task_files.run_task, files))
    assert [task_files.read_outcome(file).result for file in files] == folders
    assert Path.cwd() == tmp_path


LOCK = threading.Lock()


def is_locked():
    return LOCK.locked()


def test_code_that_cannot_travel_is_imported():
    (pickled,) = pickling.dump_each([is_locked])
    assert pickling.load(pickled) is is_locked
