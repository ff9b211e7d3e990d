"""The same builds on Beam: in local processes, and on a Dask cluster on loopback."""

import os
import signal
import socket
import time
from typing import NamedTuple

import apache_beam
import distributed
import pytest
import tensorflow_datasets as tfds

import shardsmith
from benchmarks.scaling import cluster as dask_cluster
from shardsmith.shards.runners.beam_options import DASK_RUNNER, pipeline_options
from tests.helpers import column, run, shard_bytes

JOBS = ["text_table", "nested_sequences", "image_metadata", "product_images", "grid_pairs"]
SPLITS = {"train": 0.6, "test": 0.4}


class Cluster(NamedTuple):
    address: str
    worker_pids: list[int]

    @property
    def beam_options(self):
        return f"dask={self.address}"

    def executed_counts(self):
        """Returns how many tasks each worker has run."""
        with distributed.Client(self.address) as client:
            return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as (address, worker_pids):
        yield Cluster(address, worker_pids)


@pytest.fixture
def small_pieces(tune):
    """Gives a small build many tasks and bands, and sends every stage of it to Beam."""
    tune(piece_bytes=500, slice_bytes=500, band_bytes=1000, beam_stage_bytes=1)


@pytest.mark.parametrize("job", JOBS)
def test_every_runner_gives_the_same_bytes(samples, tmp_path, cluster, small_pieces, job):
    def build_shards(folder, beam_options):
        builder = tfds.builder(
            job, data_dir=tmp_path / folder, splits=SPLITS, num_shards=2, beam_options=beam_options
        )
        config = tfds.download.DownloadConfig(manual_dir=samples[job])
        builder.download_and_prepare(download_config=config)
        return shard_bytes(builder)

    from_threads = build_shards("threads", None)
    assert len(from_threads) == 4
    assert build_shards("processes", "processes") == from_threads
    assert build_shards("dask", cluster.beam_options) == from_threads


def test_tfds_build_takes_pipeline_options_and_uses_both_workers(write, source, data_dir, cluster):
    row_count = 900_000
    write("data.csv", "text\n" + '"two\nlines"\n' * row_count)
    options = f"runner={DASK_RUNNER},dask_client_address={cluster.address}"
    before = cluster.executed_counts()
    result = run(
        *("tfds", "build", "text_table", "--imports", "shardsmith", "--manual_dir", source),
        *("--data_dir", data_dir, "--beam_pipeline_options", options),
    )
    assert result.returncode == 0, result.stderr

    after = cluster.executed_counts()
    busy_workers = [worker for worker in after if after[worker] > before[worker]]
    assert len(busy_workers) == 2
    (batch,) = shardsmith.load("text_table", data_dir=data_dir, batch_size=row_count)
    assert set(batch["text"].numpy()) == {b"two\nlines"}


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


def test_a_scheduler_that_does_not_answer_is_named(write, refusal, tune):
    tune(dask_connect_seconds=1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        _, port = silent.getsockname()
        address = f"tcp://127.0.0.1:{port}"
        message = refusal(write("a.csv", "x\n1\n"), beam_options=f"dask={address}")
    assert f"No Dask scheduler answers at {address}" in message


@pytest.fixture
def no_pipelines(monkeypatch):
    """Makes sure that a check which fails to refuse cannot start Beam's default runner."""
    monkeypatch.delattr(apache_beam, "Pipeline")


def test_a_build_refuses_beams_default_runner(write, refusal, no_pipelines):
    message = refusal(write("a.csv", "x\n1\n"), beam_options="runner=DirectRunner")
    assert "must name a runner" in message


def test_options_without_a_runner_are_refused(no_pipelines):
    with pytest.raises(shardsmith.DataError, match="must name a runner"):
        pipeline_options("direct_num_workers=2", workers=1)


def test_a_build_survives_a_worker_that_is_killed(write, data_dir, tmp_path, cluster, small_pieces):
    """It comes last, since it leaves the cluster one worker."""
    doomed_pid = cluster.worker_pids[0]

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
    assert used_pids == set(cluster.worker_pids)
    assert sorted(column(builder, "x")) == list(range(1500))
