"""The same builds on Beam: in local processes, and on a Dask cluster on loopback."""

import os
import signal
import socket
import time
from pathlib import Path
from typing import NamedTuple

import distributed
import pytest
import tensorflow_datasets as tfds

import shardsmith
from benchmarks.scaling import cluster as dask_cluster
from shardsmith.shards.runners.beam_options import DASK_RUNNER
from tests.helpers import column, run, shard_bytes

JOBS = ["text_table", "nested_sequences", "image_metadata", "product_images", "grid_pairs"]
SPLITS = {"train": 0.6, "test": 0.4}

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
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as (address, _):
        yield Cluster(address)


@pytest.fixture
def small_pieces(tune):
    """Gives a small build many tasks and bands, and sends every stage of it to Beam."""
    tune(piece_bytes=500, slice_bytes=500, band_bytes=1000, beam_stage_bytes=1)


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
    options |= {"data_dir": tmp_path / "other", "beam_options": "processes"}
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


def test_a_scheduler_that_does_not_answer_is_named(write, refusal, tune):
    tune(dask_connect_seconds=1)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        _, port = silent.getsockname()
        address = f"tcp://127.0.0.1:{port}"
        message = refusal(write("a.csv", "x\n1\n"), beam_options=f"dask={address}")
    assert f"No Dask scheduler answers at {address}" in message


def test_a_build_survives_a_worker_that_is_killed(write, data_dir, tmp_path, cluster, small_pieces):
    """It comes last, since it leaves the cluster one worker."""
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
