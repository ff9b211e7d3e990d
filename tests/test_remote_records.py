"""Reads records from S3, on a real server, and counts what that takes."""

import concurrent.futures
import multiprocessing
import pickle
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.core.tuning import KB
from shardsmith.errors import Outage, StoreError
from shardsmith.loading.order.blocks import shuffle_for
from shardsmith.loading.records.block_cache import reader_for
from shardsmith.loading.records.split import open_split
from shardsmith.storage import paths, s3_client
from shardsmith.storage.data_dir import open_builder
from tests import s3_server as seaweed
from tests.helpers import run, tuned

ROWS = 3000
SHARDS = [f"rows-train.tfrecord-0000{number}-of-00003" for number in range(3)]
SOME = np.array([2999, 0, 1000, 17, 999, 17, 18, 2100])


def build_rows(data_dir, letter):
    """Builds rows that are sorted by class. Another letter gives shards of the same sizes."""
    ids = np.arange(ROWS)
    texts = [letter * (20 + row % 50) for row in ids]
    labels = np.where(ids < 2400, "common", "rare")
    frame = pd.DataFrame({"id": ids, "text": texts, "kind": labels})
    options = {"name": "rows", "features": {"kind": "label"}, "shuffle": False, "num_shards": 3}
    return Path(shardsmith.build(frame, data_dir=data_dir, **options).data_dir)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build_rows(tmp_path_factory.mktemp("old"), "a")


@pytest.fixture(scope="module")
def other_folder(tmp_path_factory):
    return build_rows(tmp_path_factory.mktemp("new"), "b")


@pytest.fixture(scope="module")
def expected(folder):
    """The records, as TensorFlow reads them."""
    shards = tf.data.TFRecordDataset([str(folder / name) for name in SHARDS])
    return next(shards.batch(ROWS).as_numpy_iterator())


@pytest.fixture(scope="module")
def stored_bytes(folder):
    return sum((folder / name).stat().st_size for name in SHARDS)


@pytest.fixture(scope="module")
def shared_bucket(s3_server):
    s3_server.start()
    return s3_server.new_bucket()


@pytest.fixture
def root(shared_bucket, s3_server, folder, tmp_path, monkeypatch):
    """A data dir in S3, with a copy of the dataset that is this test's own."""
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    root = f"{shared_bucket}/{tmp_path.name}"
    s3_server.upload(folder, f"{root}/rows/1.0.0")
    with tuned(block_bytes=4 * KB, window_blocks=4, request_gap_bytes=200):
        yield root


@pytest.fixture
def url(root):
    return f"{root}/rows/1.0.0"


@pytest.fixture
def opened(root, store):
    return lambda split="train": open_split(open_builder("rows", root), split)


@pytest.fixture(params=["held", "ranged", "made"])
def any_index(request, url, tune):
    """Has a test use whole indexes, ranges of them, and those made for a stock dataset."""
    if request.param == "ranged":
        tune(held_index_bytes=0)
    if request.param == "made":
        remove_indexes(url)


class Store:
    """Logs the ranges that Arrow fetches from shards and indexes, and can make some fail."""

    def __init__(self):
        self.shard_ranges, self.index_ranges = [], []
        self.before_shard_range = lambda: None

    def spy_on(self, inner, key=""):
        store = self

        class Spy:
            def __getattr__(self, name):
                return getattr(inner, name)

            def __enter__(self):
                return inner

            def __exit__(self, *_):
                inner.close()

            def open_input_file(self, key):
                return store.spy_on(inner.open_input_file(key), key)

            def read_at(self, size, start):
                if "-of-" in key:
                    store.before_shard_range()
                    store.shard_ranges.append(size)
                elif key.endswith(".index"):
                    store.index_ranges.append(size)
                return inner.read_at(size, start)

        return Spy()

    def fail(self, times):
        faults = iter(range(times))

        def drop_connection():
            if next(faults, None) is not None:
                raise OSError("AWS Error NETWORK_CONNECTION during GetObject operation: reset")

        self.before_shard_range = drop_connection


@pytest.fixture
def store(monkeypatch):
    store, client = Store(), s3_client._client
    monkeypatch.setattr(s3_client, "_client", lambda *arguments: store.spy_on(client(*arguments)))
    return store


def remove_indexes(url):
    names = [entry.name for entry in paths.entries(url) if entry.name.endswith(".index")]
    paths.remove_files(f"{url}/{name}" for name in [*names, "manifest.json"])


def contents(records):
    spans = zip(records.starts, records.starts + records.sizes, strict=True)
    return [records.data[start:stop].tobytes() for start, stop in spans]


def flipped(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    return bytes(content)


def read_epoch(records, choice=True, hosts=1):
    """Reads the first host's part of an epoch, and returns the numbers and the records."""
    shuffle = shuffle_for(records, choice)
    numbers = shuffle.permute(np.arange(ROWS), ROWS, 7)[::hosts]
    reader = reader_for(records, shuffle, hosts)
    read = [each for chunk in np.array_split(numbers, 40) for each in contents(reader.read(chunk))]
    reader.close()
    return numbers, read


# Records by their numbers.


def test_records_are_those_that_tensorflow_reads(any_index, opened, expected):
    assert contents(opened().read(SOME)) == expected[SOME].tolist()


def test_slices_are_counted_as_in_tfds(opened, expected):
    records = opened("train[990:1010]+train[:5]")
    assert contents(records.read(np.arange(25))) == [*expected[990:1010], *expected[:5]]


def test_no_numbers_give_no_records(opened):
    assert len(opened().read(np.array([], int))) == 0


def test_kernels_agree(both_kernel_modes, opened, expected):
    assert contents(opened().read(SOME)) == expected[SOME].tolist()


def test_one_record_costs_only_its_own_bytes(opened, store, expected):
    opened().read(np.array([5]))
    assert store.shard_ranges == [len(expected[5]) + 16]


def test_only_two_offsets_and_the_ends_of_a_large_index_are_fetched(opened, store, tune):
    tune(held_index_bytes=0)
    opened().read(np.array([5]))
    assert store.index_ranges == [24, 24, 10]


def test_neighbours_share_a_request(opened, store):
    opened().read(np.array([7, 5, 8, 500]))
    assert len(store.shard_ranges) == 2


def test_a_long_range_is_cut_into_several_requests(opened, store, tune):
    tune(request_bytes=10 * KB)
    opened().read(np.arange(1000))
    assert max(store.shard_ranges) < 11 * KB


def test_records_longer_than_a_request_are_indexed_in_a_store_of_tensorflows(tmp_path, tune):
    tune(request_bytes=20)
    root = f"ram://{tmp_path.name}"
    builder = shardsmith.build(
        pd.DataFrame({"x": np.arange(50)}), name="few", data_dir=root, shuffle=False
    )
    remove_indexes(builder.data_dir)
    (record,) = contents(open_split(builder, "train").read(np.array([31])))
    assert tf.train.Example.FromString(record).features.feature["x"].int64_list.value == [31]


# Indexes.


def test_a_shard_is_indexed_in_pieces(opened, url, expected, tune):
    tune(request_bytes=10 * KB)
    remove_indexes(url)
    assert contents(opened().read(np.array([999, 3]))) == expected[[999, 3]].tolist()


def test_a_new_index_is_cached(opened, url, store):
    remove_indexes(url)
    opened().read(np.array([5]))
    store.shard_ranges.clear()
    opened().read(np.array([5]))
    assert len(store.shard_ranges) == 1


def test_the_cached_index_of_a_replaced_shard_is_not_used(
    opened, url, s3_server, expected, tmp_path
):
    remove_indexes(url)
    opened().read(np.array([5]))
    order = [1, 0, *range(2, 1000)]
    with tf.io.TFRecordWriter(str(tmp_path / "shard")) as writer:
        for record in expected[order]:
            writer.write(record)
    s3_server.write(f"{url}/{SHARDS[0]}", (tmp_path / "shard").read_bytes())
    assert contents(opened().read(np.arange(3))) == expected[order[:3]].tolist()


@pytest.mark.parametrize("held_index_bytes", [0, 256 * KB])
@pytest.mark.parametrize("position", [8, 24 + 5 * 17, 24 + 5 * 17 + 4])
def test_a_damaged_index_is_made_again(
    opened, url, s3_server, folder, expected, tune, position, held_index_bytes
):
    tune(held_index_bytes=held_index_bytes)
    s3_server.write(f"{url}/train-00000.index", flipped(folder / "train-00000.index", position))
    assert contents(opened().read(SOME)) == expected[SOME].tolist()


# Damage and change.


def test_a_damaged_record_is_named(any_index, opened, url, s3_server, folder):
    s3_server.write(f"{url}/{SHARDS[1]}", flipped(folder / SHARDS[1], -10))
    with pytest.raises(shardsmith.DataError, match=f"checksum of record 999 of {url}/{SHARDS[1]}"):
        opened().read(np.array([3, 1999]))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-1], "has 999 of its 1,000 records"),
        (lambda content: content + b"more", "more than its 1,000 records"),
        (lambda content: b"?" + content[1:], "checksum of record 0 of"),
    ],
)
def test_a_spoiled_shard_with_no_index_is_named(opened, url, s3_server, folder, spoil, message):
    remove_indexes(url)
    s3_server.write(f"{url}/{SHARDS[0]}", spoil((folder / SHARDS[0]).read_bytes()))
    with pytest.raises(shardsmith.DataError, match=message):
        opened().read(np.array([5]))


def test_a_shard_that_is_rebuilt_after_a_read_is_refused(
    any_index, opened, url, s3_server, other_folder
):
    records = opened()
    records.read(SOME)
    s3_server.upload(other_folder, url)
    with pytest.raises(shardsmith.DataError, match="was built again"):
        records.read(SOME)


def test_a_shard_that_is_rebuilt_before_its_first_read_is_refused(
    opened, url, s3_server, other_folder
):
    records = opened()
    s3_server.upload(other_folder, url)
    with pytest.raises(shardsmith.DataError, match="was built again"):
        records.read(SOME)


@pytest.mark.parametrize("content", [None, b"short"])
def test_a_shard_that_is_removed_or_shrinks_is_refused(opened, url, s3_server, content):
    records = opened()
    records.read(SOME)
    paths.remove_files([f"{url}/{SHARDS[0]}"])
    if content:
        s3_server.write(f"{url}/{SHARDS[0]}", content)
    with pytest.raises(shardsmith.DataError, match="changed or removed"):
        records.read(SOME)


# Faults.


def test_a_passing_fault_is_waited_out(opened, store, expected):
    store.fail(times=2)
    assert contents(opened().read(np.array([5]))) == [expected[5]]


def test_a_lasting_fault_names_the_shard(any_index, opened, url, store):
    store.fail(times=3)
    with pytest.raises(Outage, match=f"(?s)Cannot read {url}/{SHARDS[0]}.*position as start"):
        opened().read(np.array([5]))


def test_a_refused_key_is_not_quoted(opened, monkeypatch):
    records = opened()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-mistyped-secret")
    with pytest.raises(StoreError, match="access was refused") as raised:
        records.read(SOME)
    assert "mistyped" not in str(raised.getrepr(style="native"))


def test_closing_ends_the_wait_for_a_fault_to_pass(opened, store, tune):
    tune(retry_seconds=(90,))
    records, has_failed = opened(), threading.Event()

    def fail():
        has_failed.set()
        raise OSError("reset")

    store.before_shard_range = fail
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reading = pool.submit(records.read, np.array([5]))
        has_failed.wait(60)
        records.close()
        assert isinstance(reading.exception(60), Outage)


# Processes.


def test_a_pickle_reads_the_same(opened, expected):
    records = opened()
    records.read(SOME)
    assert contents(pickle.loads(pickle.dumps(records)).read(SOME)) == expected[SOME].tolist()


def test_a_pickle_holds_no_key(opened):
    records = opened()
    records.read(SOME)
    assert seaweed.SECRET_KEY.encode() not in pickle.dumps(records)


def test_forked_processes_read_side_by_side(opened, expected):
    records = opened()
    records.read(SOME)

    def read_and_compare(first):
        for number in range(first, ROWS, 150):
            assert contents(records.read(np.array([number]))) == [expected[number]]

    context = multiprocessing.get_context("fork")
    children = [context.Process(target=read_and_compare, args=[first]) for first in range(3)]
    for child in children:
        child.start()
    for child in children:
        child.join(30)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0, 0]


# Blocks.


@pytest.mark.parametrize("choice", [True, False])
def test_an_epoch_in_blocks_has_the_right_records(opened, expected, choice):
    numbers, read = read_epoch(opened(), choice)
    assert read == expected[numbers].tolist()


def test_local_shards_are_read_in_blocks_too(folder, expected, tune):
    tune(block_bytes=4 * KB, window_blocks=4)
    records = open_split(open_builder("rows", folder.parents[1]), "train")
    numbers, read = read_epoch(records, "blocks")
    assert read == expected[numbers].tolist()


@pytest.mark.parametrize("choice", [True, False])
def test_each_block_is_fetched_about_once(opened, store, stored_bytes, choice):
    read_epoch(opened(), choice)
    assert sum(store.shard_ranges) == pytest.approx(stored_bytes, rel=0.06)


def test_a_block_takes_one_request(opened, store):
    records = opened()
    read_epoch(records)
    assert len(store.shard_ranges) == pytest.approx(shuffle_for(records).blocks.count, abs=6)


def test_a_host_that_wants_little_of_each_block_fetches_its_own_records(
    opened, store, stored_bytes
):
    read_epoch(opened(), hosts=30)
    assert sum(store.shard_ranges) < stored_bytes / 20


def test_the_next_window_is_fetched_before_it_is_needed(opened, store):
    records, fetches = opened("train[:1000]"), threading.Semaphore(0)
    store.before_shard_range = fetches.release
    shuffle = shuffle_for(records)
    reader = reader_for(records, shuffle)
    reader.read(np.array([0]))
    has_fetched = [fetches.acquire(timeout=60), fetches.acquire(timeout=60)]
    reader.close()
    assert has_fetched == [True, True]


def test_the_cache_forgets_what_it_has_no_room_for(opened, store, stored_bytes):
    records = opened()
    reader = reader_for(records, shuffle_for(records))
    reader.read(np.arange(ROWS))
    reader.read(np.arange(ROWS))
    reader.close()
    assert sum(store.shard_ranges) > 1.8 * stored_bytes


def test_closing_leaves_no_thread(opened):
    records, before = opened(), set(threading.enumerate())
    reader = reader_for(records, shuffle_for(records))
    reader.read(SOME)
    reader.close()
    assert set(threading.enumerate()) <= before


def test_blocks_are_not_each_tried_again_after_an_outage(opened, store):
    records, tries = opened(), []

    def fail():
        tries.append(1)
        raise OSError("reset")

    store.before_shard_range = fail
    reader = reader_for(records, shuffle_for(records))
    for numbers in ([0], [1500, 1600, 1700, 1800]):
        tries_before = len(tries)
        with pytest.raises(Outage):
            reader.read(np.array(numbers))
    reader.close()
    assert len(tries) - tries_before <= 3  # Those of a block that was being read ahead.


# Batches.


@pytest.fixture
def ids(root, store):
    """Returns the ids that a loop over batches from S3 gives."""

    def ids(name="rows", **options):
        defaults = {"data_dir": root, "batch_size": 50, "shuffle": True}
        batches = shardsmith.batches(name, **defaults | options)
        return np.concatenate([batch["id"] for batch in batches]).tolist()

    with tuned(chunk_bytes=8 * KB):  # A chunk is a small part of a window, as with real sizes.
        yield ids


def test_batches_give_each_example_once(ids):
    assert sorted(ids()) == list(range(ROWS))


def test_batches_fetch_the_shards_about_once(ids, store, stored_bytes):
    ids(workers=0)
    assert sum(store.shard_ranges) == pytest.approx(stored_bytes, rel=0.1)


def test_a_filter_costs_one_more_pass(ids, store, stored_bytes):
    ids(where=lambda frame: frame.id % 3 == 0, batch_size=10, workers=0)
    assert sum(store.shard_ranges) == pytest.approx(2 * stored_bytes, rel=0.1)


def test_balanced_classes_come_equally_often(ids):
    assert np.count_nonzero(np.array(ids(balance="kind")) >= 2400) == ROWS // 2


@pytest.mark.parametrize(("choice", "local_choice"), [(True, "blocks"), ("full", True)])
def test_a_run_resumes_in_the_same_order_on_a_local_copy(ids, folder, choice, local_choice):
    local = ids(data_dir=folder.parents[1], shuffle=local_choice)
    assert ids(shuffle=choice, start=2800) == local[2800:]


def test_hosts_share_the_same_global_batches(ids):
    hosts = [
        np.reshape(ids(host=(rank, 2), batch_size=25, start=2800), (-1, 25)) for rank in (0, 1)
    ]
    assert np.hstack(hosts).ravel().tolist() == ids(start=2800)


def test_damage_in_a_block_spares_the_batches_before_it(root, url, s3_server, folder):
    s3_server.write(f"{url}/{SHARDS[0]}", flipped(folder / SHARDS[0], -10))
    batches = shardsmith.batches("rows", data_dir=root, batch_size=1, start=990)
    with pytest.raises(shardsmith.DataError, match="record 999 of"):
        list(batches)
    assert batches.position == 999


def test_a_host_with_a_slice_of_its_own_fetches_only_that(ids, store, stored_bytes):
    ids(split=tfds.even_splits("train", 4)[1], workers=0)
    window_bytes = 16 * KB  # One may be read ahead in vain.
    assert sum(store.shard_ranges) < stored_bytes / 4 + window_bytes


def test_a_data_source_fetches_single_records(root, store, expected):
    shardsmith.data_source("rows", split="train", data_dir=root)[1234]
    assert store.shard_ranges == [len(expected[1234]) + 16]


def test_a_pickled_data_source_has_its_info_in_another_process(root):
    pickled = pickle.dumps(shardsmith.data_source("rows", data_dir=root))
    program = f"import pickle; print(pickle.loads({pickled!r}).dataset_info.name)"
    assert run("python", "-c", program).stdout.split() == ["rows"]


def test_leaving_a_loop_leaves_no_thread(root):
    before = set(threading.enumerate())
    next(iter(shardsmith.batches("rows", data_dir=root, batch_size=8, shuffle=True)))
    assert set(threading.enumerate()) <= before


def test_batches_come_from_s3_without_tensorflow(root):
    program = (
        "import shardsmith, sys\n"
        f"batches = shardsmith.batches('rows', data_dir={root!r}, batch_size=500, shuffle=True)\n"
        "print(sum(batch['id'].sum() for batch in batches), 'tensorflow' in sys.modules)"
    )
    assert run("python", "-c", program).stdout.split() == [str(sum(range(ROWS))), "False"]
