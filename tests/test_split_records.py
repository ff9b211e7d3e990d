"""Tests reading records by their numbers, with a sound index, a bad one or none."""

import concurrent.futures
import multiprocessing
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import xxhash

import shardsmith
from shardsmith import DataError
from shardsmith.loading.records.split import open_split
from shardsmith.shards import tfrecord
from tests.helpers import REPOSITORY, run

COUNT = 60
SHARD = "notes-train.tfrecord-00001-of-00003"  # It has records 20 to 39.
INDEX = "train-00001.index"
RELEASED = REPOSITORY / "tests" / "released" / "datasets"

needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="it looks into /proc")


def build_notes(data_dir, lengths, **options):
    """Builds a dataset whose examples all differ, and have texts of these lengths."""
    texts = [f"{number:02}".ljust(length, "x") for number, length in enumerate(lengths)]
    options = {"num_shards": 3, "shuffle": False} | options
    builder = shardsmith.build(pa.table({"t": texts}), name="notes", data_dir=data_dir, **options)
    return Path(builder.data_dir)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    lengths = np.random.default_rng(0).integers(2, 4000, COUNT)
    return build_notes(tmp_path_factory.mktemp("data"), lengths)


@pytest.fixture(scope="module")
def expected(original):
    return by_tensorflow(original)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(original, data_dir):
    return Path(shutil.copytree(original, data_dir / "notes" / "1.0.0"))


@pytest.fixture
def bare_folder(folder):
    """The dataset as stock TFDS leaves one, with no manifest and no index."""
    for path in [folder / "manifest.json", *folder.glob("*.index")]:
        path.unlink()
    return folder


@pytest.fixture
def forbid_indexing(monkeypatch):
    return lambda: monkeypatch.setattr(tfrecord, "find_ends", lambda *_: pytest.fail("It scans."))


def opened(folder, split="train"):
    return open_split(tfds.builder_from_directory(folder), split)


def contents(records, numbers=None):
    read = records.read(np.arange(len(records)) if numbers is None else np.array(numbers))
    spans = zip(read.starts, read.sizes, strict=True)
    return [read.data[start : start + size].tobytes() for start, size in spans]


def by_tensorflow(folder, split="train"):
    records = []
    for part in tfds.builder_from_directory(folder).info.splits[split].file_instructions:
        shard = tf.data.TFRecordDataset(part.filename).skip(part.skip).take(part.take)
        records += shard.as_numpy_iterator()
    return records


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


def start_of(expected, position):
    """Returns where a record's frame starts in `SHARD`."""
    return sum(len(record) + 16 for record in expected[20 : 20 + position])


# Sound datasets.


def test_records_come_in_any_order_and_may_repeat(original, expected, both_kernel_modes):
    numbers = np.random.default_rng(1).integers(0, COUNT, 200)
    assert contents(opened(original), numbers) == [expected[number] for number in numbers]


def test_no_numbers_give_no_records(original):
    assert contents(opened(original), []) == []


@pytest.mark.parametrize("split", ["train[15:45]", "train[-10%:]+train[:21]", "train[1shard]"])
def test_slices_and_sums_are_those_of_tfds(original, split):
    assert contents(opened(original, split)) == by_tensorflow(original, split)


def test_a_builder_of_several_folders_is_read(original, bare_folder, expected):
    builder = tfds.builder_from_directories([str(original), str(bare_folder)])
    assert contents(open_split(builder, "train")) == expected * 2


@pytest.mark.parametrize("name", ["released_text", "released_images"])
def test_a_released_dataset_is_read(name):
    folder = RELEASED / name / "1.0.0"
    assert contents(opened(folder, "all")) == by_tensorflow(folder, "all")


@pytest.mark.parametrize("number", [-1, COUNT])
def test_a_number_outside_the_split_is_refused(original, number):
    with pytest.raises(IndexError, match=f"no record {number} "):
        contents(opened(original), [0, number])


def test_another_format_is_refused():
    with pytest.raises(DataError, match="is stored as array_record"):
        opened(RELEASED / "released_array_record" / "1.0.0")


def test_a_record_is_located_in_its_shard(original):
    assert opened(original, "train[:2]+train[25:]").locate(3) == f"record 6 of {original / SHARD}"


def test_the_fingerprint_is_the_same_each_time(original):
    assert opened(original).fingerprint == opened(original).fingerprint


def test_the_fingerprint_follows_the_slice(original):
    assert opened(original, "train[:5]").fingerprint != opened(original, "train[1:6]").fingerprint


def test_a_reader_that_has_read_pickles(original, expected):
    records = opened(original)
    contents(records)
    assert contents(pickle.loads(pickle.dumps(records))) == expected


@needs_proc
def test_shards_hold_no_descriptors(folder):
    records = opened(folder)
    contents(records)
    targets = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert [target for target in targets if str(folder) in target] == []


@needs_proc
def test_closing_unmaps_the_shards(folder):
    records = opened(folder)
    contents(records)
    records.close()
    assert str(folder) not in Path("/proc/self/maps").read_text()


@needs_proc
def test_only_so_many_shards_stay_mapped(folder, tune):
    tune(mapped_shards=1)
    records = opened(folder)
    for number in (0, 20, 40):
        contents(records, [number])
    assert Path("/proc/self/maps").read_text().count(f"{folder}/notes-train") == 1


def test_threads_may_read_while_others_close(original, expected, tune):
    tune(mapped_shards=2)
    records = opened(original)

    def read_and_close(number):
        [record] = contents(records, [number])
        records.close()
        return record

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_and_close, [*range(COUNT)] * 3)) == expected * 3


def test_reading_by_name_imports_no_tensorflow_and_compiles_nothing(bare_folder, data_dir):
    code = f"""
import sys
from shardsmith.loading.records.split import open_split
from shardsmith.storage.data_dir import open_builder
open_split(open_builder("notes", {str(data_dir)!r}), "train").read([59, 0, 30])
print("tensorflow" in sys.modules)
"""
    compiled = data_dir / "numba"
    done = run("python", "-c", code, NUMBA_CACHE_DIR=str(compiled))
    assert done.stdout == "False\n", done.stderr
    assert list(compiled.rglob("*.nbi")) == []


# Making and caching an index.


def test_the_stored_index_is_used(original, expected, forbid_indexing):
    forbid_indexing()
    assert contents(opened(original)) == expected


def test_an_index_is_made_in_blocks(bare_folder, expected, tune, both_kernel_modes):
    tune(index_block_records=7)
    assert contents(opened(bare_folder)) == expected


def test_an_index_is_made_only_once(bare_folder, expected, forbid_indexing):
    contents(opened(bare_folder))
    forbid_indexing()
    assert contents(opened(bare_folder)) == expected


def test_nothing_is_left_beside_the_shards(bare_folder):
    before = sorted(bare_folder.iterdir())
    contents(opened(bare_folder))
    assert sorted(bare_folder.iterdir()) == before


@pytest.mark.parametrize("blocked", ["", "shardsmith/indexes"])
@pytest.mark.parametrize("has_temporary_folder", [True, False])
def test_no_cache_is_needed(
    bare_folder, expected, cache, monkeypatch, blocked, has_temporary_folder
):
    (cache / blocked).parent.mkdir(parents=True, exist_ok=True)
    (cache / blocked).write_text("A file is in the way, which stops even root.")
    if not has_temporary_folder:
        monkeypatch.setattr(tempfile, "tempdir", str(cache / blocked))
    assert contents(opened(bare_folder)) == expected


def test_forked_processes_may_index_at_once(bare_folder, expected, tune):
    tune(uncompiled_steps=float("inf"))
    records = opened(bare_folder)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map(contents, [records] * 3, chunksize=1) == [expected] * 3


# Indexes that do not fit.


def sealed(content):
    """Gives an edited index the right checksum."""
    return content[:-8] + xxhash.xxh3_64_intdigest(content[:-8]).to_bytes(8, "little")


def shifted(content):
    """Makes the offsets of records 1 to 3 those of the sound records that follow them."""
    return content[:29] + content[34:49] + content[44:]


SPOILERS = {
    "empty": lambda content: b"",
    "cut": lambda content: content[:-9],
    "longer": lambda content: content + b"\0" * 5,
    "garbage": lambda content: np.random.default_rng(0).bytes(len(content)),
    "shifted": shifted,
    "a later version": lambda content: sealed(shifted(content[:8] + b"\2" + content[9:])),
    "another count": lambda content: sealed(shifted(flipped(content, 16))),
    "within a record": lambda content: sealed(flipped(content, 29)),
    "beyond the shard": lambda content: sealed(content[:29] + b"\xff" * 5 + content[34:]),
    "backwards": lambda content: sealed(content[:34] + b"\0" * 5 + content[39:]),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_bad_index_is_not_trusted(folder, expected, spoil, both_kernel_modes):
    edit(folder / INDEX, spoil)
    assert contents(opened(folder), [21]) == [expected[21]]


def test_a_bad_index_in_the_cache_is_replaced(bare_folder, expected, cache, forbid_indexing):
    contents(opened(bare_folder), [21])
    [cached] = cache.rglob("*.index")
    edit(cached, shifted)
    contents(opened(bare_folder), [21])
    forbid_indexing()
    assert contents(opened(bare_folder), [21]) == [expected[21]]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two datasets of one size. Record 1 of the first lies where record 2 of the other does."""
    frame = 16 + 13  # What a record has apart from its text.
    lengths = [[20 + frame, 10, 10, 10], [10, 10, 10, 20 + frame]]
    return [build_notes(tmp_path_factory.mktemp("data"), each, num_shards=1) for each in lengths]


def test_the_index_of_an_earlier_build_is_not_trusted(twins, tmp_path):
    folder = shutil.copytree(twins[1], tmp_path / "notes")
    shutil.copy(twins[0] / "train-00000.index", folder)
    assert contents(opened(folder), [1]) == by_tensorflow(twins[1])[1:2]


def test_the_cached_index_of_an_earlier_build_is_not_trusted(twins, tmp_path):
    folder = tmp_path / "notes"
    for twin in twins:
        shutil.copytree(twin, folder, ignore=shutil.ignore_patterns("*.index"), dirs_exist_ok=True)
        os.utime(next(folder.glob("*-of-*")), (0, 0))
        read = contents(opened(folder), [1])
    assert read == by_tensorflow(twins[1])[1:2]


# Damaged and replaced shards.


@pytest.mark.parametrize("dataset", ["folder", "bare_folder"])
@pytest.mark.parametrize("byte", [0, 7, 8, 12, -5, -1])  # In the length, data and checksums.
def test_a_damaged_record_is_named(request, dataset, expected, byte, both_kernel_modes):
    folder = request.getfixturevalue(dataset)
    position = start_of(expected, 5 if byte >= 0 else 6) + byte
    edit(folder / SHARD, lambda content: flipped(content, position))
    with pytest.raises(DataError, match=f"checksum of record 5 of .*{SHARD} is wrong"):
        contents(opened(folder, "train[22:]"))


def test_the_records_beside_a_damaged_one_are_read(folder, expected):
    edit(folder / SHARD, lambda content: flipped(content, start_of(expected, 5)))
    assert contents(opened(folder), [24, 26]) == [expected[24], expected[26]]


def test_a_missing_shard_is_named(folder):
    (folder / SHARD).unlink()
    with pytest.raises(DataError, match=f"{SHARD} is missing"):
        opened(folder)


def test_a_shard_of_another_size_than_its_manifest_says_is_named(folder):
    edit(folder / SHARD, lambda content: content[:-1])
    with pytest.raises(DataError, match=f"{SHARD} has .* but was written with"):
        opened(folder)


@pytest.mark.parametrize(("whole", "more_bytes"), [(0, 0), (5, 0), (5, 7), (5, 13), (5, 20)])
def test_a_cut_shard_is_named(bare_folder, expected, whole, more_bytes, both_kernel_modes):
    edit(bare_folder / SHARD, lambda content: content[: start_of(expected, whole) + more_bytes])
    with pytest.raises(DataError, match=f"{SHARD} is cut short: it has {whole} of its 20"):
        contents(opened(bare_folder), [20])


def test_a_shard_with_surplus_records_is_named(bare_folder):
    edit(bare_folder / SHARD, lambda content: content * 2)
    with pytest.raises(DataError, match=f"{SHARD} has more than its 20 records"):
        contents(opened(bare_folder), [20])


def test_a_mapped_shard_outlasts_a_rebuild(folder, data_dir, expected):
    records = opened(folder)
    contents(records)
    build_notes(data_dir, [5] * COUNT)
    assert contents(records) == expected


@pytest.mark.parametrize("num_shards", [1, 2])
def test_a_shard_that_was_rebuilt_before_it_was_mapped_is_refused(twins, data_dir, num_shards):
    records = opened(shutil.copytree(twins[0], data_dir / "notes" / "1.0.0"))
    build_notes(data_dir, [10, 10, 10, 49], num_shards=num_shards)
    with pytest.raises(DataError, match="built again"):
        contents(records)


def test_a_builder_from_before_a_rebuild_is_refused(folder, data_dir):
    builder = tfds.builder_from_directory(folder)
    build_notes(data_dir, [5] * 9)
    with pytest.raises(DataError, match="built again after this builder was made"):
        open_split(builder, "train")
