"""The same builds on Beam: in local processes, and on a Dask cluster on loopback."""

import os
import socket
import time

import distributed
import pytest
import tensorflow_datasets as tfds

import shardsmith
from benchmarks.scaling import cluster as dask_cluster
from tests.helpers import column, run, shard_bytes

SPLITS = {"train": 0.6, "test": 0.4}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and the two workers' process ids."""
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as started:
        yield started


@pytest.fixture
def small_pieces(tune):
    tune(piece_bytes=500)
    tune(slice_bytes=500)
    tune(band_bytes=1000)
    tune(beam_stage_bytes=1)


@pytest.mark.parametrize(
    "job", ["text_table", "nested_sequences", "image_metadata", "product_images", "grid_pairs"]
)
def test_same_bytes_from_every_runner(samples, tmp_path, cluster, small_pieces, job):
    found = []
    for number, runner in enumerate([None, "processes", f"dask={cluster[0]}"]):
        builder = tfds.builder(
            job, data_dir=tmp_path / str(number), splits=SPLITS, num_shards=2, beam_options=runner
        )
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(manual_dir=samples[job])
        )
        found.append(shard_bytes(builder))
    assert len(found[0]) == 4
    assert found[0] == found[1] == found[2]


def test_tfds_build_with_pipeline_options(write, source, data_dir, cluster):
    write("data.csv", "text\n" + '"two\nlines"\n' * 900_000)
    options = (
        f"runner=apache_beam.runners.dask.dask_runner.DaskRunner,dask_client_address={cluster[0]}"
    )
    with distributed.Client(cluster[0]) as client:

        def done():
            return client.run(lambda dask_worker: dask_worker.state.executed_count)

        before = done()
        result = run(
            *("tfds", "build", "text_table", "--imports", "shardsmith", "--manual_dir", source),
            *("--data_dir", data_dir, "--beam_pipeline_options", options),
        )
        assert result.returncode == 0, result.stderr
        assert [count > before[worker] for worker, count in done().items()] == [True, True]
    batches = shardsmith.load("text_table", data_dir=data_dir, batch_size=900_000)
    assert [set(batch["text"].numpy()) for batch in batches] == [{b"two\nlines"}]


def test_a_workers_error_is_the_local_one(write, build, cluster, small_pieces, tune):
    path = write("a.csv", "a,b\n" + "x,y\n" * 70_000 + '1,"open\n')
    errors = []
    for runner in (None, f"dask={cluster[0]}"):
        with pytest.raises(shardsmith.DataError) as raised:
            tune(piece_bytes=100_000)
            build(path, beam_options=runner)
        errors.append((str(raised.value), raised.value.problems))
    assert errors[0] == errors[1]
    assert errors[0][1][0].line == 70_002


def test_unreachable_scheduler_and_unnamed_runner(write, refusal, tune):
    tune(dask_connect_seconds=1)
    path = write("a.csv", "x\n1\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refusal(
            path, beam_options=f"dask={address}"
        )
    assert "must name a runner" in refusal(path, beam_options="direct_num_workers=2")


def test_a_worker_is_killed_in_mid_job(write, data_dir, tmp_path, cluster, small_pieces):
    """It is last, since it leaves the cluster one worker."""
    doomed, marks = cluster[1][0], tmp_path

    class Fatal(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            (marks / f"worker-{os.getpid()}").touch()
            if os.getpid() == doomed:
                os.kill(doomed, 9)
            time.sleep(0.2)
            return frame

    path = write("a.csv", "x\n" + "".join(f"{n}\n" for n in range(1500)))
    builder = Fatal(path, data_dir=data_dir, beam_options=f"dask={cluster[0]}")
    builder.download_and_prepare()
    assert {path.name for path in tmp_path.glob("worker-*")} == {
        f"worker-{pid}" for pid in cluster[1]
    }
    assert sorted(column(builder, "x")) == [*range(1500)]
