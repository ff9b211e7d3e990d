"""A new version keeps the class ids of the one before."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.storage.lookup_file import read_lookups
from tests.helpers import picture, saved, stored_rows

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
BLACK, WHITE = (0, 0, 0), (255, 255, 255)


@pytest.fixture
def build_version(source, write, build):
    """Builds a version of "a" from nothing but these files."""

    def build_version(number, files, **options):
        shutil.rmtree(source)
        for name, content in files.items():
            write(name, content)
        return build(source, name="a", version=f"{number}.0.0", **options)

    return build_version


def table(*labels):
    return {"a.csv": "x,label\n" + "".join(f"1,{label}\n" for label in labels)}


def lines(rows):
    return {"a.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}


def folders(*labels):
    return {f"{label}/{label}.png": saved(picture(seed)) for seed, label in enumerate(labels)}


def photos(count):
    return {f"p{number}.png": saved(picture(number)) for number in range(count)}


def joined(*labels):
    rows = "".join(f"p{number}.png,{label}\n" for number, label in enumerate(labels))
    return photos(len(labels)) | {"metadata.csv": f"file,label\n{rows}"}


def coco(*labels):
    content = {
        "images": [{"id": 1, "file_name": "p0.png", "height": 4, "width": 6}],
        "categories": [{"id": 10 + n, "name": label} for n, label in enumerate(labels)],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": 10 + n, "bbox": [0, 0, 2, 2]}
            for n in range(len(labels))
        ],
    }
    return photos(1) | {"instances.json": json.dumps(content)}


def masks(*colours):
    files = {f"images/{name}": content for name, content in photos(len(colours)).items()}
    for number, colour in enumerate(colours):
        files[f"masks/p{number}.png"] = saved(np.full((4, 6, 3), colour, np.uint8))
    return files


def ids(builder, *path):
    values = stored_rows(builder)
    for name in path or ["label"]:
        values = [value[name] for value in values]
    return np.ravel(values).tolist()


def classes(builder):
    return tfds.builder_from_directory(builder.data_dir).info.features["label"].names


# The files for some labels, the options, and the path of the label.
KINDS = {
    "column": (table, {}, ["label"]),
    "folders": (folders, {}, ["label"]),
    "join": (joined, {}, ["label"]),
    "annotations": (coco, {}, ["objects", "label"]),
    "group": (table, {"group_by": "x"}, ["label"]),
    "list": (
        lambda *labels: lines([{"tags": labels}]),
        {"features": {"tags": "list[label]"}},
        ["tags"],
    ),
    "field": (
        lambda *labels: lines([{"sky": [{"kind": label} for label in labels]}]),
        {"features": {"sky/kind": "label"}},
        ["sky", "kind"],
    ),
}


@pytest.mark.parametrize(("files", "options", "path"), KINDS.values(), ids=KINDS)
def test_classes_keep_their_ids_and_new_ones_follow(build_version, files, options, path):
    build_version(1, files("rain", "sun"), **options)
    assert ids(build_version(2, files("fog", "sun"), **options), *path) == [2, 1]


def test_a_multi_hot_vector_grows_at_its_end(build_version):
    options = {"features": {"tags": "multi_hot"}}
    build_version(1, lines([{"tags": ["rain", "sun"]}]), **options)
    assert ids(build_version(2, lines([{"tags": ["fog", "sun"]}]), **options), "tags") == [0, 1, 1]


def test_a_class_that_vanished_comes_back_under_its_id(build_version):
    build_version(1, table("rain", "sun"))
    build_version(2, table("fog"))
    assert classes(build_version(3, table("hail", "sun"))) == ["rain", "sun", "fog", "hail"]


def test_a_version_follows_the_one_below_it_and_not_the_newest(build_version):
    build_version(1, table("sun"))
    build_version(3, table("rain"))
    assert classes(build_version(2, table("fog"))) == ["sun", "fog"]


def test_a_label_of_ids_keeps_its_number_of_classes(build_version):
    build_version(1, table(0, 2))
    assert classes(build_version(2, table(1, 0))) == ["0", "1", "2"]


def test_ids_are_not_put_after_names(build_version, warned):
    build_version(1, table("rain", "sun"))
    assert ids(build_version(2, table(1, 0))) == [1, 0]
    assert "Set class_names to the name of each id" in warned()


@pytest.mark.parametrize(
    "options",
    [
        {"class_names": {"Label": ["fog", "sun"]}},
        {"features": {"label": tfds.features.ClassLabel(names=["fog", "sun"])}},
    ],
)
def test_classes_that_the_user_lists_win(build_version, options):
    build_version(1, table("rain", "sun"))
    assert classes(build_version(2, table("sun"), **options)) == ["fog", "sun"]


def test_listing_one_label_leaves_the_other_its_ids(build_version):
    build_version(1, lines([{"class": "a", "label": "sun"}]))
    rows = lines([{"class": "b", "label": "fog"}])
    assert classes(build_version(2, rows, class_names={"class": ["b"]})) == ["sun", "fog"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (joined, {"file": {"file": ["p0.png", "p1.png"], "label": [2, 1]}}),
        (coco, {"objects/label": {"objects/label": [2, 1], "category_id": [10, 11]}}),
    ],
)
def test_a_stored_lookup_has_the_kept_ids(build_version, files, expected):
    build_version(1, files("rain", "sun"))
    assert read_lookups(Path(build_version(2, files("fog", "sun")).data_dir)) == expected


@pytest.mark.parametrize(
    ("colours", "options", "expected"),
    [
        ([BLUE, RED], {}, [3, 2]),
        ([BLACK], {}, [0]),
        ([WHITE], {}, [3]),
        ([BLUE, RED], {"mask_colors": ["#ff0000", "#0000ff"]}, [1, 0]),
    ],
)
def test_the_colours_of_a_mask_keep_their_ids(build_version, colours, options, expected):
    build_version(1, masks(BLACK, GREEN, RED))
    rows = stored_rows(build_version(2, masks(*colours), **options))
    assert [np.max(row["mask"]) for row in rows] == expected


def test_a_rebuild_keeps_the_ids_of_a_version_that_was_deleted(build_version):
    build_version(1, table("sun"))
    second = Path(build_version(2, table("fog", "sun")).data_dir)
    shutil.rmtree(second.with_name("1.0.0"))
    assert classes(build_version(2, table("fog", "sun", "sun"))) == ["sun", "fog"]


def test_the_classes_of_a_full_dataset_win_over_those_of_its_trial(build_version):
    build_version(1, table("sun"))
    build_version(1, table("fog"), max_examples_per_split=1)
    assert classes(build_version(2, table("rain"))) == ["sun", "rain"]


def test_a_damaged_list_of_classes_is_not_inherited(build_version):
    Path(build_version(1, table("sun")).data_dir, "label.labels.txt").unlink()
    with pytest.raises(shardsmith.DataError, match=r"build version 1\.0\.0 again"):
        build_version(2, table("fog"))
    build_version(1, table("sun"))
    assert classes(build_version(2, table("fog"))) == ["sun", "fog"]


def test_the_writer_of_tfds_inherits_the_same_ids(build_version, write, data_dir):
    build_version(1, table("rain", "sun"))
    file = write("a.csv", table("fog", "sun")["a.csv"])
    stock = shardsmith.TableBuilder(
        file, name="a", data_dir=data_dir, version="2.0.0", shuffle=False
    )
    tfds.core.GeneratorBasedBuilder.download_and_prepare(stock)
    assert ids(stock) == [2, 1]


def test_a_plain_build_keeps_the_ids_that_an_append_gave(build_version, write, source, build):
    build_version(1, table("rain", "sun"))
    write("b.csv", table("fog")["a.csv"])
    build(source, name="a", append=True)
    write("c.csv", table("hail")["a.csv"])
    assert classes(build(source, name="a")) == ["rain", "sun", "fog", "hail"]


def test_a_mask_that_goes_from_values_to_colours_draws_a_warning(build_version, warned):
    build_version(1, masks(BLACK, WHITE))
    build_version(2, masks(BLACK, WHITE, RED))
    assert "could not be kept" in warned()


def test_lookup_reads_the_version_that_is_named(build_version, data_dir):
    build_version(1, joined("rain", "sun"))
    build_version(2, joined("fog", "sun"))
    lookups = [shardsmith.Lookup.from_dataset(name, data_dir=data_dir) for name in ("a:1.0.0", "a")]
    assert [int(lookup("p0.png")) for lookup in lookups] == [0, 2]
