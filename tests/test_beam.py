"""The same builds on Beam: in local processes, on a Dask cluster, and through a job server."""

import concurrent.futures
import dataclasses
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import distributed
import pytest
import tensorflow_datasets as tfds

import shardsmith
from benchmarks.scaling import cluster as dask_cluster
from shardsmith.core.tasks import Task
from shardsmith.shards.runners import task_files
from shardsmith.shards.runners.beam import BeamRunner
from shardsmith.shards.runners.beam_options import DASK_RUNNER
from shardsmith.storage import paths
from tests.helpers import column, run, shard_bytes

JOBS = ["text_table", "nested_sequences", "image_metadata", "product_images", "grid_pairs"]
SPLITS = {"train": 0.6, "test": 0.4}
PATIENCE_SECONDS = 180

BUILDER_FILE = """
import shardsmith
from shardsmith.core.tuning import tuning

from .wording import shout

tuning.piece_bytes = 10_000


class Builder(shardsmith.TableBuilder):
    def transform(self, frame):
        return frame.assign(text=shout(frame.text))
"""
WORDING_FILE = """
import time

def shout(texts):
    time.sleep(0.1)  # So that one worker cannot take all the tasks.
    return texts.str.upper()
"""


class Cluster(NamedTuple):
    address: str

    @property
    def beam_options(self):
        return f"dask={self.address}"

    def on_each_worker(self, function):
        """Returns what a function gives on each worker that is alive."""
        with distributed.Client(self.address) as client:
            return list(client.run(function).values())

    def executed_counts(self):
        """Returns how many tasks each worker has run, by its process id."""
        return dict(
            self.on_each_worker(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count))
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Three workers, each in its own folder. The last two tests kill one each."""
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=3) as (address, _):
        yield Cluster(address)


@pytest.fixture
def small_pieces(tune):
    """Gives a small build many tasks and levels, and sends every stage of it to Beam."""
    tune(piece_bytes=500, pile_bytes=2000, fan_out_bits=2, beam_stage_bytes=1)


@pytest.mark.parametrize("job", JOBS)
def test_dask_gives_the_bytes_of_threads(samples, tmp_path, cluster, small_pieces, job):
    def build_shards(folder, beam_options):
        builder = tfds.builder(
            job, data_dir=tmp_path / folder, splits=SPLITS, num_shards=2, beam_options=beam_options
        )
        config = tfds.download.DownloadConfig(manual_dir=samples[job])
        builder.download_and_prepare(download_config=config)
        return shard_bytes(builder)

    from_threads = build_shards("threads", None)
    assert len(from_threads) == 4
    assert build_shards("dask", cluster.beam_options) == from_threads


def test_processes_give_the_bytes_of_threads(samples, build, tmp_path, small_pieces):
    """One job is enough: the tasks are those that Dask gets, and each stage starts Python anew."""
    options = {"name": "a", "shuffle": True, "num_shards": 2}
    from_threads = shard_bytes(build(samples["text_table"], **options))
    options |= {"data_dir": tmp_path / "other", "beam_options": "processes", "workers": 1}
    assert shard_bytes(build(samples["text_table"], **options)) == from_threads


def test_tfds_build_sends_a_files_hook_to_every_worker(write, source, data_dir, cluster):
    row_count = 10_000
    table = write("rows/data.csv", "text\n" + '"two\nlines"\n' * row_count)
    builder_file = write("loud/loud_dataset_builder.py", BUILDER_FILE)
    write("loud/wording.py", WORDING_FILE)
    write("loud/__init__.py", "")
    options = f"runner={DASK_RUNNER},dask_client_address={cluster.address}"
    before = cluster.executed_counts()
    result = run(
        *("tfds", "build", builder_file, "--manual_dir", table.parent),
        *("--data_dir", data_dir, "--beam_pipeline_options", options),
    )
    assert result.returncode == 0, result.stderr

    after = cluster.executed_counts()
    assert [pid for pid in after if after[pid] == before[pid]] == []
    (batch,) = shardsmith.load("loud", data_dir=data_dir, batch_size=row_count)
    assert batch["text"].numpy().tolist() == [b"TWO\nLINES"] * row_count


def test_relative_paths_are_the_drivers(write, build, cluster, small_pieces, monkeypatch):
    cluster.on_each_worker(lambda: Path("a.csv").write_text("x\n" + "0\n" * 1000))  # An older copy.
    monkeypatch.chdir(write("a.csv", "x\n" + "1\n" * 1000).parent)
    builder = build("a.csv", data_dir="built", beam_options=cluster.beam_options)
    assert column(builder, "x") == [1] * 1000


def test_a_workers_error_is_the_local_one(write, build, cluster, small_pieces, tune):
    tune(piece_bytes=100_000)
    path = write("a.csv", "a,b\n" + "x,y\n" * 70_000 + '1,"open\n')
    with pytest.raises(shardsmith.DataError) as local:
        build(path)
    with pytest.raises(shardsmith.DataError) as on_dask:
        build(path, beam_options=cluster.beam_options)
    assert str(on_dask.value) == str(local.value)
    assert on_dask.value.problems == local.value.problems
    assert on_dask.value.problems[0].line == 70_002


def test_ctrl_c_leaves_the_scheduler_no_work(cluster, tmp_path, monkeypatch, warned):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(task_files, "read_outcome", interrupt)
    monkeypatch.setattr(paths, "remove_files", list)  # That too would call the tasks off.
    tasks = [Task(partial(time.sleep, 1), size=1 << 20)] * 100
    # A client that connects while the scheduler is announcing cancelled tasks fails its handshake.
    with distributed.Client(cluster.address, set_as_default=False) as client:
        with pytest.raises(KeyboardInterrupt):
            list(BeamRunner.of(cluster.beam_options, None, tmp_path)("Sleeping", tasks))
        for _ in range(50):  # The request takes a moment to arrive, and the tasks far longer.
            task_count = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            time.sleep(0.1 if task_count else 0)
    assert task_count == 0
    assert warned() == ""


def test_a_scheduler_that_does_not_answer_is_named(write, refusal, tune):
    tune(dask_connect_seconds=1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        _, port = silent.getsockname()
        address = f"tcp://127.0.0.1:{port}"
        message = refusal(write("a.csv", "x\n1\n"), beam_options=f"dask={address}")
    assert f"No Dask scheduler answers at {address}" in message


# From S3 to S3.


@pytest.fixture
def on_s3(samples, build, bucket, s3_server, small_pieces):
    """Builds a job from S3 to S3, and from disk to disk on threads. Returns the shards of both."""

    def on_s3(job, beam_options):
        options = {"name": "a", "shuffle": True, "splits": SPLITS, "num_shards": 2}
        local = shard_bytes(build(samples[job], **options))
        assert len(local) == 4
        s3_server.upload(samples[job], f"{bucket}/in")
        build(f"{bucket}/in", data_dir=f"{bucket}/data", beam_options=beam_options, **options)
        files = s3_server.files(f"{bucket}/data/a/1.0.0")
        return {name: files[name] for name in files if "-of-" in name}, local

    return on_s3


@pytest.fixture
def cluster_on_s3(cluster, s3_server, tune):
    """The cluster, with the server's settings and the patience that a slow restart takes."""
    settings, waits = s3_server.environment, (1,) * PATIENCE_SECONDS

    def prepare():
        from shardsmith.core.tuning import tuning

        os.environ.update(settings)
        tuning.retry_seconds = waits

    cluster.on_each_worker(prepare)
    tune(retry_seconds=waits)
    return cluster


def wait_for(file):
    """Returns the text of a file that another process is about to write."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (file.exists() and file.read_text()):
        assert time.monotonic() < deadline, f"{file} did not appear."
        time.sleep(0.05)
    return file.read_text()


@pytest.fixture
def job_server(tmp_path):
    """The address of Beam's own server for portable jobs, which Flink and Spark also take."""
    module = "apache_beam.runners.portability.local_job_service_main"
    command = [sys.executable, "-m", module, "--port_file", "port", "--staging_dir", "."]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            yield f"localhost:{wait_for(tmp_path / 'port')}"
        finally:
            server.kill()


def test_the_portable_runner_builds_the_local_bytes_on_s3(on_s3, job_server):
    options = f"runner=PortableRunner,job_endpoint={job_server},environment_type=LOOPBACK"
    no_pip_freeze = "experiments=disable_logging_submission_environment"
    stored, local = on_s3("text_table", f"{options},{no_pip_freeze}")
    assert stored == local


@pytest.mark.parametrize("job", ["text_table", "product_images"])
def test_dask_builds_the_local_bytes_on_s3(on_s3, cluster_on_s3, job):
    stored, local = on_s3(job, cluster_on_s3.beam_options)
    assert stored == local


def test_a_build_on_s3_survives_a_killed_worker_and_a_restarted_server(
    on_s3, cluster_on_s3, s3_server, tmp_path, monkeypatch
):
    pid_file = tmp_path / "doomed"
    run_stage = BeamRunner.__call__

    def hang_the_first_time(call):
        result = call()
        if not pid_file.exists():
            pid_file.write_text(str(os.getpid()))
            time.sleep(PATIENCE_SECONDS)
        return result

    def with_a_hanging_task(runner, stage, tasks):
        if stage == "Encoding":
            tasks = list(tasks)
            tasks[1] = dataclasses.replace(
                tasks[1], call=partial(hang_the_first_time, tasks[1].call)
            )
        return run_stage(runner, stage, tasks)

    def wreak_havoc():
        doomed_pid = int(wait_for(pid_file))
        assert doomed_pid in worker_pids
        s3_server.stop()
        os.kill(doomed_pid, signal.SIGKILL)
        time.sleep(3)  # Another worker takes the task, and finds no server.
        s3_server.start()

    worker_pids = cluster_on_s3.executed_counts()
    monkeypatch.setattr(BeamRunner, "__call__", with_a_hanging_task)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        havoc = pool.submit(wreak_havoc)
        stored, local = on_s3("text_table", cluster_on_s3.beam_options)
    havoc.result()
    assert stored == local


def test_a_build_survives_a_worker_that_is_killed(write, data_dir, tmp_path, cluster, small_pieces):
    pids = list(cluster.executed_counts())
    doomed_pid = pids[0]

    class Fatal(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            (tmp_path / f"{os.getpid()}.worker").touch()
            if os.getpid() == doomed_pid:
                os.kill(doomed_pid, signal.SIGKILL)
            time.sleep(0.2)  # So that one worker cannot take all the tasks.
            return frame

    path = write("a.csv", "x\n" + "".join(f"{n}\n" for n in range(1500)))
    builder = Fatal(path, data_dir=data_dir, beam_options=cluster.beam_options)
    builder.download_and_prepare()
    used_pids = {int(mark.stem) for mark in tmp_path.glob("*.worker")}
    assert used_pids == set(pids)
    assert sorted(column(builder, "x")) == list(range(1500))
