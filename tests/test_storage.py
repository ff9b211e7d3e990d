"""Every storage keeps the promises of `Storage`. TensorFlow's ram:// stands for its gs://."""

import os
import threading
import time
import uuid
from pathlib import Path

import numpy as np
import pytest

from shardsmith.errors import DataError
from shardsmith.storage import bulk_reads, gfile, local, paths, receipts
from shardsmith.storage.checksums import checksum
from shardsmith.storage.interface import Entry, Handover
from tests.helpers import run


@pytest.fixture
def ram_folder():
    folder = paths.as_path(f"ram://{uuid.uuid4().hex}")
    paths.make_folder(folder)
    yield folder
    paths.remove_folder(folder)


@pytest.fixture
def s3_folder(bucket):
    return paths.as_path(bucket)


@pytest.fixture(params=["tmp_path", "ram_folder", "s3_folder"], ids=["local", "gfile", "s3"])
def folder(request):
    """An empty folder in each storage."""
    return request.getfixturevalue(request.param)


def write_files(folder, **contents):
    """Writes files into a folder, which it makes, and returns their paths as text."""
    paths.make_folder(folder)
    for name, content in contents.items():
        paths.write_bytes(folder / name, content)
    return [str(folder / name) for name in contents]


def read_folder(folder):
    return {entry.name: paths.read_bytes(folder / entry.name) for entry in paths.entries(folder)}


def publish(folder, **contents):
    """Publishes a draft of these files as `folder / "target"`, with `info` to go last."""
    draft = folder / "work" / "draft"
    write_files(draft, **contents)
    storage = paths.storage_for(folder)
    handover = Handover(first_name="list", last_name="info")
    storage.publish(str(draft), str(folder / "target"), str(folder / "work"), handover)


# Picking a storage.


@pytest.mark.parametrize(
    ("path", "storage_class"),
    [
        ("a.csv", local.LocalStorage),
        ("/a:b/c", local.LocalStorage),
        ("ram://a", gfile.GFileStorage),
    ],
)
def test_a_path_picks_its_storage(path, storage_class):
    assert isinstance(paths.storage_for(path), storage_class)


def test_a_new_storage_is_one_class_and_one_registration(tmp_path, monkeypatch):
    class ShoutingStorage(local.LocalStorage):
        def claims(self, path):
            return path.startswith("shout://")

        def read_bytes(self, path):
            return super().read_bytes(path.removeprefix("shout://")).upper()

    monkeypatch.setattr(paths, "STORAGES", (ShoutingStorage(), *paths.STORAGES))
    (file,) = write_files(tmp_path, a=b"quiet")
    assert paths.read_bytes(f"shout://{file}") == b"QUIET"


def test_a_scheme_that_no_storage_has_is_refused():
    with pytest.raises(DataError, match="no file system for nowhere://"):
        paths.as_path("nowhere://bucket")


def test_a_file_url_is_a_local_path():
    assert paths.as_path("file:///data/a.csv") == Path("/data/a.csv")


def test_a_url_has_parents_up_to_its_bucket():
    url = paths.as_path("ram://bucket/a") / "b"
    assert [str(parent) for parent in url.parents] == ["ram://bucket/a", "ram://bucket"]


@pytest.mark.parametrize("module", ["storage.paths", "shards.manifest", "shards.publish"])
def test_importing_loads_no_heavy_library(module):
    # The bare package stands in for `shardsmith/__init__.py`, which loads TFDS to register.
    script = f"""
import importlib.util, sys
sys.modules["shardsmith"] = importlib.util.module_from_spec(importlib.util.find_spec("shardsmith"))
sys.modules.update(dict.fromkeys(["numba", "pyarrow", "tensorflow", "fcntl"]))
import shardsmith.{module}
"""
    result = run("python", "-c", script)
    assert result.returncode == 0, result.stderr


# Files and folders.


@pytest.mark.parametrize("content", [b"", b"abc", bytes(range(256)) * 5000], ids=len)
def test_a_file_reads_as_it_was_written(folder, content):
    paths.write_bytes(folder / "a", content)
    assert paths.read_bytes(folder / "a") == content


def test_writing_replaces_a_longer_file(folder):
    paths.write_bytes(folder / "a", b"longer")
    paths.write_bytes(folder / "a", b"new")
    assert read_folder(folder) == {"a": b"new"}


def test_writing_hands_in_a_receipt(folder):
    with receipts.collecting() as collected:
        (file,) = write_files(folder, a=b"abc")
    assert collected == {file: receipts.Receipt(3, checksum(file))}


def test_an_open_file_seeks(folder):
    (file,) = write_files(folder, a=b"abcdef")
    with paths.reading(file) as stream:
        stream.seek(-2, os.SEEK_END)
        assert stream.read() == b"ef"


def test_a_staged_file_goes_to_its_place(folder):
    with paths.staging(folder / "a") as staged:
        Path(staged).write_bytes(b"abc")
    assert read_folder(folder) == {"a": b"abc"}


def test_a_failure_while_staging_leaves_nothing(folder):
    with pytest.raises(ZeroDivisionError), paths.staging(folder / "a") as staged:
        Path(staged).write_bytes(b"half")
        raise ZeroDivisionError
    assert paths.entries(folder) == []
    assert not Path(staged).exists()


def test_a_failure_while_writing_leaves_the_earlier_file(folder):
    write_files(folder, a=b"earlier")
    with pytest.raises(ZeroDivisionError), paths.writing(folder / "a") as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert read_folder(folder) == {"a": b"earlier"}


@pytest.mark.parametrize("function", [paths.read_bytes, paths.stamp])
def test_an_absent_file_raises_pythons_own_error(folder, function):
    with pytest.raises(FileNotFoundError):
        function(folder / "absent")


def test_a_stamp_has_the_size(folder):
    (file,) = write_files(folder, a=b"abc")
    assert paths.stamp(file).size == 3


def test_a_local_stamp_moves_even_if_the_date_is_restored(tmp_path):
    file = tmp_path / "a"
    file.write_bytes(b"old")
    status = file.stat()
    before = paths.stamp(file)
    time.sleep(0.02)  # File times move in ticks.
    file.write_bytes(b"new")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert paths.stamp(file) != before


def test_entries_are_what_lies_directly_in_a_folder(folder):
    write_files(folder, a=b"")
    write_files(folder / "inner", b=b"")
    assert sorted(paths.entries(folder)) == [
        Entry("a", is_folder=False, is_link=False),
        Entry("inner", is_folder=True, is_link=False),
    ]


def test_removing_files_passes_over_those_that_are_gone(folder):
    write_files(folder, a=b"a", b=b"b")
    paths.remove_files([folder / "absent", folder / "a"])
    assert read_folder(folder) == {"b": b"b"}


def test_an_s3_folder_is_removed_with_all_its_files(s3_folder, s3_server):
    write_files(s3_folder / "outer" / "inner", a=b"")
    paths.remove_folder(s3_folder / "outer")
    assert s3_server.files(str(s3_folder)) == {}  # SeaweedFS drops empty folders in its own time.


@pytest.mark.parametrize("folder", ["tmp_path", "ram_folder"], indirect=True)
def test_a_folder_is_removed_with_all_that_is_in_it(folder):
    write_files(folder / "outer" / "inner", a=b"")
    paths.remove_folder(folder / "outer")
    assert paths.entries(folder) == []


def test_removing_a_folder_follows_no_link(tmp_path):
    write_files(tmp_path / "kept", a=b"a")
    (tmp_path / "link").symlink_to(tmp_path / "kept")
    paths.remove_folder(tmp_path / "link")
    assert read_folder(tmp_path / "kept") == {"a": b"a"}


# Bulk reads.


def test_ranges_are_read_end_to_end(folder, both_kernel_modes):
    files = write_files(folder, a=b"abcdef", é=b"ghi", c=b"jkl")
    data = bulk_reads.read_ranges(files, np.array([1, 2, 0]), np.array([4, 2, 3]))
    assert data.tobytes() == b"bcdjkl"


def test_a_range_past_the_end_names_the_file(folder, both_kernel_modes):
    files = write_files(folder, a=b"abc")
    with pytest.raises(OSError, match=f"{files[0]} is cut short"):
        bulk_reads.read_ranges(files, np.array([1]), np.array([4]))


def test_a_range_of_an_absent_file_raises_pythons_own_error(folder, both_kernel_modes):
    with pytest.raises(FileNotFoundError):
        bulk_reads.read_ranges([str(folder / "absent")], np.array([0]), np.array([1]))


def test_files_of_the_expected_sizes_are_read_into_one_buffer(folder, both_kernel_modes):
    files = write_files(folder, a=b"abc", b=b"", c=b"de")
    out = np.zeros(6, np.uint8)
    assert paths.storage_for(folder).read_files(files, np.array([0, 3, 3, 5]), out)
    assert out[:5].tobytes() == b"abcde"


@pytest.mark.parametrize("sizes", [[3, 2], [2, 2], [3, 1], [3, 5]], ids=str)
def test_files_are_read_whole_whatever_size_is_expected(folder, both_kernel_modes, sizes):
    files = write_files(folder, a=b"abc", b=b"de")
    assert bulk_reads.read_files(files, sizes).to_pylist() == [b"abc", b"de"]


def test_one_read_may_span_storages(tmp_path, ram_folder):
    first, last = write_files(tmp_path, a=b"abc", c=b"ghi")
    (middle,) = write_files(ram_folder, b=b"def")
    data = bulk_reads.read_ranges([first, middle, last], np.array([0, 1, 2]), np.array([3, 3, 3]))
    assert data.tobytes() == b"abcefi"


# Publishing.


def test_publishing_moves_a_draft_into_place(folder):
    publish(folder, info=b"1", shard=b"a")
    assert read_folder(folder / "target") == {"info": b"1", "shard": b"a"}


def test_publishing_leaves_nothing_of_the_earlier_folder(folder):
    publish(folder, info=b"1", old_shard=b"a")
    publish(folder, info=b"2", new_shard=b"b")
    assert read_folder(folder / "target") == {"info": b"2", "new_shard": b"b"}


def test_an_object_store_gets_the_named_files_first_and_last(ram_folder, monkeypatch):
    copy = gfile.GFileStorage.copy
    copied_names = []

    def copy_and_note(storage, source, target):
        copy(storage, source, target)
        if "/target/" in target:
            copied_names.append(target.rpartition("/")[2])

    monkeypatch.setattr(gfile.GFileStorage, "copy", copy_and_note)
    publish(ram_folder, a=b"", info=b"", list=b"", z=b"")
    assert copied_names in (["list", "a", "z", "info"], ["list", "z", "a", "info"])


@pytest.fixture
def without_exchange(monkeypatch):
    """Makes the system one that cannot swap two folders in one step."""
    monkeypatch.setattr(local, "_exchange", lambda first, second: False)


def test_a_disk_that_cannot_swap_folders_publishes_too(tmp_path, without_exchange):
    publish(tmp_path, info=b"1")
    publish(tmp_path, info=b"2")
    assert read_folder(tmp_path / "target") == {"info": b"2"}


def test_the_earlier_folder_comes_back_after_a_stop_between_two_renames(
    tmp_path, without_exchange, monkeypatch
):
    target = str(tmp_path / "target")
    publish(tmp_path, info=b"1")
    replace = os.replace

    def stop_before_the_target(source, destination):
        if destination == target:
            raise KeyboardInterrupt
        replace(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", stop_before_the_target)
        publish(tmp_path, info=b"2")
    paths.storage_for(target).recover(target, str(tmp_path / "work"))
    assert read_folder(tmp_path / "target") == {"info": b"1"}


def test_a_lock_leaves_nothing_behind(folder):
    with paths.storage_for(folder).lock(str(folder / "lock")):
        pass
    assert paths.entries(folder) == []


def test_a_local_lock_removes_the_folders_that_it_made(tmp_path):
    with paths.storage_for(tmp_path).lock(str(tmp_path / "new" / "lock")):
        pass
    assert paths.entries(tmp_path) == []


def test_a_lock_keeps_a_second_holder_waiting(folder):
    storage = paths.storage_for(folder)
    lock_file = str(folder / "lock")
    second_has_it = threading.Event()

    def take_lock():
        with storage.lock(lock_file):
            second_has_it.set()

    with storage.lock(lock_file):
        second = threading.Thread(target=take_lock, daemon=True)
        second.start()
        assert not second_has_it.wait(0.5)
    assert second_has_it.wait(20)
    second.join()
