"""A build deletes only what shardsmith wrote, syncs what it publishes, and repairs its files."""

import errno
import itertools
import json
import os
import shutil
import tempfile
import threading
import uuid
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.storage import gfile, local, paths
from tests.helpers import column, plain
from tests.sabotage import before_each_task

OVERWRITE = tfds.download.DownloadConfig(download_mode="reuse_cache_if_exists")
NOBODY = 65534  # The user id that owns nothing.


@pytest.fixture
def target(data_dir):
    return data_dir / "a/1.0.0"


@pytest.fixture
def build_a(write, build):
    """Builds the dataset "a" from a table of these values."""

    def build_a(*values, **options):
        table = write("a.csv", "x\n" + "".join(f"{value}\n" for value in values))
        return build(table, name="a", **options)

    return build_a


def loaded(data_dir, name="a"):
    return [plain(each["x"]) for each in tfds.load(name, split="train", data_dir=data_dir)]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


# A source in the dataset's folder.


@pytest.mark.parametrize("name", ["a.csv", "raw/a.csv"])
def test_a_source_in_the_datasets_folder_is_refused_and_stays(target, data_dir, command, name):
    table = put(target / name, "x\n1\n")
    _, output = command("build", table, "--data-dir", data_dir)
    assert "holds its own source: 'a.csv'" in output
    assert table.read_text() == "x\n1\n"


def test_such_a_source_is_seen_through_a_linked_folder(target, tmp_path, refusal):
    put(target / "a.csv", "x\n1\n")
    (tmp_path / "link").symlink_to(target)
    assert "holds its own source" in refusal(tmp_path / "link/a.csv", name="a")


def test_a_source_beside_the_datasets_folder_builds(build_a, build, data_dir):
    build_a(1)
    assert column(build(put(data_dir / "a/1.0.0-raw/a.csv", "x\n2\n"), name="a"), "x") == [2]


# Files that shardsmith did not write.


@pytest.fixture(params=["as it is", "no exchange"])
def each_kind_of_disk(request, monkeypatch):
    if request.param == "no exchange":
        monkeypatch.setattr(local, "_exchange", lambda first, second: False)


@pytest.mark.parametrize(
    "name", ["vocab.txt", "tokenizer/merges.txt", ".notes", "a-extra.tfrecord-00000-of-00001"]
)
def test_a_users_file_outlives_a_rebuild(build_a, target, each_kind_of_disk, name):
    build_a(1)
    put(target / name, "mine")
    build_a(2)
    assert (target / name).read_text() == "mine"


def test_a_users_link_outlives_a_rebuild(build_a, target, tmp_path):
    build_a(1)
    (target / "models").symlink_to(put(tmp_path / "models/best", "mine").parent)
    build_a(2)
    assert (target / "models").is_symlink()
    assert (target / "models/best").read_text() == "mine"


def test_a_users_file_outlives_a_first_build(build_a, target):
    put(target / "README", "mine")
    build_a(1)
    assert (target / "README").read_text() == "mine"


def test_a_users_file_outlives_a_kill_in_mid_swap(build_a, target, monkeypatch):
    def die(*_):
        monkeypatch.setattr(local.LocalStorage, "recover", lambda *_: None)
        raise KeyboardInterrupt

    build_a(1)
    put(target / "vocab.txt", "mine")
    monkeypatch.setattr(local, "_exchange", die)
    with pytest.raises(KeyboardInterrupt):
        build_a(2)
    monkeypatch.undo()
    build_a(2)
    assert (target / "vocab.txt").read_text() == "mine"


@pytest.mark.parametrize("options", [{}, {"max_examples_per_split": 1}], ids=["full", "trial"])
def test_the_folder_that_a_version_links_to_is_left_alone(
    build_a, target, tmp_path, warned, options
):
    build_a(1)
    elsewhere = target.rename(tmp_path / "elsewhere")
    target.symlink_to(elsewhere)
    put(elsewhere / "vocab.txt", "mine")
    names = sorted(elsewhere.iterdir())
    build_a(2, **options)
    assert "replaced the link" in warned()
    build_a(3)
    assert sorted(elsewhere.iterdir()) == names


@pytest.mark.parametrize("name", ["vocab.txt", "my.labels.txt", "b-train.tfrecord-00000-of-00001"])
def test_a_users_file_outlives_the_repair_of_a_lost_manifest(build_a, target, name):
    build_a(1, 2, num_shards=2)
    put(target / name, "mine")
    (target / "manifest.json").unlink()
    build_a(1, 2)
    assert [path.name for path in target.glob("a-*")] == ["a-train.tfrecord-00000-of-00001"]
    assert (target / name).read_text() == "mine"


@pytest.mark.parametrize("files_moved", [1, 2])
def test_a_build_that_was_killed_while_publishing_to_an_object_store_is_repaired(
    build_a, monkeypatch, files_moved
):
    data_dir = f"ram://{uuid.uuid4().hex}"
    move = gfile.GFileStorage.copy
    moved = []

    def move_a_few(storage, source, target):
        if "/a/1.0.0/" not in target:
            return move(storage, source, target)
        if len(moved) >= files_moved:
            raise KeyboardInterrupt
        return moved.append(move(storage, source, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(gfile.GFileStorage, "copy", move_a_few)
        build_a(1, 2, num_shards=2, data_dir=data_dir)
    build_a(3, data_dir=data_dir)
    names = [entry.name for entry in paths.entries(f"{data_dir}/a/1.0.0")]
    assert [name for name in names if "-of-" in name] == ["a-train.tfrecord-00000-of-00001"]


def test_a_users_file_outlives_a_rebuild_in_an_object_store(build_a):
    data_dir = f"ram://{uuid.uuid4().hex}"
    build_a(1, data_dir=data_dir)
    paths.write_bytes(f"{data_dir}/a/1.0.0/vocab.txt", b"mine")
    build_a(2, data_dir=data_dir)
    assert paths.read_bytes(f"{data_dir}/a/1.0.0/vocab.txt") == b"mine"


def test_a_users_file_is_not_overwritten_by_one_of_its_name(build_a, target):
    build_a(1)
    mine = put(target / "x.labels.txt", "mine")
    with pytest.raises(shardsmith.DataError, match=r"did not write: 'x\.labels\.txt'"):
        build_a(1, features={"x": "label"})
    assert mine.read_text() == "mine"


def test_a_rebuild_removes_its_own_earlier_files(build_a, target):
    build_a("p", features={"x": "label"})
    build_a("p")
    assert not (target / "x.labels.txt").exists()


def test_a_swap_that_fails_halfway_keeps_the_dataset(build_a, data_dir, target, monkeypatch):
    replace = os.replace

    def fail_to_move_in(source, destination):
        if destination == str(target) and source.endswith("new"):
            raise OSError(errno.EIO, "a fault")
        replace(source, destination)

    build_a(1)
    monkeypatch.setattr(local, "_exchange", lambda first, second: False)
    monkeypatch.setattr(os, "replace", fail_to_move_in)
    with pytest.raises(OSError, match="a fault"):
        build_a(2)
    assert loaded(data_dir) == [1]


# Other programs' datasets.


class Hooked(shardsmith.TableBuilder, skip_registration=True):
    def transform(self, frame):
        return frame


@pytest.fixture
def store_with_tfds(data_dir):
    return partial(
        tfds.dataset_builders.store_as_tfds_dataset,
        name="a",
        version="1.0.0",
        features=tfds.features.FeaturesDict({"x": np.int64}),
        split_datasets={"train": [(0, {"x": 7})]},
        data_dir=data_dir,
    )


@pytest.mark.parametrize("builder_class", [shardsmith.TableBuilder, Hooked])
def test_an_overwrite_leaves_another_programs_dataset(
    write, store_with_tfds, data_dir, builder_class
):
    store_with_tfds()
    builder = builder_class(write("a.csv", "x\n1\n"), name="a", data_dir=data_dir)
    with pytest.raises(shardsmith.DataError, match="another program built"):
        builder.download_and_prepare(download_config=OVERWRITE)
    assert loaded(data_dir) == [7]


@pytest.mark.parametrize("manifest", ['{"files": []}', '{"audio": 1}\n{"audio": 2}\n'])
def test_another_programs_manifest_is_not_taken_for_ours(
    build_a, store_with_tfds, target, manifest
):
    store_with_tfds()
    put(target / "manifest.json", manifest)
    with pytest.raises(shardsmith.DataError, match="another program built"):
        build_a(1)


def test_another_programs_shards_are_left_without_their_metadata(build_a, store_with_tfds, target):
    store_with_tfds()
    (target / "dataset_info.json").unlink()
    with pytest.raises(shardsmith.DataError, match="another program built"):
        build_a(1)


def test_an_overwrite_leaves_the_dataset_of_a_later_release(build_a, target):
    builder = build_a(1)
    put(target / "manifest.json", json.dumps({"format_version": 99}))
    with pytest.raises(shardsmith.DataError, match="later shardsmith"):
        builder.download_and_prepare(download_config=OVERWRITE)


def test_a_name_that_opens_another_programs_config_is_refused(build_a, store_with_tfds):
    store_with_tfds(config="small")
    with pytest.raises(shardsmith.DataError, match="small in place of this build"):
        build_a(1)


def test_a_renamed_builder_warns_of_a_dataset_that_hides_it(
    write, store_with_tfds, data_dir, warned
):
    store_with_tfds(version="2.0.0")
    Hooked(write("a.csv", "x\n1\n"), name="a", data_dir=data_dir).download_and_prepare()
    assert "2.0.0 in place of this build" in warned()


# Power cuts.

SPOILED = {"empty": b"", "zeroed": bytes(300), "cut": b'{"f', "garbled": b"\xff\xfe?"}


@pytest.mark.parametrize("content", SPOILED.values(), ids=SPOILED)
def test_a_build_repairs_all_its_metadata_at_once(build_a, data_dir, target, content):
    build_a(1)
    for file in target.glob("*.json"):
        file.write_bytes(content)
    build_a(1)
    assert loaded(data_dir) == [1]


@pytest.mark.parametrize(
    "name", ["dataset_info.json", "features.json", "manifest.json", "x.labels.txt", "*-of-*"]
)
def test_download_and_prepare_repairs_an_empty_file(write, data_dir, target, command, name):
    table = write("a.csv", "x\np\nq\n")
    builder = partial(Hooked, table, name="a", data_dir=data_dir, features={"x": "label"})
    builder().download_and_prepare()
    next(target.glob(name)).write_bytes(b"")
    builder().download_and_prepare()
    code, output = command("verify", "a", "--data-dir", data_dir)
    assert code == 0, output


def test_a_lost_shard_is_warned_of_where_the_source_is_gone(write, data_dir, target, warned):
    table = write("a.csv", "x\n1\n")
    Hooked(table, name="a", data_dir=data_dir).download_and_prepare()
    table.unlink()
    next(target.glob("*-of-*")).unlink()
    Hooked(table, name="a", data_dir=data_dir).download_and_prepare()
    assert "lost all or part of 'a-train.tfrecord-00000-of-00001'" in warned()


def test_tfds_load_repairs_the_dataset_of_a_class(write, source, data_dir):
    write("data.csv", "x\n1\n")
    config = {"download_config": tfds.download.DownloadConfig(manual_dir=source)}
    load = partial(tfds.load, "text_table", data_dir=data_dir, download_and_prepare_kwargs=config)
    load()
    for file in data_dir.glob("text_table/default/*/*.json"):
        file.write_bytes(b"")
    assert [plain(example["x"]) for example in load()["train"]] == [1]


def test_showing_a_damaged_dataset_names_the_cause(build_a, data_dir, target, command):
    build_a(1)
    (target / "dataset_info.json").write_bytes(b"")
    assert "Run its build again" in command("show", "a", "--data-dir", data_dir)[1]


@pytest.fixture
def syncs(monkeypatch, target):
    """The inodes that are synced while `target` does not exist yet, and those once it does."""
    before, after = set(), set()

    def record(descriptor):
        (after if target.exists() else before).add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", record)
    return before, after


def test_every_file_is_synced_before_it_is_published(build_a, target, syncs):
    build_a(1, 2, num_shards=2)
    assert {path.stat().st_ino for path in [target, *target.iterdir()]} <= syncs[0]


def test_the_new_name_is_synced_after_publishing(build_a, target, syncs):
    build_a(1)
    assert target.parent.stat().st_ino in syncs[1]


def test_shards_are_synced_while_later_ones_are_written(build_a, monkeypatch):
    synced = threading.Event()
    task_numbers = itertools.count()
    in_time = []

    def wait_for_a_sync():
        if next(task_numbers) > 0:
            in_time.append(synced.wait(20))

    monkeypatch.setattr(os, "fsync", lambda _: synced.set())
    before_each_task(monkeypatch, "Writing", wait_for_a_sync)
    build_a(1, 2, num_shards=2, workers=1)
    assert in_time == [True]


def test_a_disk_that_cannot_sync_is_no_bar(build_a, monkeypatch):
    def refuse(_):
        raise OSError(errno.EINVAL, "not here")

    monkeypatch.setattr(os, "fsync", refuse)
    assert column(build_a(1), "x") == [1]


# Unusual folders.


@pytest.fixture
def read_only_build():
    """Builds, makes the data dir read-only, and returns the table and the data dir."""
    folder = Path(tempfile.mkdtemp())  # Unlike pytest's folders, it can be opened to any user.
    folder.chmod(0o777)
    table = put(folder / "a.csv", "x\n1\n")
    table.chmod(0o666)
    for _ in range(2):  # This imports all that the test needs.
        shardsmith.build(table, data_dir=folder / "data")
    (folder / "data/a").chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # Root may write anywhere.
    yield table, folder / "data"
    os.seteuid(user)
    (folder / "data/a").chmod(0o755)
    shutil.rmtree(folder)


def test_a_read_only_dataset_is_found_up_to_date(read_only_build):
    table, data_dir = read_only_build
    assert shardsmith.build(table, data_dir=data_dir).info.splits["train"].num_examples == 1


def test_a_read_only_dataset_that_is_stale_is_explained(read_only_build):
    table, data_dir = read_only_build
    table.write_text("x\n2\n")
    with pytest.raises(shardsmith.DataError, match="Set data_dir to a folder that you may write"):
        shardsmith.build(table, data_dir=data_dir)
    assert shardsmith.build(table, data_dir=table.parent / "other").is_prepared()


def test_a_chmod_during_the_build_is_no_change(write, build, monkeypatch):
    table = write("a.csv", "x\n1\n")
    before_each_task(monkeypatch, "Writing", lambda: table.chmod(0o600))
    assert column(build(table), "x") == [1]


def test_an_edit_that_hides_its_date_during_the_build_is_a_change(write, refusal, monkeypatch):
    table = write("a.csv", "x\n1\n")
    edit = lambda: os.utime(write("a.csv", "x\n2\n"), (0, 0))  # noqa: E731
    before_each_task(monkeypatch, "Writing", edit)
    assert "changed during the build" in refusal(table)


def test_an_edit_that_is_undone_during_the_build_is_a_change(write, refusal, monkeypatch):
    before_each_task(monkeypatch, "Encoding", lambda: write("a.csv", "x\n2\n"))
    before_each_task(monkeypatch, "Writing", lambda: write("a.csv", "x\n1\n"))
    assert "changed during the build" in refusal(write("a.csv", "x\n1\n"))


def write_keeping_date(file, text):
    date = file.stat().st_mtime_ns
    file.write_text(text)
    os.utime(file, ns=(date, date))


def once(action):
    """Returns a function that does something only the first time that it is called."""
    return cache(action)


def test_an_edit_that_is_undone_with_its_date_leaves_no_trace(write, build, monkeypatch):
    table = write("a.csv", "x\n1\n")
    before_each_task(monkeypatch, "Encoding", once(lambda: write_keeping_date(table, "x\n2\n")))
    before_each_task(monkeypatch, "Writing", once(lambda: write_keeping_date(table, "x\n1\n")))
    assert column(build(table), "x") == [1]


def test_an_edit_that_is_undone_in_every_attempt_is_a_change(write, refusal, monkeypatch):
    table = write("a.csv", "x\n1\n")
    before_each_task(monkeypatch, "Encoding", lambda: write_keeping_date(table, "x\n2\n"))
    before_each_task(monkeypatch, "Writing", lambda: write_keeping_date(table, "x\n1\n"))
    assert "changed during the build" in refusal(table)


def test_a_chmod_that_changes_nothing_is_no_change(write, build, monkeypatch):
    table = write("a.csv", "x\n1\n")
    before_each_task(monkeypatch, "Writing", once(lambda: table.chmod(table.stat().st_mode)))
    assert column(build(table), "x") == [1]


def test_a_data_dir_with_brackets_loads(build_a, tmp_path):
    build_a(1, data_dir=tmp_path / "run [1]")
    examples = shardsmith.load("a", "train", data_dir=tmp_path / "run [1]")
    assert [plain(example["x"]) for example in examples] == [1]


def test_a_builder_is_prepared_in_a_data_dir_with_brackets(build_a, tmp_path):
    assert build_a(1, data_dir=tmp_path / "run [1]").is_prepared()
