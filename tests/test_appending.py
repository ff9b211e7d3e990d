"""An append adds what is new to a dataset, and changes nothing that is there."""

import errno
import gzip
import json
import os
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.shards.encode import encoder
from shardsmith.storage import paths
from tests import sabotage
from tests.helpers import rows, shard_bytes, stored_rows

HALVES = {"train": 0.5, "test": 0.5}


def numbers(start, stop, header="x"):
    return f"{header}\n" + "".join(f"{number}\n" for number in range(start, stop))


def values(builder, name="x", split="train"):
    return [row[name] for row in stored_rows(builder, split)]


def manifest(builder):
    return json.loads(Path(builder.data_dir, "manifest.json").read_text())


def inodes(builder, pattern="*"):
    return {path.stat().st_ino for path in Path(builder.data_dir).glob(pattern)}


@pytest.fixture
def append(source, data_dir):
    """Builds one dataset again and again, by default from the source folder and in its order."""

    def run(rows=source, **options):
        options = {"append": True, "shuffle": False} | options
        return shardsmith.build(rows, name="growing", data_dir=data_dir, **options)

    return run


@pytest.fixture
def refused(append):
    def run(*arguments, **options):
        with pytest.raises(shardsmith.DataError) as error:
            append(*arguments, **options)
        return str(error.value)

    return run


@pytest.fixture
def grown(write, append):
    """A dataset of two segments, whose later file sorts first."""
    write("b.csv", numbers(0, 4))
    append()
    write("a.csv", numbers(4, 6))
    return append()


def test_tfds_loads_the_new_rows_after_the_old(grown):
    assert [row["x"] for row in rows(grown)] == [0, 1, 2, 3, 4, 5]


def test_the_indexes_serve_every_segment(grown):
    assert [int(example["x"]) for example in shardsmith.data_source(grown, split="train")] == [
        *range(6)
    ]


def test_an_appended_dataset_verifies(grown):
    shardsmith.verify(grown)


def test_the_manifest_lists_the_segments(grown):
    assert manifest(grown)["segments"] == [
        {"shards": {"train": 1}, "examples": {"train": 4}},
        {"shards": {"train": 1}, "examples": {"train": 2}},
    ]


def test_the_size_is_that_of_a_full_build(grown, build, source):
    assert grown.info.splits["train"].num_bytes == build(source).info.splits["train"].num_bytes


def test_old_shards_are_linked(write, append):
    write("a.csv", numbers(0, 4))
    before = inodes(append(num_shards=3), "*-of-*")
    write("b.csv", numbers(4, 5))
    assert before < inodes(append(num_shards=3), "*-of-*")


def test_old_shards_are_copied_where_links_fail(write, append, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "No links here")

    write("a.csv", numbers(0, 2))
    append()
    write("b.csv", numbers(2, 3))
    monkeypatch.setattr(os, "link", refuse)
    assert values(append()) == [0, 1, 2]


def test_an_append_with_nothing_new_writes_nothing(grown, append):
    before = inodes(grown)
    assert inodes(append()) == before


def test_a_segment_is_shuffled_as_tfds_would_by_positions_that_continue(write, append):
    write("a.csv", numbers(0, 5))
    append(shuffle=True)
    write("b.csv", numbers(5, 25))
    rank = tfds.core.hashing.Hasher("train").hash_key
    assert values(append(shuffle=True))[5:] == sorted(range(5, 25), key=rank)


@pytest.mark.parametrize("key", ["x", "id"])
def test_rows_get_the_splits_of_a_full_build(write, append, build, source, key):
    for start in (10, 17, 30):
        write(f"{start}.csv", numbers(start, start + 7, key))
        grown = append(splits=HALVES)
    assert values(grown, key, "test") == values(build(source, splits=HALVES), key, "test")


def test_a_new_file_may_bring_a_split(write, append):
    write("train.csv", numbers(0, 3))
    append()
    write("test.csv", numbers(3, 5))
    assert {name: split.num_examples for name, split in append().info.splits.items()} == {
        "train": 3,
        "test": 2,
    }


def test_fractions_leave_a_new_file_of_another_split_whole(write, append):
    write("train.csv", numbers(0, 8))
    write("validation-1.csv", numbers(8, 9))
    append(splits=HALVES)
    write("validation-2.csv", numbers(9, 13))
    assert values(append(splits=HALVES), split="validation") == [8, 9, 10, 11, 12]


def test_a_plain_build_makes_one_segment_again(grown, append, build, source):
    assert [*shard_bytes(append(append=False)).values()] == [*shard_bytes(build(source)).values()]


# The frozen features.


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("csv", "x\na\nb\n", "x\n1\n2\n3\nc\n"),
        ("csv", "x\n0.5\n", "x\n2\n"),
        ("csv", "x\n0.1234567890123\n", "x\n0.5\n"),
        ("csv", "x,y\n1,1\n,2\n", "x,y\n3,3\n"),
        ("csv", "x,y\n1,1\n,2\n", "y\n3\n"),
        ("csv", "x,y\n1,a\n", "y,x\nb,2\n"),
        ("csv", "x,x_present\n1,true\n", "x,x_present\n2,false\n"),
        ("csv", "label\n0\n1\n", "label\n4\n"),
        ("jsonl", '{"x": [{"a": 1}, {"a": null}]}\n', '{"x": []}\n{"x": [{"a": 2}]}\n'),
        ("jsonl", '{"x": [1, null]}\n{"x": null}\n', '{"x": [null, 2]}\n'),
    ],
)
def test_rows_that_fit_are_stored_as_in_a_full_build(
    write, append, build, source, suffix, old, new
):
    write(f"a.{suffix}", old)
    append()
    write(f"b.{suffix}", new)
    assert stored_rows(append()) == stored_rows(build(source))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("csv", "x\n1\n", "x\n2\n2.5\n", "b.csv, line 3, column 'x': '2.5' does not fit int64"),
        ("csv", "x\n1\n", "x\n007\n", "'007' has digits that int64 would not give back"),
        ("csv", "x\n1\n", "x\nmany\n", "'many' would turn the whole column into text"),
        ("csv", "x\n0.5\n", "x\n0.1234567890123\n", "would round a number"),
        ("csv", "x,y\n1,1\n", "x,y\n,2\n", "line 2, column 'x': a value is missing"),
        ("csv", "x,y\n1,1\n", "y\n2\n", "column 'x': a value is missing"),
        ("csv", "x\n1\n", "x,y\n1,2\n", "b.csv has columns that the dataset lacks: 'y'"),
        ("csv", "label\n0\n1\n", "label\ncat\n", "'cat' is not one of the 2 classes"),
        ("jsonl", '{"x": [1]}\n', '{"x": [1, null]}\n', "a value is missing"),
        ("jsonl", '{"x": {"a": 1}}\n', '{"x": {"a": 1, "b": 2}}\n', "has the field 'b'"),
        ("jsonl", '{"x": {"a": 1}}\n', '{"x": {"a": null}}\n', "field 'a': a value is missing"),
    ],
)
def test_rows_that_do_not_fit_are_refused(write, append, refused, suffix, old, new, message):
    write(f"a.{suffix}", old)
    append()
    write(f"b.{suffix}", new)
    assert message in refused()


def test_a_refusal_leaves_the_dataset_as_it_was(grown, write, refused):
    before = shard_bytes(grown)
    write("c.csv", "x\n0.5\n")
    refused()
    assert shard_bytes(grown) == before


def test_new_classes_follow_the_old(write, append):
    write("a.csv", "label\ndog\ncat\n")
    append()
    write("b.csv", "label\nbee\ndog\nant\n")
    assert append().info.features["label"].names == ["cat", "dog", "ant", "bee"]


def test_a_new_class_that_is_a_number_is_no_id(write, append):
    write("a.csv", "label\ndog\ncat\n")
    append()
    write("b.csv", "label\n1\n")
    assert values(append(), "label") == [1, 0, 2]


def test_class_names_may_grow_at_its_end(write, append):
    write("a.csv", "kind\ndog\n")
    append(class_names={"kind": ["dog", "cat"]})
    write("b.csv", "kind\nant\n")
    assert values(append(class_names={"kind": ["dog", "cat", "ant"]}), "kind") == [0, 2]


def test_a_multi_hot_vector_takes_known_classes(write, append):
    write("a.jsonl", '{"tags": ["a", "c"]}\n')
    append(features={"tags": "multi_hot"})
    write("b.jsonl", '{"tags": ["c"]}\n')
    assert values(append(features={"tags": "multi_hot"}), "tags") == [[1, 1], [0, 1]]


def test_a_multi_hot_vector_cannot_grow(write, append, refused):
    write("a.jsonl", '{"tags": ["a", "c"]}\n')
    append(features={"tags": "multi_hot"})
    write("b.jsonl", '{"tags": ["b"]}\n')
    assert "'b' is not one of the 2 classes" in refused(features={"tags": "multi_hot"})


def test_wider_floats_of_a_typed_table_are_refused(append, refused):
    append(pd.DataFrame({"x": [0.5]}, dtype="float32"))
    assert "numbers of 'x' have more bits" in refused(pd.DataFrame({"x": [0.1]}))


def test_skipped_rows_add_up(write, append):
    write("a.csv", "x\n1\n2\nfew\n")
    append(bad_rows="skip")
    write("b.csv", "x\nmany\n3\n")
    assert manifest(append(bad_rows="skip"))["skipped_count"] == 2


# What else is refused.


def test_a_changed_source_is_refused_by_name(grown, write, refused):
    write("b.csv", numbers(1, 5))
    assert "b.csv" in refused()


def test_a_removed_source_is_refused_by_name(grown, source, refused):
    (source / "b.csv").unlink()
    assert f"removed or left out: '{source / 'b.csv'}'" in refused()


def test_a_source_that_was_only_touched_is_not_refused(grown, write, append):
    write("b.csv", numbers(0, 4))
    write("c.csv", numbers(6, 7))
    assert values(append()) == [*range(7)]


@pytest.mark.parametrize("named", ["", "a.csv.gz"])
def test_a_source_that_moved_goes_on_growing(write, append, source, tmp_path, named):
    write("a.csv.gz", gzip.compress(numbers(0, 2).encode()))
    append(source / named)
    moved = source.rename(tmp_path / "elsewhere")
    for stop in (3, 4):
        (moved / "a.csv.gz").write_bytes(gzip.compress(numbers(0, stop).encode()))
        builder = append(moved / named)
    assert values(builder) == [0, 1, 2, 3]


def test_a_source_that_moved_is_not_said_to_replace_another(write, source, data_dir):
    write("old/visits.csv", numbers(0, 2))
    shardsmith.build(source / "old/visits.csv", data_dir=data_dir)
    moved = write("new/visits.csv", numbers(0, 3))
    assert manifest(shardsmith.build(moved, data_dir=data_dir, append=True))["warnings"] == []


def test_a_new_class_that_cannot_be_stored_is_refused_with_the_cause(write, append, refused):
    write("a.csv", "x,label\n1,a\n")
    append()
    write("b.csv", "x,label\n2,b \n")
    assert "TFDS drops outer spaces" in refused()


def test_a_copy_of_the_source_with_other_rows_is_refused(grown, source, tmp_path, refused):
    copy = shutil.copytree(source, tmp_path / "copy")
    (copy / "b.csv").write_text(numbers(1, 5))
    assert f"{copy / 'b.csv'}: the file changed" in refused(copy)


def test_a_class_that_a_split_has_gained_is_not_missed(write, append):
    write("train.csv", "label\na\nb\n")
    write("test.csv", "label\na\n")
    append()
    write("test.csv", "label\na\nb\n")
    assert "lacks" not in str(manifest(append())["warnings"])


def test_an_append_warns_of_a_class_that_only_one_split_gets(write, append):
    write("train.csv", "label\na\n")
    write("test.csv", "label\na\n")
    append()
    write("train.csv", "label\na\nb\n")
    assert "test lacks 1 of 2 classes ('b')" in str(manifest(append())["warnings"])


def test_an_append_is_not_advised_to_stratify(write, append):
    write("a.csv", "label\nb\n" + "a\n" * 9)
    assert "('b'). Add examples" in str(manifest(append(splits=HALVES))["warnings"])


def test_other_options_are_refused(grown, write, refused):
    write("c.csv", numbers(6, 7))
    assert "splits was the default" in refused(splits=HALVES)


def test_tables_that_change_splits_are_refused(write, append, refused):
    a, b, c = (write(f"{name}.csv", f"x\n{name}\n") for name in "abc")
    append({"train": a, "test": b})
    assert "in other splits" in refused({"train": [b, c], "test": a})


def test_groups_are_refused_from_the_first_build(write, refused):
    write("a.csv", "user,x\n1,1\n")
    assert "append does not go with group_by" in refused(group_by="user")


def test_a_dataset_that_lost_a_shard_is_refused(grown, write, refused):
    next(Path(grown.data_dir).glob("*-00000-of-*")).unlink()
    write("c.csv", numbers(6, 7))
    assert "missing or damaged: 'growing-train.tfrecord-00000-of-00002'" in refused()


def test_a_damaged_dataset_is_not_called_up_to_date(grown, refused):
    shard = next(Path(grown.data_dir).glob("*-00000-of-*"))
    shard.write_bytes(shard.read_bytes()[::-1])
    assert f"{shard.name} is damaged" in refused()


# Python sources and trials.


def test_rows_from_python_are_new_unless_they_were_given_before(append):
    for batch in ([1, 2], [3], [3], [1, 2], [4]):
        grown = append([{"x": x} for x in batch])
    assert values(grown) == [1, 2, 3, 4]


def test_an_append_after_a_trial_adds_to_the_full_dataset(grown, write, append):
    append(max_examples_per_split=1)
    write("0.csv", numbers(6, 7))
    assert values(append()) == [*range(7)]


def test_rows_that_begin_as_earlier_ones_are_warned_of(append, warned):
    append(pd.DataFrame({"x": range(3)}))
    append(pd.DataFrame({"x": range(5)}))
    assert "were given before, and are stored again" in warned()


def test_a_copy_of_an_earlier_file_is_warned_of(grown, write, append, warned):
    write("b (1).csv", numbers(0, 4))
    append()
    assert "1 file with the same bytes as an earlier one" in warned()


def test_an_ordinary_append_warns_of_nothing(append, warned):
    append(pd.DataFrame({"id": range(30)}), splits=HALVES)
    append(pd.DataFrame({"id": range(30, 31)}), splits=HALVES)
    assert not warned()


def test_a_plain_build_warns_of_the_rows_from_python_that_it_loses(append, warned):
    append([{"x": 1}])
    append([{"x": 2}])
    append([{"x": 2}], append=False)
    assert "has only the rows given to it" in warned()


def test_keys_in_another_spelling_are_warned_of(write, append, warned):
    write("a.csv", numbers(0, 20, "id"))
    append(splits=HALVES)
    write("b.csv", "id\n17.0\n")
    append(splits=HALVES)
    assert "as 17 and 17.0" in warned()


def test_only_the_tables_of_a_new_archive_are_appended(source, append):
    for name, start in (("b", 0), ("a", 2)):
        with zipfile.ZipFile(source / f"{name}.zip", "w") as archive:
            archive.writestr("part.csv", numbers(start, start + 2))
        grown = append()
    assert values(grown) == [0, 1, 2, 3]


# Versions, resuming and the commands.


def test_a_new_version_starts_from_the_one_before(grown, write, append):
    write("0.csv", numbers(6, 7))
    assert values(append(version="1.1.0")) == [*range(7)]


def test_the_version_before_stays_as_it_was(grown, write, append):
    before = shard_bytes(grown)
    write("0.csv", numbers(6, 7))
    append(version="1.1.0")
    assert shard_bytes(grown) == before


def test_a_new_version_with_nothing_new_has_the_same_shards(grown, append):
    assert inodes(append(version="2.0.0"), "*-of-*") == inodes(grown, "*-of-*")


def interrupt():
    raise KeyboardInterrupt


@pytest.fixture
def interrupted(grown, write, append):
    write("0.csv", numbers(6, 7))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        sabotage.around_folder_moves(patch, sabotage.PUBLISHING, interrupt)
        append()


def test_an_interrupted_append_resumes_without_encoding(interrupted, append, monkeypatch):
    monkeypatch.delattr(encoder, "encode")
    assert values(append()) == [*range(7)]


def test_a_plain_build_does_not_resume_an_append(interrupted, append):
    assert values(append(append=False)) == [6, 4, 5, 0, 1, 2, 3]


def test_the_summary_lists_the_segments(grown, source, data_dir, command):
    arguments = ["--name", "growing", "--data-dir", data_dir, "--append", "--no-shuffle"]
    assert "Segments\n  1  4 in train\n  2  2 in train" in command("build", source, *arguments)[1]


def test_check_says_what_would_be_appended(grown, write, source, data_dir, command):
    write("c.csv", numbers(6, 9))
    arguments = ["--name", "growing", "--data-dir", data_dir, "--append", "--no-shuffle"]
    assert "It would append 3 examples" in command("check", source, *arguments)[1]


def test_check_finds_the_rows_that_an_append_would_refuse(grown, write, source, data_dir):
    write("c.csv", "x\n0.5\n")
    found = shardsmith.check(source, name="growing", data_dir=data_dir, append=True, shuffle=False)
    assert "'0.5' does not fit int64" in found.error


# Histories in which an append could lose rows or class ids.


def test_a_version_that_is_only_a_trial_hides_no_earlier_rows(append):
    append([{"x": 1}])
    append([{"x": 2}], version="2.0.0", max_examples_per_split=1)
    assert values(append([{"x": 3}], version="3.0.0")) == [1, 3]


@pytest.mark.parametrize("version", ["1.0.0", "2.0.0"])
def test_a_dataset_that_lost_its_description_is_not_passed_over(append, refused, version):
    Path(append([{"x": 1}]).data_dir, "dataset_info.json").unlink()
    assert "missing or damaged: 'dataset_info.json'" in refused([{"x": 2}], version=version)


def test_a_version_that_is_rebuilt_meanwhile_is_not_linked(append, refused, monkeypatch):
    def rebuild_and_link(files):
        append([{"x": 7}, {"x": 8}], append=False, version="1.0.0")
        link_files(files)

    append([{"x": 1}])
    link_files = paths.link_files
    monkeypatch.setattr(paths, "link_files", rebuild_and_link)
    assert "was built again during the append" in refused([{"x": 2}], version="2.0.0")


def test_a_rebuild_that_repairs_the_classes_keeps_the_appended_ids(write, append):
    write("a.csv", "label\ndog\n")
    append()
    write("b.csv", "label\nant\n")
    Path(append().data_dir, "label.labels.txt").write_text("")
    assert append(append=False).info.features["label"].names == ["dog", "ant"]


@pytest.mark.parametrize("version", ["2.0.0", "3.0.0"])
def test_a_trial_settles_no_class_ids(append, version):
    append([{"label": "dog"}])
    append([{"label": "dog"}], version="2.0.0", max_examples_per_split=1)
    append([{"label": "eel"}], version="1.0.0")
    later = append([{"label": "ant"}, {"label": "eel"}], version=version, append=False)
    assert later.info.features["label"].names == ["dog", "eel", "ant"]


def test_overwriting_warns_of_the_rows_from_python_that_it_loses(append, data_dir, warned):
    append([{"x": 1}])
    append([{"x": 2}])
    builder = shardsmith.TableBuilder([{"x": 3}], name="growing", data_dir=data_dir, append=True)
    mode = tfds.GenerateMode.REUSE_CACHE_IF_EXISTS
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(download_mode=mode))
    assert "has only the rows given to it" in warned()
