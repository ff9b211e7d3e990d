"""A dataset is never lost, doubled or stale, whatever happens to its build."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.shards.runners.journal import Journal
from shardsmith.storage import paths
from tests import sabotage
from tests.helpers import REPOSITORY, column, plain, shard_bytes
from tests.sabotage import before_each_task


def table_of(numbers):
    return "x\n" + "".join(f"{number}\n" for number in numbers)


NUMBERS = list(range(400))


@pytest.fixture
def build_arguments(source, data_dir):
    return ["build", str(source), "--name", "a", "--data-dir", str(data_dir)]


@pytest.fixture
def rebuild(command, build_arguments):
    """Builds the source folder as "a", with any further flags. Returns all that was printed."""

    def rebuild(*flags, exit_code=0):
        code, output = command(*build_arguments, *flags)
        assert code == exit_code, output
        return output

    return rebuild


def loaded(data_dir, name="a", **settings):
    """Returns the sorted values of "x", as `tfds.load` gives them."""
    examples = tfds.load(name, split="train", data_dir=data_dir, **settings)
    return sorted(plain(example["x"]) for example in examples)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def tasks_run(monkeypatch, stage):
    """Returns a list that grows with each task of a stage that a build does not skip."""
    tasks = []
    before_each_task(monkeypatch, stage, partial(tasks.append, stage), Journal)
    return tasks


# What counts as a change.


def test_same_size_and_date_is_still_a_change(write, rebuild, data_dir):
    before = write("a.csv", "x\n1\n").stat()
    rebuild()
    os.utime(write("a.csv", "x\n2\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Rebuilding: 1 source changed: 'a.csv'" in rebuild()
    assert loaded(data_dir) == [2]


def test_a_changed_option_rebuilds(write, rebuild, data_dir):
    write("a.csv", "x\n1\n")
    rebuild()
    assert "features was the default and is {'x': 'text'}" in rebuild("--features", "x=text")
    assert loaded(data_dir) == ["1"]


def test_the_same_content_and_other_workers_are_no_change(write, rebuild, monkeypatch):
    write("a.csv", "x\n1\n")
    rebuild("--features", "x=text")
    write("a.csv", "x\n1\n")
    scans = tasks_run(monkeypatch, "Checking")
    assert "a is up to date" in rebuild("--features", "x=text", "--workers", 1)
    assert scans == []


# Through TFDS, which reuses what exists.


@pytest.fixture
def tfds_load(data_dir, caplog):
    """Loads `text_table`, with the fields of a `DownloadConfig`. `caplog` has only its warnings."""

    def tfds_load(**config):
        caplog.clear()
        arguments = {"download_config": tfds.download.DownloadConfig(**config)}
        return loaded(data_dir, "text_table", download_and_prepare_kwargs=arguments)

    return tfds_load


def test_tfds_reuses_a_trial_with_a_warning(write, source, tfds_load, caplog):
    write("data.csv", "x\n1\n2\n")
    assert tfds_load(manual_dir=source, max_examples_per_split=1) == [1]
    assert tfds_load() == [1]
    assert "It is a trial" in caplog.text


def test_download_and_prepare_replaces_a_trial(write, source, data_dir, tfds_load, caplog):
    write("data.csv", "x\n1\n2\n")
    tfds_load(manual_dir=source, max_examples_per_split=1)
    whole = tfds.download.DownloadConfig(manual_dir=source)
    tfds.builder("text_table", data_dir=data_dir).download_and_prepare(download_config=whole)
    assert tfds_load(manual_dir=source) == [1, 2]
    assert "reused" not in caplog.text


def test_tfds_reuses_a_stale_dataset_with_a_warning(write, source, tfds_load, caplog):
    write("data.csv", "x\n1\n2\n")
    tfds_load(manual_dir=source)
    write("data.csv", "x\n3\n")
    assert tfds_load() == [1, 2]
    assert "1 source changed" in caplog.text


def test_a_source_that_is_gone_draws_no_warning(write, source, tfds_load, caplog):
    write("data.csv", "x\n1\n2\n")
    tfds_load(manual_dir=source)
    shutil.rmtree(source)
    assert tfds_load() == [1, 2]
    assert "reused" not in caplog.text


# Damage and failure.


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[0] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "name", ["a-train.tfrecord-00001-of-00002", "features.json", "manifest.json"]
)
@pytest.mark.parametrize(("harm", "word"), [(flip_a_bit, "damaged"), (os.remove, "missing")])
def test_verify_names_and_build_repairs(write, rebuild, command, data_dir, name, harm, word):
    write("a.csv", table_of(NUMBERS))
    rebuild("--num-shards", 2)
    harm(data_dir / "a/1.0.0" / name)

    code, output = command("verify", "a", "--data-dir", data_dir)
    assert code == 1
    assert name in output
    assert word in output

    assert "Rebuilding" in rebuild("--num-shards", 2)
    code, output = command("verify", "a", "--data-dir", data_dir)
    assert code == 0, output
    assert loaded(data_dir) == NUMBERS


@pytest.fixture
def spoiled_source(write, rebuild):
    """Builds a dataset of the one value 1, and then adds a bad row to its source."""
    write("a.csv", "x,y\n1,a\n")
    rebuild()
    return write("a.csv", "x,y\n1,a\n2\n").parent


def test_a_failed_rebuild_keeps_the_dataset(spoiled_source, rebuild, data_dir):
    rebuild(exit_code=1)
    assert loaded(data_dir) == [1]
    assert names_in(data_dir / "a") == ["1.0.0"]


def test_a_failed_overwrite_keeps_the_dataset(spoiled_source, data_dir):
    builder = shardsmith.TableBuilder(spoiled_source, name="a", data_dir=data_dir)
    overwrite = tfds.download.DownloadConfig(download_mode="force_redownload")
    with pytest.raises(shardsmith.DataError):
        builder.download_and_prepare(download_config=overwrite)
    assert loaded(data_dir) == [1]
    assert names_in(data_dir / "a") == ["1.0.0"]


def test_a_full_disk_is_explained_and_keeps_the_dataset(write, rebuild, data_dir, monkeypatch):
    def run_out_of_room():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write("a.csv", "x\n1\n")
    rebuild()
    write("a.csv", "x\n2\n")
    before_each_task(monkeypatch, "Writing", run_out_of_room)
    assert "No space left on device. A build needs room" in rebuild(exit_code=1)
    assert loaded(data_dir) == [1]
    assert names_in(data_dir / "a") == ["1.0.0"]


def test_a_source_that_changes_during_the_build_is_refused(write, refusal, data_dir, monkeypatch):
    before_each_task(monkeypatch, "Writing", lambda: write("a.csv", "x\n2\n"))
    assert "changed during the build" in refusal(write("a.csv", "x\n1\n"))
    assert not data_dir.exists()


def test_many_runs_need_few_open_files(write, build, tune):
    tune(piece_bytes=2)
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    already_open = psutil.Process().num_fds()  # Earlier tests leave their pools of connections.
    resource.setrlimit(resource.RLIMIT_NOFILE, (already_open + 200, hard_limit))
    try:
        built = build(write("a.csv", table_of(NUMBERS)), shuffle=True)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft_limit, hard_limit))
    assert sorted(column(built, "x")) == NUMBERS


def test_parsed_grids_are_deleted_between_encoding_and_writing(write, build, data_dir, monkeypatch):
    is_there = {}

    def parsed_folder():
        [draft] = data_dir.rglob("draft")
        return draft.with_name("parsed")

    def look(stage):
        is_there[stage] = parsed_folder().exists()

    before_each_task(monkeypatch, "Checking", lambda: parsed_folder().mkdir(exist_ok=True))
    before_each_task(monkeypatch, "Encoding", partial(look, "Encoding"))
    before_each_task(monkeypatch, "Writing", partial(look, "Writing"))
    build(write("a.csv", "x\n1\n"))
    assert is_there == {"Encoding": True, "Writing": False}


# Signals.

PIECE_BYTES = 400  # So that the stages have several tasks.
THREE_SHARDS = ["--num-shards", "3"]
FILES_OF_THREE_SHARDS = 9  # With their indexes, dataset_info.json, features.json and the manifest.
MOMENTS = [  # A stage, and the number of one of its tasks.
    ("Fingerprinting", 1),
    ("Opening", 1),
    ("Checking", 3),
    ("Encoding", 3),
    ("Writing", 2),
    (sabotage.PUBLISHING, 1),
]


@pytest.fixture(scope="module")
def saboteur():
    with subprocess.Popen(
        [sys.executable, "-m", "tests.sabotage"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=REPOSITORY,
    ) as process:
        yield process


@pytest.fixture
def interrupted_build(saboteur, build_arguments, tune):
    """Builds in another process, which gets a signal at a task. Returns its exit code."""
    tune(piece_bytes=PIECE_BYTES)

    def interrupted_build(stage, nth_task, signal_number, *flags):
        order = {
            "arguments": [*build_arguments, *THREE_SHARDS, "--workers", "1", *flags],
            "stage": stage,
            "nth_task": nth_task,
            "signal_number": signal_number,
            "piece_bytes": PIECE_BYTES,
        }
        print(json.dumps(order), file=saboteur.stdin, flush=True)
        report = next(line for line in saboteur.stdout if line.startswith(sabotage.ENDED))
        return int(report.removeprefix(sabotage.ENDED))

    return interrupted_build


def shard_contents(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*-of-?????"))]


def assert_only_the_dataset_is_left(data_dir):
    assert names_in(data_dir / "a") == ["1.0.0"]
    assert len(names_in(data_dir / "a/1.0.0")) == FILES_OF_THREE_SHARDS


@pytest.mark.parametrize(("stage", "nth_task"), MOMENTS)
def test_a_killed_first_build_publishes_nothing(
    write, rebuild, interrupted_build, data_dir, stage, nth_task
):
    write("a.csv", table_of(NUMBERS))
    assert interrupted_build(stage, nth_task, signal.SIGKILL) == -signal.SIGKILL
    assert list(data_dir.glob("a/1*")) == []

    rebuild(*THREE_SHARDS)
    assert loaded(data_dir) == NUMBERS
    assert_only_the_dataset_is_left(data_dir)


@pytest.mark.parametrize(("stage", "nth_task"), [*MOMENTS, (sabotage.SWAPPING, 1)])
def test_a_killed_rebuild_keeps_the_dataset(
    write, rebuild, interrupted_build, data_dir, stage, nth_task
):
    new_numbers = list(range(2000, 2400))
    write("a.csv", table_of(NUMBERS))
    rebuild(*THREE_SHARDS)
    write("a.csv", table_of(new_numbers))
    assert interrupted_build(stage, nth_task, signal.SIGKILL) == -signal.SIGKILL
    assert loaded(data_dir) == NUMBERS

    rebuild(*THREE_SHARDS)
    assert loaded(data_dir) == new_numbers
    assert_only_the_dataset_is_left(data_dir)


@pytest.mark.parametrize(
    ("stage", "nth_task"),
    [
        *((stage, 1) for stage in ("Fingerprinting", "Opening", "Comparing", "Checking")),
        ("Encoding", 2),
        ("Writing", 1),
        (sabotage.LINKING, 3),
        *((stage, 1) for stage in (sabotage.PUBLISHING, sabotage.SWAPPING, sabotage.PUBLISHED)),
    ],
)
def test_a_killed_append_leaves_the_old_dataset_or_the_new(
    write, rebuild, interrupted_build, data_dir, stage, nth_task
):
    all_numbers = [*NUMBERS, *range(2000, 2100)]
    write("a.csv", table_of(NUMBERS))
    rebuild(*THREE_SHARDS)
    old_shards = shard_contents(data_dir / "a/1.0.0")
    write("a.csv", table_of(all_numbers))
    assert interrupted_build(stage, nth_task, signal.SIGKILL, "--append") == -signal.SIGKILL
    assert loaded(data_dir) == (all_numbers if stage == sabotage.PUBLISHED else NUMBERS)

    rebuild(*THREE_SHARDS, "--append")
    assert loaded(data_dir) == all_numbers
    assert shard_contents(data_dir / "a/1.0.0")[:-1] == old_shards
    assert names_in(data_dir / "a") == ["1.0.0"]


def test_a_killed_append_into_a_new_version_leaves_only_the_old_one(
    write, rebuild, interrupted_build, data_dir
):
    flags = ["--append", "--version", "2.0.0"]
    write("a.csv", table_of(NUMBERS))
    rebuild(*THREE_SHARDS)
    write("b.csv", table_of([2000]))
    assert interrupted_build(sabotage.PUBLISHING, 1, signal.SIGKILL, *flags) == -signal.SIGKILL
    assert loaded(data_dir) == NUMBERS

    rebuild(*THREE_SHARDS, *flags)
    assert loaded(data_dir) == [*NUMBERS, 2000]
    assert loaded(data_dir, "a:1.0.0") == NUMBERS


def test_ctrl_c_stops_at_once_and_the_next_build_resumes(
    write, rebuild, interrupted_build, data_dir, monkeypatch
):
    write("a.csv", table_of(NUMBERS))
    assert interrupted_build("Writing", 3, signal.SIGINT) == 128 + signal.SIGINT

    encoded = tasks_run(monkeypatch, "Encoding")
    written = tasks_run(monkeypatch, "Writing")
    assert "Resuming" in rebuild(*THREE_SHARDS)
    assert len(encoded) == 0
    assert len(written) == 1
    assert loaded(data_dir) == NUMBERS


def test_of_two_builds_at_once_one_finds_nothing_to_do(write, build_arguments, data_dir):
    write("a.csv", table_of(NUMBERS))
    command = [sys.executable, "-m", "shardsmith", *build_arguments]
    builds = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    first, second = sorted(build.communicate()[0] for build in builds)
    assert [build.returncode for build in builds] == [0, 0]
    assert first.startswith("Built a")
    assert second.startswith("a is up to date")
    assert loaded(data_dir) == NUMBERS


# Object stores, of which ram:// is the one that needs no network.

JOBS = ["text_table", "nested_sequences", "product_images", "grid_pairs"]


@pytest.fixture(params=JOBS)
def sample(request, samples):
    return samples[request.param]


@pytest.fixture
def build_in_ram(sample, build, tmp_path):
    """Copies a sample to ram://, and builds it there as "a"."""
    source = f"ram://in/{sample.name}"
    for path in sample.iterdir():
        paths.write_bytes(f"{source}/{path.name}", path.read_bytes())
    return partial(build, source, name="a", data_dir=f"ram://{tmp_path.name}")


def test_an_object_store_gets_the_same_shards(sample, build, build_in_ram):
    local = build(sample, name="a")
    remote = build_in_ram()
    remote_shards = {
        path.rpartition("/")[2]: paths.read_bytes(path)
        for path in tf.io.gfile.glob(f"{remote.data_dir}/*-of-*")
    }
    assert remote_shards == shard_bytes(local)
    assert len(list(remote.as_dataset(split="train"))) == local.info.splits["train"].num_examples


def test_a_rebuild_in_an_object_store_leaves_only_the_new_files(build_in_ram, command):
    build_in_ram()
    rebuilt = build_in_ram(num_shards=2)
    assert len(tf.io.gfile.glob(f"{rebuilt.data_dir}/*-of-*")) == 2
    beside = tf.io.gfile.listdir(f"{rebuilt.data_dir_root}/a")
    assert [name for name in beside if name.startswith(".1")] == []
    code, output = command("verify", "a", "--data-dir", rebuilt.data_dir_root)
    assert code == 0, output


def test_a_scheme_that_cannot_work_is_refused(write, refusal):
    assert "no file system for ftp://" in refusal(write("a.csv", "x\n1\n"), data_dir="ftp://bucket")


# Datasets that other programs built.


def store_with_tfds(data_dir, version):
    features = tfds.features.FeaturesDict({"x": tf.int64})
    splits = {"train": [(0, {"x": 7})]}
    tfds.dataset_builders.store_as_tfds_dataset("a", version, features, splits, data_dir=data_dir)


def test_another_programs_dataset_is_left_alone(write, rebuild, data_dir):
    write("a.csv", "x\n1\n")
    store_with_tfds(data_dir, "1.0.0")
    assert "another program built" in rebuild(exit_code=1)
    assert loaded(data_dir) == [7]


def test_a_build_that_a_later_version_would_hide_is_refused(write, rebuild, data_dir):
    write("a.csv", "x\n1\n")
    store_with_tfds(data_dir, "2.0.0")
    assert "in place of this build" in rebuild(exit_code=1)
