"""Builds from S3 and into S3, on a real server."""

import collections
import concurrent.futures
import gzip
import io
import json
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import shardsmith
from shardsmith.builders.kinds import AnyBuilder
from shardsmith.errors import StoreError
from shardsmith.storage import paths, s3, s3_client
from tests import s3_server as seaweed
from tests.helpers import picture, saved, shard_bytes
from tests.sabotage import before_each_task

JOBS = ["text_table", "nested_sequences", "product_images", "grid_pairs"]
OLD, NEW = b"x\n1\n2\n3\n", b"x\n4\n5\n6\n7\n"


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """Stands for the system's, where scratch lies by default."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


@pytest.fixture
def build_a(bucket, s3_server):
    """Builds the bucket's `in` folder as "a", after writing any content to `in/a.csv`."""

    def build_a(content=None, **options):
        if content is not None:
            s3_server.write(f"{bucket}/in/a.csv", content)
        options = {"name": "a", "data_dir": f"{bucket}/data", "shuffle": False} | options
        return shardsmith.build(f"{bucket}/in", **options)

    return build_a


@pytest.fixture
def stored(bucket, s3_server):
    """Returns the files of the dataset "a", as another client sees them."""
    return lambda: s3_server.files(f"{bucket}/data/a/1.0.0")


@pytest.fixture
def shown(bucket, command):
    """Returns the column of the dataset "a"."""

    def shown():
        _, output = command("show", "a", "--data-dir", f"{bucket}/data", "--json", "-n", 9)
        return [example["x"] for example in json.loads(output)["examples"]]

    return shown


@pytest.fixture
def traffic(bucket, monkeypatch):
    """Counts what is asked of the store about the `in` folder, by Arrow's method."""
    counts = collections.Counter()

    class Spy:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            def call(*arguments, **keywords):
                result = getattr(self.inner, name)(*arguments, **keywords)
                if name == "read_at":
                    counts["bytes"] += len(result)
                elif name == "copy_file" and "/in/" in arguments[0]:
                    counts["bytes"] += self.inner.get_file_info(arguments[0]).size
                elif name == "open_input_file" and "/in/" in arguments[0]:
                    return Spy(result)
                elif name == "get_file_info" and "/in" in getattr(arguments[0], "base_dir", ""):
                    counts["listings"] += 1
                elif name == "get_file_info" and "/in/" in str(arguments[0]):
                    counts["lookups"] += 1
                return result

            return call

    client = s3_client._client
    monkeypatch.setattr(s3_client, "_client", lambda *arguments: Spy(client(*arguments)))
    return counts


def shards_of(files):
    return {name: content for name, content in files.items() if "-of-" in name}


def interrupt():
    raise KeyboardInterrupt


# The same dataset.


@pytest.mark.parametrize("job", JOBS)
def test_the_files_are_those_of_a_local_build(
    job, samples, s3_server, bucket, build, build_a, stored
):
    s3_server.upload(samples[job], f"{bucket}/in")
    build_a(shuffle=True)
    local = build(samples[job], name="a", shuffle=True)
    expected = {path.name: path.read_bytes() for path in Path(local.data_dir).iterdir()}
    assert stored() | {"manifest.json": b""} == expected | {"manifest.json": b""}


def large_table(rows):
    numbers = np.random.default_rng(0).integers(0, 1 << 60, (rows, 2))
    return pd.DataFrame(numbers, columns=["x", "y"]).assign(text='a "quoted"\nline')


def zipped(name, content):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


WRITERS = {
    "a.csv": lambda frame: frame.to_csv(index=False).encode(),
    "a.csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode(), 1),
    "a.jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "a.parquet": lambda frame: frame.to_parquet(),
    "a.zip": lambda frame: zipped("a.csv", frame.to_csv(index=False)),
}


@pytest.mark.parametrize("scratch", ["local", "in the store"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_read_at_most_twice(
    name, scratch, s3_server, bucket, build, build_a, write, stored, traffic
):
    content = WRITERS[name](large_table(5000))
    s3_server.write(f"{bucket}/in/{name}", content)
    build_a(scratch_dir=None if scratch == "local" else f"{bucket}/scratch")
    assert len(content) <= traffic["bytes"] <= 2 * len(content)
    assert shards_of(stored()) == shard_bytes(build(write(name, content), name="a"))


@pytest.mark.parametrize("scratch", ["local", "in the store"])
def test_a_table_of_many_pieces_is_read_once(
    scratch, bucket, build, build_a, write, stored, traffic, tune
):
    tune(piece_bytes=1 << 17)
    content = WRITERS["a.csv"](large_table(5000))
    build_a(content, scratch_dir=None if scratch == "local" else f"{bucket}/scratch")
    assert traffic["bytes"] == len(content)
    assert shards_of(stored()) == shard_bytes(build(write("a.csv", content), name="a"))


def test_a_bad_row_is_named_by_its_url(build_a, bucket):
    with pytest.raises(shardsmith.DataError, match=f"{bucket}/in/a.csv, line 3"):
        build_a(b"x,y\n1,2\n3,4,5\n6,7\n")


@pytest.fixture
def images(s3_server, bucket):
    """Puts images in folders of splits and classes, and returns their size. Two are the same."""
    names = [
        f"{split}/{label}/{n}.png" for split in ("train", "test") for label in "ab" for n in "12"
    ]
    contents = [saved(picture(seed % 7)) for seed in range(len(names))]
    for name, content in zip(names, contents, strict=True):
        s3_server.write(f"{bucket}/in/{name}", content)
    return sum(map(len, contents))


def test_images_are_read_twice(images, build_a, traffic):
    build_a()
    assert traffic["bytes"] == 2 * images


def test_an_image_in_two_splits_is_warned_of(images, build_a, warned):
    build_a()
    assert "test has 1 file identical to one in train" in warned()


def test_a_source_is_listed_before_a_build_and_after_it(images, build_a, traffic):
    build_a()
    assert traffic["listings"] == 2
    assert traffic["lookups"] == 0


def test_a_build_with_nothing_to_do_lists_once_and_reads_no_source(images, build_a, traffic):
    build_a()
    traffic.clear()
    build_a()
    assert traffic == {"listings": 1}


def test_a_glob_picks_its_files(images, bucket, build):
    assert build(f"{bucket}/in/train/*/1.png").info.splits["train"].num_examples == 2


# Rebuilding.


def test_a_source_that_is_rewritten_at_once_to_the_same_size_is_noticed(build_a, shown):
    build_a(b"x\n1\n")
    build_a(b"x\n2\n")
    assert shown() == [2]


def test_a_source_that_changes_during_a_build_stops_it(build_a, s3_server, bucket, monkeypatch):
    before_each_task(monkeypatch, "Writing", lambda: s3_server.write(f"{bucket}/in/a.csv", NEW))
    with pytest.raises(shardsmith.DataError, match="Sources changed during the build"):
        build_a(OLD)


def test_a_rebuild_leaves_only_the_dataset_and_the_users_files(
    build_a, s3_server, bucket, temporary_folder
):
    build_a(OLD, num_shards=2)
    s3_server.write(f"{bucket}/data/a/1.0.0/vocab.txt", b"mine")
    build_a(NEW)
    names = ["a-train.tfrecord-00000-of-00001", "dataset_info.json", "features.json"]
    names += ["manifest.json", "train-00000.index", "vocab.txt"]
    expected = [f"a/1.0.0/{name}" for name in names]
    assert sorted(s3_server.files(f"{bucket}/data")) == expected
    assert list(temporary_folder.glob("shardsmith-*/*")) == []


def test_reusing_a_dataset_warns_of_a_changed_source(build_a, s3_server, bucket, warned):
    build_a(OLD)
    s3_server.write(f"{bucket}/in/a.csv", NEW)
    AnyBuilder(f"{bucket}/in", name="a", data_dir=f"{bucket}/data").download_and_prepare()
    assert "1 source changed" in warned()


def test_the_full_dataset_comes_back_after_a_trial(build_a, shown, monkeypatch):
    build_a(OLD)
    build_a(max_examples_per_split=1)
    before_each_task(monkeypatch, "Encoding", lambda: pytest.fail("It encoded."))
    build_a()
    assert shown() == [1, 2, 3]


def test_a_shard_too_large_for_one_copy_is_published(build_a, shown, monkeypatch):
    monkeypatch.setattr(s3, "LARGEST_COPY_BYTES", 10)
    build_a(OLD)
    assert shown() == [1, 2, 3]


def test_a_class_with_a_config_builds_into_the_store(bucket, s3_server, command):
    s3_server.write(f"{bucket}/in/a.csv", OLD)
    code, output = command(
        "build", "text_table", "--manual-dir", f"{bucket}/in", "--data-dir", f"{bucket}/data"
    )
    assert code == 0, output
    assert "train 3" in command("list", "--data-dir", f"{bucket}/data")[1]


# Scratch.


def test_threads_keep_scratch_off_the_store(build_a, s3_server, bucket, monkeypatch):
    before_each_task(monkeypatch, "Writing", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build_a(OLD)
    assert s3_server.files(f"{bucket}/data") == {}


# The commands.


def test_verify_passes_a_whole_dataset(build_a, bucket, command):
    build_a(OLD)
    assert command("verify", "a", "--data-dir", f"{bucket}/data")[0] == 0


def test_verify_names_a_damaged_shard(build_a, s3_server, bucket, command):
    build_a(OLD)
    s3_server.write(f"{bucket}/data/a/1.0.0/a-train.tfrecord-00000-of-00001", b"spoiled")
    assert "00000-of-00001 is damaged" in command("verify", "a", "--data-dir", f"{bucket}/data")[1]


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record", "parquet"])
def test_show_reads_every_format(build_a, shown, file_format):
    build_a(OLD, file_format=file_format, num_shards=2)
    assert shown() == [1, 2, 3]


def test_show_writes_a_report(build_a, bucket, command, tmp_path):
    build_a(OLD)
    code, output = command("show", "a", "--data-dir", f"{bucket}/data", "--html", tmp_path / "a")
    assert code == 0, output


def test_loading_from_the_store_is_refused_with_advice(build_a, bucket):
    build_a(OLD)
    with pytest.raises(shardsmith.DataError, match="Copy the data dir to a disk"):
        shardsmith.load("a", data_dir=f"{bucket}/data")


def test_the_advised_copy_is_fit_for_a_shell(bucket, command, write):
    _, output = command("build", write("a.csv", OLD), "--data-dir", f"{bucket}/my sets")
    advice = output.partition("# After: ")[2].splitlines()[0]
    expected = ["aws", "s3", "sync", "--exact-timestamps", f"{bucket}/my sets/a", "datasets/a"]
    assert shlex.split(advice) == expected


def test_a_copy_of_the_data_dir_loads(build_a, s3_server, bucket, write, source):
    build_a(OLD)
    for name, content in s3_server.files(f"{bucket}/data").items():
        write(name, content)
    assert [int(each["x"]) for each in shardsmith.load("a", data_dir=source)] == [1, 2, 3]


# Settings, and bad ones.


def test_a_profile_gives_the_keys_and_the_server(s3_server, bucket, tmp_path):
    s3_server.write(f"{bucket}/a", b"found")
    (tmp_path / "config").write_text(
        f"[profile work]\nregion = {seaweed.REGION}\nendpoint_url = {s3_server.endpoint}\n"
    )
    (tmp_path / "credentials").write_text(
        f"[work]\naws_access_key_id = {seaweed.ACCESS_KEY}\n"
        f"aws_secret_access_key = {seaweed.SECRET_KEY}\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in s3_server.environment.keys() - {"AWS_EC2_METADATA_DISABLED"}:
            patch.delenv(name)
        patch.setenv("AWS_PROFILE", "work")
        patch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
        assert s3_client._endpoint() == s3_server.endpoint  # Or the read would leave loopback.
        assert paths.read_bytes(f"{bucket}/a") == b"found"


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", "s3://absent/a.csv"],
        ["build", "SOURCE", "--data-dir", "s3://absent/data"],
        ["verify", "a", "--data-dir", "s3://absent/data"],
        ["show", "a", "--data-dir", "s3://absent/data"],
        ["list", "--data-dir", "s3://absent"],
    ],
    ids=" ".join,
)
def test_a_missing_bucket_is_named(arguments, bucket, command, write, data_dir):
    arguments = [write("a.csv", OLD) if word == "SOURCE" else word for word in arguments]
    _, output = command(
        *arguments, *([] if "--data-dir" in arguments else ["--data-dir", data_dir])
    )
    assert output.startswith("error: There is no bucket 'absent'")


@pytest.mark.parametrize("setting", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_a_refused_key_is_explained_and_not_shown(setting, build_a, monkeypatch):
    monkeypatch.setenv(setting, "mistyped")
    with pytest.raises(StoreError, match="access was refused") as raised:
        build_a()
    assert "mistyped" not in str(raised.value)
    assert seaweed.SECRET_KEY not in str(raised.value)


def test_a_key_in_the_url_is_refused_and_not_shown(bucket, refusal):
    message = refusal("s3://me:hush@bucket/a.csv")
    assert "AWS_SECRET_ACCESS_KEY" in message
    assert "hush" not in message


@pytest.fixture
def become_reader(monkeypatch):
    def become_reader():
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", seaweed.READER_ACCESS_KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", seaweed.READER_SECRET_KEY)

    return become_reader


def test_a_dataset_that_is_up_to_date_needs_no_right_to_write(build_a, become_reader):
    build_a(OLD)
    become_reader()
    assert build_a().info.splits["train"].num_examples == 3


def test_a_key_that_may_not_write_leaves_the_old_dataset(build_a, stored, become_reader):
    build_a(OLD)
    before = stored()
    become_reader()
    with pytest.raises(StoreError, match=r"Cannot write .* access was refused"):
        build_a(NEW)
    assert stored() == before


def test_a_build_resumes_after_its_key_was_refused_midway(build_a, monkeypatch, caplog):
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="access was refused"):
        before_each_task(patch, "Writing", lambda: patch.setenv("AWS_ACCESS_KEY_ID", "expired"))
        build_a(OLD)
    with caplog.at_level("INFO", "shardsmith"):
        build_a()
    assert "Resuming" in caplog.text


def test_a_build_resumes_after_the_server_was_away(
    build_a, s3_server, stored, shown, monkeypatch, caplog, tune
):
    build_a(OLD)
    before = stored()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Check the server") as raised:
        before_each_task(patch, "Writing", s3_server.stop)
        build_a(NEW)
    assert seaweed.SECRET_KEY not in str(raised.value)
    s3_server.start()
    assert stored() == before
    with caplog.at_level("INFO", "shardsmith"):
        build_a()
    assert "Resuming" in caplog.text
    assert shown() == [4, 5, 6, 7]


# Publishing.


def fail_to_copy(monkeypatch, name):
    copy = s3.S3Storage.copy

    def copy_or_fail(storage, source, target):
        if target.endswith(f"/1.0.0/{name}"):
            raise StoreError(5, "The server is gone.")
        copy(storage, source, target)

    monkeypatch.setattr(s3.S3Storage, "copy", copy_or_fail)


@pytest.fixture
def half_published(build_a, monkeypatch):
    build_a(OLD)
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        fail_to_copy(patch, "features.json")
        build_a(NEW)


def test_no_reader_finds_a_dataset_that_is_half_published(half_published, stored):
    assert "dataset_info.json" not in stored()


def test_the_next_build_finishes_publishing(half_published, build_a, shown, monkeypatch):
    before_each_task(monkeypatch, "Encoding", lambda: pytest.fail("It encoded."))
    build_a()
    assert shown() == [4, 5, 6, 7]


# A second builder.


def lease_of(bucket, host, pid):
    return f"{bucket}/data/a/.1.0.0.lock.{host}_{pid}_token"


def test_a_build_waits_for_another_until_its_lease_runs_out(
    build_a, s3_server, bucket, shown, warned, tune
):
    tune(lease_seconds=3)
    s3_server.write(lease_of(bucket, "elsewhere", 1), b"")
    build_a(OLD)
    assert "Waiting for another build of this dataset, on elsewhere" in warned()
    assert shown() == [1, 2, 3]


def test_of_two_builds_that_start_together_one_does_the_work(
    build_a, s3_server, bucket, shown, monkeypatch
):
    s3_server.write(f"{bucket}/in/a.csv", OLD)
    shards_written = []
    before_each_task(monkeypatch, "Writing", lambda: shards_written.append(1))
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(build_a, [None, None]))
    assert len(shards_written) == 1
    assert shown() == [1, 2, 3]


def test_a_build_that_was_killed_on_this_machine_keeps_none_waiting(
    build_a, s3_server, bucket, warned
):
    ended = subprocess.Popen([sys.executable, "-S", "-c", ""])
    ended.wait()
    s3_server.write(lease_of(bucket, socket.gethostname(), ended.pid), b"")
    build_a(OLD)
    assert warned() == ""


def test_a_lease_lasts_while_its_holder_does(bucket, tune):
    tune(lease_seconds=2)
    storage, second_has_it = paths.storage_for(bucket), threading.Event()

    def take_lock():
        with storage.lock(f"{bucket}/lock"):
            second_has_it.set()

    second = threading.Thread(target=take_lock, daemon=True)
    with storage.lock(f"{bucket}/lock"):
        second.start()
        assert not second_has_it.wait(4)
    second.join()


def test_a_build_that_lost_its_lease_publishes_nothing(
    build_a, s3_server, bucket, stored, monkeypatch
):
    def take_over():
        for name in s3_server.files(f"{bucket}/data/a"):
            if ".lock." in name:
                paths.remove_files([f"{bucket}/data/a/{name}"])

    before_each_task(monkeypatch, "Writing", take_over)
    with pytest.raises(shardsmith.DataError, match="Another build took over"):
        build_a(OLD)
    assert stored() == {}
