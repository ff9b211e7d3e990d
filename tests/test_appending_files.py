"""Appends images, pairs, sounds, arrays and annotations, and compares with one full build."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.layouts import media_columns
from shardsmith.layouts.ledger.digests import digest_values
from shardsmith.shards.manifest import Manifest
from shardsmith.storage.lookup_file import read_lookups
from tests.helpers import picture, saved, stored_rows

HALVES = {"train": 0.5, "test": 0.5}
RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@pytest.fixture
def grow(build, source):
    """Builds the source the first time, and appends to it afterwards."""
    return lambda **options: build(source, name="grown", append=True, **options)


@pytest.fixture
def refused(refusal, source):
    return lambda **options: refusal(source, name="grown", append=True, **options)


@pytest.fixture
def photo(write):
    seeds = iter(range(1000))

    def photo(*names, **sizes):
        for name in names:
            write(name, saved(picture(next(seeds), **sizes).squeeze()))

    return photo


@pytest.fixture
def grid(source):
    def grid(id_, shape=(4, 4), value=None):
        for name in ("input", "label"):
            values = np.random.default_rng(id_).random(shape) if value is None else value
            np.save(source / f"{name}_{id_}.npy", np.broadcast_to(values, shape).astype("f4"))

    return grid


@pytest.fixture
def sound(source):
    def sound(name, length=40, rate=8000):
        (source / name).parent.mkdir(exist_ok=True)
        soundfile.write(source / name, np.arange(length, dtype=np.int16), rate)

    return sound


@pytest.fixture
def coco(write, photo):
    def coco(labels, categories, corner=1):
        """Writes an object for each image. Those of later images come first."""
        numbered = list(enumerate(labels))
        objects = [
            {"id": n, "image_id": n, "category_id": label, "bbox": [0, 0, 3, 3]}
            | {"segmentation": [[0, 0, 3, n % 2, corner, 3]]}
            for n, label in reversed(numbered)
        ]
        content = {
            "images": [{"id": n, "file_name": f"{n}.png"} for n, _ in numbered],
            "annotations": objects,
            "categories": [{"id": id_, "name": name} for id_, name in categories.items()],
        }
        write("instances.json", json.dumps(content))

    photo("0.png", "1.png")
    return coco


def content(builder):
    """The examples of each split, in no order."""
    return {
        split: sorted(json.dumps(row, sort_keys=True) for row in stored_rows(builder, split))
        for split in builder.info.splits
    }


def values(builder, name):
    return [row[name] for row in stored_rows(builder)]


def coloured(*colours):
    return saved(np.array([colours], np.uint8))


def test_appended_images_are_those_of_a_full_build(photo, grow, build, source):
    photo(*(f"{label}/{number}.png" for label in ("cat", "dog") for number in (3, 4, 5, 6)))
    grow(splits=HALVES, shuffle=True)
    photo("cat/1.png", "cat/9.png", "dog/0.png", "dog/7.png")
    assert content(grow(splits=HALVES, shuffle=True)) == content(build(source, splits=HALVES))


def test_a_folder_of_images_may_move(photo, grow, build, source, tmp_path):
    photo("cat/1.png", "dog/1.png")
    grow()
    photo("cat/2.png")
    moved = source.rename(tmp_path / "elsewhere")
    assert values(build(moved, name="grown", append=True), "label") == [0, 1, 0]


def test_a_table_that_an_option_names_may_move_with_the_images(photo, write, build, source):
    photo("old/images/1.png")
    table = write("old/labels.csv", "file,label\n1.png,cat\n")
    build(source / "old/images", name="grown", metadata=table)
    moved = (source / "old").rename(source / "new")
    photo("new/images/2.png")
    table = write("new/labels.csv", "file,label\n1.png,cat\n2.png,ant\n")
    builder = build(moved / "images", name="grown", metadata=table, append=True)
    assert values(builder, "label") == [0, 1]


@pytest.fixture
def with_skipped(photo, write, grow):
    photo("cat/1.png", "dog/1.png", "dog/2.png")
    write("cat/2.png", saved(picture(9))[:60])
    grow(bad_rows="skip")


def test_a_skipped_file_is_added_once_it_is_mended(with_skipped, photo, grow):
    photo("cat/2.png")
    assert values(grow(), "file_name")[3:] == ["cat/2.png"]


def test_a_skipped_file_may_be_removed(with_skipped, source, grow):
    (source / "cat/2.png").unlink()
    assert Manifest.read(Path(grow().data_dir)).skipped == []


def test_a_stored_file_with_the_name_of_a_skipped_one_may_not_change(with_skipped, photo, refused):
    photo("dog/2.png")
    assert "1 earlier source changed" in refused(bad_rows="skip")


def test_new_files_come_last_and_so_do_new_classes(photo, grow):
    photo("cat/1.png", "dog/1.png")
    grow()
    photo("ant/1.png", "cat/0.png")
    assert values(grow(), "label") == [0, 1, 2, 0]


def test_only_new_files_are_inspected(photo, grow, monkeypatch):
    photo("1.png", "2.png")
    grow()
    photo("0.png")
    inspected, inspect = [], media_columns._inspect

    def spy(media, locations, *rest):
        inspected.extend(Path(location).name for location in locations)
        return inspect(media, locations, *rest)

    monkeypatch.setattr(media_columns, "_inspect", spy)
    grow()
    assert inspected == ["0.png"]


def test_a_grey_image_takes_the_channels_and_free_size_of_the_dataset(photo, grow):
    photo("1.png")
    photo("2.png", height=5, width=5)
    grow()
    photo("3.png", channels=1)
    assert np.shape(values(grow(), "image")[-1]) == (4, 6, 3)


@pytest.mark.parametrize("sizes", [{"channels": 3}, {"channels": 1, "height": 5}])
def test_an_image_that_does_not_fit_is_named(photo, grow, refused, sizes):
    photo("1.png", channels=1)
    grow()
    photo("2.png", "4.png", channels=1)
    photo("3.png", **sizes)
    assert "such as '3.png'." in refused()


class TestMetadata:
    @pytest.fixture(autouse=True)
    def first_build(self, photo, write, grow):
        photo("a.png", "b.png")
        write("metadata.csv", "file_name,label,age\na.png,dog,1\nb.png,fox,2\n")
        grow(features={"label": "label"})
        photo("c.png")

    @pytest.fixture
    def rewrite(self, write):
        def rewrite(rows, header="file_name,label,age"):
            write("metadata.csv", "\r\n".join([header, *rows.split()]))
            return {"features": {"label": "label"}}

        return rewrite

    def test_it_may_be_saved_again_in_any_order(self, rewrite, grow):
        builder = grow(**rewrite("c.png,ant,3 b.png,fox,2 a.png,dog,1"))
        assert values(builder, "age") == [1, 2, 3]

    def test_its_lookup_grows(self, rewrite, grow):
        builder = grow(**rewrite("a.png,dog,1 b.png,fox,2 c.png,ant,3"))
        assert read_lookups(Path(builder.data_dir))["file_name"]["label"] == [0, 1, 2]

    def test_a_changed_row_is_refused(self, rewrite, refused):
        message = refused(**rewrite("a.png,dog,1 b.png,dog,2 c.png,ant,3"))
        assert "1 example of the dataset would change in 'label': 'b.png'." in message

    def test_a_row_of_another_type_is_named(self, rewrite, refused):
        assert "c.png" in refused(**rewrite("a.png,dog,1 b.png,fox,2 c.png,ant,2.5"))

    def test_a_further_column_is_refused(self, rewrite, refused):
        options = rewrite("a.png,dog,1,5 b.png,fox,2,5 c.png,ant,3,5", "file_name,label,age,legs")
        assert "'legs', which the dataset lacks" in refused(**options)


def test_an_old_file_is_added_once_it_gets_a_row(photo, write, grow):
    photo("a.png", "b.png", "c.png")
    write("metadata.csv", "file_name,age\nb.png,1\nc.png,2\n")
    grow(unmatched="skip")
    write("metadata.csv", "file_name,age\nb.png,1\nc.png,2\na.png,3\n")
    assert values(grow(unmatched="skip"), "file_name") == ["b.png", "c.png", "a.png"]


def test_a_file_that_got_a_row_is_not_listed_as_skipped(photo, write, grow):
    photo("a.png", "b.png", "c.png")
    for rows in ("", "a.png,3\n"):
        write("metadata.csv", f"file_name,age\nb.png,1\nc.png,2\n{rows}")
        builder = grow(unmatched="skip")
    assert Manifest.read(Path(builder.data_dir)).skipped == []


def test_a_warning_about_all_the_files_replaces_the_earlier_one(write, grow):
    for number in range(2):
        write(f"{number}.png", saved(picture(number, channels=4)))
        builder = grow()
    (warning,) = Manifest.read(Path(builder.data_dir)).warnings
    assert warning.startswith("0.png and 1 other: transparent")


def test_a_table_grows_beside_archives(source, write, grow):
    for count in (1, 2):
        with zipfile.ZipFile(source / f"week{count}.zip", "w") as archive:
            archive.writestr(f"{count}.png", saved(picture(count)))
            archive.writestr(f"{count}b.png", saved(picture(count + 5)))
        rows = (f"{n}.png,{n}\n{n}b.png,{n}\n" for n in range(1, count + 1))
        write("metadata.csv", "file_name,age\n" + "".join(rows))
        builder = grow()
    assert values(builder, "age") == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("rows", "fate"), [("b.png,test\n", "move to another split"), ("", "be left out")]
)
def test_an_old_example_keeps_its_place(photo, write, grow, refused, rows, fate):
    photo("a.png", "b.png", "c.png")
    start = "file_name,split\na.png,train\nc.png,test\n"
    write("metadata.csv", f"{start}b.png,train\n")
    grow(unmatched="skip")
    write("metadata.csv", start + rows)
    assert f"would {fate}: 'b.png'" in refused(unmatched="skip")


def test_captions_grow(photo, write, grow):
    for name in "ba":
        photo(f"{name}.png")
        write(f"{name}.txt", f"a photo of {name}")
        builder = grow()
    assert values(builder, "caption") == ["a photo of b", "a photo of a"]


def test_new_colours_of_masks_come_last(photo, write, grow):
    for name, colours in [("1", (GREEN, RED)), ("2", (RED, BLUE))]:
        photo(f"images/{name}.png", height=1, width=2)
        write(f"masks/{name}.png", coloured(*colours))
        builder = grow()
    assert np.ravel(values(builder, "mask")).tolist() == [0, 1, 1, 2]


def test_masks_of_ids_cannot_become_masks_of_colours(photo, write, grow, refused):
    photo("images/1.png", height=1, width=2)
    write("masks/1.png", coloured((0, 0, 0), (7, 7, 7)))
    grow()
    photo("images/2.png", height=1, width=2)
    write("masks/2.png", coloured((0, 0, 0), RED))
    assert "of colours, such as 'masks/2.png'" in refused()


def test_a_mask_for_an_example_that_had_a_blank_is_refused(photo, write, grow, refused):
    mask = saved(np.ones((4, 6), np.uint8))
    photo("images/1.png", "images/2.png", "images/3.png")
    write("masks/1.png", mask)
    pairs = {"image": "images/{id}.png", "mask": "masks/{id}.png"}
    options = {"unmatched": "keep", "pairs": pairs}
    grow(**options)
    write("masks/2.png", mask)
    assert "get another file for 'mask': 'images/2.png'" in refused(**options)


def test_appended_tiles_are_those_of_a_full_build(grid, grow, build, source):
    options = {"tile": (2, 2), "splits": HALVES}
    for id_ in range(1, 7):
        grid(id_)
    grow(**options)
    grid(0, (4, 6))  # A lone new grid is not cut into bands.
    assert content(grow(**options)) == content(build(source, **options))


def test_a_new_grid_may_have_only_empty_tiles(grid, grow):
    grid(1)
    grow(tile=(2, 2), empty_tiles="skip")
    grid(2, value=np.nan)
    assert grow(tile=(2, 2), empty_tiles="skip").info.splits["train"].num_examples == 4


def test_new_grids_of_another_shape_are_blamed_even_if_they_are_more(grid, grow, refused):
    grid(1)
    grow()
    grid(2, (3, 3))
    grid(3, (3, 3))
    assert "in the dataset: 'input_2.npy', 'input_3.npy'." in refused()


def test_appended_clips_are_those_of_a_full_build(sound, grow, build, source):
    sound("no/1.wav")
    sound("yes/1.flac", 25)
    grow(window=16)
    sound("no/0.wav", 20)
    assert content(grow(window=16)) == content(build(source, window=16))


def test_a_sound_of_another_rate_is_named(sound, grow, refused):
    sound("1.wav")
    grow()
    sound("2.wav", rate=16_000)
    assert "16,000 Hz in 1 file, such as 2.wav" in refused()


def test_appended_steps_are_those_of_a_full_build(grow, build, source):
    options = {"tile": (2, 2), "along": "0"}
    for year in (2, 1):
        np.savez(source / f"{year}.npz", rain=np.arange(24.0).reshape(3, 2, 4) * year)
        builder = grow(**options)
    assert content(builder) == content(build(source, **options))


def test_a_coco_file_grows(coco, photo, grow, build, source):
    coco([3, 5], {3: "cat", 5: "dog"})
    grow()
    photo("2.png")
    coco([3, 5, 7], {3: "cat", 5: "dog", 7: "fox"})
    assert content(grow()) == content(build(source))


def test_a_new_category_comes_last_in_the_lookup(coco, photo, grow):
    coco([3, 5], {3: "cat", 5: "dog"})
    grow()
    photo("2.png")
    coco([3, 5, 1], {1: "ant", 3: "cat", 5: "dog"})
    lookup = read_lookups(Path(grow().data_dir))["objects/label"]
    assert dict(zip(*lookup.values(), strict=True)) == {0: 3, 1: 5, 2: 1}


def test_a_changed_outline_is_refused(coco, grow, refused):
    coco([3, 5], {3: "cat", 5: "dog"})
    grow()
    coco([3, 5], {3: "cat", 5: "dog"}, corner=2)
    assert "change in 'objects': '0.png', '1.png'" in refused()


def test_labels_for_an_image_that_was_background_are_refused(photo, write, grow, refused):
    photo("images/1.png", "images/2.png")
    write("classes.txt", "cat\n")
    write("labels/1.txt", "0 0.5 0.5 0.2 0.2\n")
    grow()
    write("labels/2.txt", "0 0.5 0.5 0.2 0.2\n")
    assert "change in 'objects': 'images/2.png'" in refused()


def test_images_within_a_new_table_take_the_old_shape(source, grow):
    declared = {"huggingface": json.dumps({"info": {"features": {"photo": {"_type": "Image"}}}})}
    for number, pictures in enumerate([[picture(), picture(1, 5, 5)], [picture(2)[..., 0]]]):
        cells = [{"bytes": saved(each), "path": "a.png"} for each in pictures]
        pq.write_table(pa.table({"photo": cells}, metadata=declared), source / f"{number}.parquet")
        builder = grow()
    assert np.shape(values(builder, "photo")[-1]) == (4, 6, 3)


class TestWithNoLedger:
    @pytest.fixture
    def grow_old(self, grow):
        """Builds as earlier releases did."""

        def grow_old():
            folder = Path(grow().data_dir)
            manifest = Manifest.read(folder)
            del manifest.metadata["ledger.parquet"]
            manifest.write(folder)
            (folder / "ledger.parquet").unlink()

        return grow_old

    def test_new_files_are_appended(self, photo, grow_old, grow):
        photo("1.png")
        grow_old()
        photo("0.png")
        assert values(grow(), "file_name") == ["1.png", "0.png"]

    def test_a_table_that_changed_is_refused(self, photo, write, grow_old, refused):
        photo("1.png")
        write("metadata.csv", "file_name,age\n1.png,1\n")
        grow_old()
        write("metadata.csv", "file_name,age\n1.png,2\n")
        assert "whether 'metadata.csv' would change" in refused()


RECORDS = st.none() | st.fixed_dictionaries(
    {
        "tags": st.none() | st.lists(st.sampled_from([None, "", "a", "b"]), max_size=2),
        "size": st.sampled_from([None, 0, 1]),
    }
)


@given(st.lists(st.lists(RECORDS, max_size=2), min_size=1, max_size=12))
def test_digests_are_equal_where_values_are(rows):
    record = pa.struct({"tags": pa.list_(pa.string()), "size": pa.int64()})
    digests = digest_values(pa.array(rows, pa.list_(record))).tolist()
    assert list(map(digests.index, digests)) == list(map(rows.index, rows))


def test_digests_keep_their_stored_values():
    values = pa.array([[{"box": [0.5, 1.0], "id": 7, "label": "cat", "pose": None}]])
    assert digest_values(values).tolist() == [7904541768807831763]


def test_a_change_in_one_of_two_tables_from_python_is_noticed(photo, grow, refused):
    photo("a.png")
    metadata = pa.table({"file_name": ["a.png"], "shop": ["x"], "town": ["y"]})
    lookups = {"town": pa.table({"town": ["y"], "people": [9]})}
    grow(metadata=metadata, lookups=lookups | {"shop": pa.table({"shop": ["x"], "rent": [5]})})
    lookups["shop"] = pa.table({"shop": ["x"], "rent": [6]})
    assert "Nothing was appended" in refused(metadata=metadata, lookups=lookups)
