"""A dataset is never lost, doubled or stale, whatever happens to its build."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.builders import pipeline
from shardsmith.shards import formats
from shardsmith.storage import paths
from tests.helpers import column, plain, shard_bytes

NUMBERS = "x\n" + "".join(f"{n}\n" for n in range(400))


@pytest.fixture
def rebuild(command, source, data_dir):
    return partial(command, "build", source, "--name", "a", "--data-dir", data_dir)


def loaded(data_dir, name="a", **settings):
    return sorted(
        plain(each["x"]) for each in tfds.load(name, split="train", data_dir=data_dir, **settings)
    )


def test_same_size_and_date_is_still_a_change(write, rebuild, data_dir):
    before = write("a.csv", "x\n1\n").stat()
    rebuild()
    os.utime(write("a.csv", "x\n2\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Rebuilding: 1 source changed: 'a.csv'" in rebuild()[1]
    assert loaded(data_dir) == [2]


def test_a_changed_option_rebuilds_and_no_change_does_nothing(
    write, rebuild, data_dir, monkeypatch
):
    write("a.csv", "x\n1\n")
    rebuild()
    assert "features was the default and is {'x': 'text'}" in rebuild("--features", "x=text")[1]
    assert loaded(data_dir) == ["1"]
    monkeypatch.delattr(pipeline, "make_plan")
    write("a.csv", "x\n1\n")
    assert "a is up to date" in rebuild("--features", "x=text", "--workers", 1)[1]


def test_a_failed_rebuild_keeps_the_dataset(write, rebuild, source, data_dir):
    write("a.csv", "x,y\n1,a\n")
    rebuild()
    write("a.csv", "x,y\n1,a\n2\n")
    assert rebuild()[0] == 1
    builder = shardsmith.TableBuilder(source, name="a", data_dir=data_dir)
    with pytest.raises(shardsmith.DataError):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(download_mode="force_redownload")
        )
    assert (loaded(data_dir), [path.name for path in (data_dir / "a").iterdir()]) == (
        [1],
        ["1.0.0"],
    )


def test_tfds_entry_points(write, source, data_dir, caplog):
    def through_tfds(**config):
        caplog.clear()
        arguments = {"download_config": tfds.download.DownloadConfig(**config)}
        return loaded(data_dir, "text_table", download_and_prepare_kwargs=arguments)

    write("data.csv", "x\n1\n2\n")
    assert through_tfds(manual_dir=source, max_examples_per_split=1) == [1]
    assert (through_tfds(), "It is a trial" in caplog.text) == ([1], True)
    whole = tfds.download.DownloadConfig(manual_dir=source)
    tfds.builder("text_table", data_dir=data_dir).download_and_prepare(download_config=whole)
    assert (through_tfds(manual_dir=source), "reused" in caplog.text) == ([1, 2], False)
    write("data.csv", "x\n3\n")
    assert (through_tfds(), "1 source changed" in caplog.text) == ([1, 2], True)
    shutil.rmtree(source)
    assert (through_tfds(), "reused" in caplog.text) == ([1, 2], False)


@pytest.mark.parametrize(
    "name", ["a-train.tfrecord-00001-of-00002", "features.json", "manifest.json"]
)
@pytest.mark.parametrize("harm", ["damaged", "missing"])
def test_verify_names_and_build_repairs(write, rebuild, command, data_dir, name, harm):
    write("a.csv", NUMBERS)
    rebuild("--num-shards", 2)
    path = data_dir / "a/1.0.0" / name
    content = path.read_bytes()
    path.write_bytes(bytes([content[0] ^ 1]) + content[1:]) if harm == "damaged" else path.unlink()
    code, output = command("verify", "a", "--data-dir", data_dir)
    assert (code, name in output, harm in output) == (1, True, True)
    assert "Rebuilding" in rebuild("--num-shards", 2)[1]
    assert command("verify", "a", "--data-dir", data_dir)[0] == 0
    assert loaded(data_dir) == [*range(400)]


def during_writing(monkeypatch, action):
    original = formats.WRITERS["tfrecord"]
    monkeypatch.setitem(
        formats.WRITERS, "tfrecord", lambda *arguments: (action(), original(*arguments))[1]
    )


def test_full_disk(write, rebuild, data_dir, monkeypatch):
    def fail():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write("a.csv", "x\n1\n")
    rebuild()
    during_writing(monkeypatch, fail)
    write("a.csv", "x\n2\n")
    assert "No space left on device. A build needs room" in rebuild()[1]
    assert (loaded(data_dir), len([*(data_dir / "a").iterdir()])) == ([1], 1)


def test_a_source_that_changes_during_the_build(write, refusal, data_dir, monkeypatch):
    during_writing(monkeypatch, lambda: write("a.csv", "x\n2\n"))
    assert "changed during the build" in refusal(write("a.csv", "x\n1\n"))
    assert not data_dir.exists()


def test_many_runs_with_few_open_files(write, build, tune):
    tune(piece_bytes=2)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        built = build(write("a.csv", NUMBERS), shuffle=True)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert sorted(column(built, "x")) == [*range(400)]


# Builds in a child for each line of input, and sends itself a signal at the nth call of a function.
SABOTEUR = """
import importlib, itertools, os, sys, time
import shardsmith
from shardsmith.cli.main import main
from shardsmith.core.tuning import tuning
import shardsmith.builders.build
tuning.piece_bytes = 400
for line in sys.stdin:
    module, name, nth, signal = line.split()
    if child := os.fork():
        print("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    module, calls = importlib.import_module(f"shardsmith.{module}"), itertools.count(1)
    original = getattr(module, name)
    def sabotaged(*arguments):
        if next(calls) == int(nth):
            os.kill(os.getpid(), int(signal))
            time.sleep(600)
        return original(*arguments)
    setattr(module, name, sabotaged)
    os._exit(main(sys.argv[1:]))
"""
STAGES = [
    "sources.fingerprints _digest_blocks 1",
    "sources.tables.opening _cut_roughly 1",
    "schema.scan _scan 3",
    "builders.external_sort write_runs 3",
    "shards.shuffle.merge read_sorted 2",
    "builders.pipeline publish 1",
]


@pytest.fixture
def sabotage(source, data_dir):
    arguments = [
        "build",
        source,
        "--name",
        "a",
        "--data-dir",
        data_dir,
        "--num-shards",
        3,
        "--workers",
        1,
    ]
    command = [sys.executable, "-c", SABOTEUR, *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def sabotage(stage, number=signal.SIGKILL):
            print(stage, int(number), file=process.stdin, flush=True)
            return int(next(line for line in process.stdout if line.startswith("ended")).split()[1])

        yield sabotage


def test_killed_at_every_stage(write, rebuild, sabotage, data_dir, tune):
    tune(piece_bytes=400)
    for stage in [*STAGES, "storage.local _exchange 1"]:
        shutil.rmtree(data_dir, ignore_errors=True)
        for first in (1000, 2000):
            write("a.csv", "x\n" + "".join(f"{first + n}\n" for n in range(400)))
            if first == 2000 or stage in STAGES:
                assert sabotage(stage) == -signal.SIGKILL
                assert (
                    loaded(data_dir)[0] == 1000 if first == 2000 else not [*data_dir.glob("a/1*")]
                )
            assert rebuild("--num-shards", 3)[0] == 0
            assert loaded(data_dir) == [*range(first, first + 400)]
            assert [path.name for path in (data_dir / "a").iterdir()] == ["1.0.0"]
            assert len([*(data_dir / "a/1.0.0").iterdir()]) == 6


def test_ctrl_c_stops_at_once_and_the_next_build_resumes(
    write, rebuild, sabotage, data_dir, monkeypatch, tune
):
    tune(piece_bytes=400)
    write("a.csv", NUMBERS)
    assert sabotage("shards.shuffle.merge read_sorted 3", signal.SIGINT) == 130
    written = []
    during_writing(monkeypatch, lambda: written.append(True))
    monkeypatch.delattr("shardsmith.builders.external_sort.write_runs")
    assert "Resuming" in rebuild("--num-shards", 3)[1]
    assert (len(written), loaded(data_dir)) == (1, [*range(400)])


def test_two_builds_at_once(write, source, data_dir):
    write("a.csv", NUMBERS)
    command = [
        sys.executable,
        "-m",
        "shardsmith",
        "build",
        source,
        "--name",
        "a",
        "--data-dir",
        data_dir,
    ]
    builds = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = sorted(each.communicate()[0].split()[0] for each in builds)
    assert (outputs, [each.returncode for each in builds]) == (["Built", "a"], [0, 0])
    assert loaded(data_dir) == [*range(400)]


@pytest.mark.parametrize("job", ["text_table", "nested_sequences", "product_images", "grid_pairs"])
def test_sources_and_shards_in_ram(samples, build, command, job):
    for path in samples[job].iterdir():
        paths.write_bytes(f"ram://in/{job}/{path.name}", path.read_bytes())
    remote, local = (
        build(f"ram://in/{job}", name="a", data_dir=f"ram://{job}"),
        build(samples[job], name="a"),
    )
    for name, content in shard_bytes(local).items():
        assert paths.read_bytes(f"{remote.data_dir}/{name}") == content
    assert len([*remote.as_dataset(split="train")]) == local.info.splits["train"].num_examples
    again = build(f"ram://in/{job}", name="a", data_dir=f"ram://{job}", num_shards=2)
    assert len(tf.io.gfile.glob(f"{again.data_dir}/*-of-*")) == 2
    assert not [name for name in tf.io.gfile.listdir(f"ram://{job}/a") if name.startswith(".1")]
    assert command("verify", "a", "--data-dir", f"ram://{job}")[0] == 0


def test_a_scheme_that_cannot_work(write, refusal):
    assert "no file system for s3://" in refusal(write("a.csv", "x\n1\n"), data_dir="s3://bucket")


def test_other_datasets_are_left_alone(write, rebuild, data_dir):
    write("a.csv", NUMBERS)
    theirs = {"train": [(0, {"x": 7})]}
    tfds.dataset_builders.store_as_tfds_dataset(
        "a", "1.0.0", tfds.features.FeaturesDict({"x": tf.int64}), theirs, data_dir=data_dir
    )
    assert "another program built" in rebuild()[1]
    assert loaded(data_dir) == [7]
    (data_dir / "a/1.0.0").rename(data_dir / "a/2.0.0")
    assert "in place of this build" in rebuild()[1]
