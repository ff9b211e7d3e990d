"""The present code honours the datasets, recipes and API of the release. See released/README.md."""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
import tomlkit
from PIL import Image

import shardsmith
from shardsmith.shards.manifest import Manifest, Segment
from tests.helpers import plain, stored_rows
from tests.released import api

RELEASED = Path(__file__).with_name("released")
DATA_DIR = RELEASED / "datasets"
SOURCES = RELEASED / "sources"
RELEASED_API = json.loads((RELEASED / "api.json").read_text())
RECIPE_OPTIONS = tomllib.loads((RELEASED / "recipe_keys.toml").read_text())
DATASETS = sorted(recipe.stem for recipe in RELEASED.glob("recipes/*.toml"))
TFRECORD_SPLITS = [
    ("released_grids", "train", 3),
    ("released_images", "train", 4),
    ("released_ragged", "train", 5),
    ("released_text", "train", 8),
    ("released_text", "test", 4),
]


@pytest.fixture
def copy(tmp_path):
    """A copy of the released folder, whose manifests name the copied sources."""
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    for manifest in folder.glob("datasets/*/*/manifest.json"):
        manifest.write_text(manifest.read_text().replace("/RELEASED", str(folder)))
    return folder


@pytest.fixture(scope="module")
def present_api():
    return api.describe()


def tfds_examples(name, split="all"):
    return [plain(example) for example in tfds.load(name, split=split, data_dir=DATA_DIR)]


def source_texts():
    with (SOURCES / "text/reviews.csv").open(encoding="utf-8", newline="") as stream:
        return {int(row["id"]): row["text"] for row in csv.DictReader(stream)}


def contents(data_dir, name, pattern):
    return {path.name: path.read_bytes() for path in (data_dir / name / "1.0.0").glob(pattern)}


def features(data_dir, name):
    return tfds.builder(name, data_dir=data_dir).info.features.to_json()


@pytest.mark.parametrize(("name", "split", "count"), TFRECORD_SPLITS)
def test_tfds_loads_every_example(name, split, count):
    assert len(tfds_examples(name, split)) == count


@pytest.mark.parametrize(("name", "split", "count"), TFRECORD_SPLITS)
def test_shardsmith_loads_the_same_examples_as_tfds(name, split, count):
    [batch] = shardsmith.load(name, split, batch_size=count, ragged=True, data_dir=DATA_DIR)
    [expected] = tfds.load(name, split=split, data_dir=DATA_DIR).ragged_batch(count)
    assert plain(batch) == plain(expected)


def test_texts_are_those_of_the_source():
    texts = {example["id"]: example["text"] for example in tfds_examples("released_text")}
    assert texts == source_texts()


def test_ragged_lists_are_those_of_the_source():
    lines = (SOURCES / "ragged/events.jsonl").read_text().splitlines()
    expected = sorted(json.loads(line)["strokes"] for line in lines)
    assert sorted(example["strokes"] for example in tfds_examples("released_ragged")) == expected


def test_pixels_are_those_of_the_source():
    images = {row["file_name"]: row["image"] for row in tfds_examples("released_images")}
    assert images["prod_003.png"] == plain(np.asarray(Image.open(SOURCES / "images/prod_003.png")))


def test_grids_are_those_of_the_source():
    grid = np.loadtxt(SOURCES / "grids/label_2.csv", np.float32, delimiter=",")
    assert plain(grid) in [example["label"] for example in tfds_examples("released_grids")]


def test_array_record_opens_as_a_data_source():
    examples = tfds.data_source("released_array_record", split="train", data_dir=DATA_DIR)
    assert [plain(example["text"]) for example in examples] == list(source_texts().values())


def test_stored_lookup_maps_a_product_to_its_category():
    lookup = shardsmith.Lookup.from_dataset(
        "released_images", "product_id", "category", data_dir=DATA_DIR
    )
    assert plain(lookup(["prod_001", "prod_002", "prod_003"])) == [1, 2, 0]  # Box, cone, ball.


def test_stored_lookup_maps_a_category_to_its_aisle():
    lookup = shardsmith.Lookup.from_dataset("released_images", "category", data_dir=DATA_DIR)
    assert plain(lookup([0, 1, 2])) == [1, 0, 1]  # Toys, post, toys.


@pytest.mark.parametrize("name", DATASETS)
def test_verify_passes(name, command):
    status, output = command("verify", name, "--data-dir", DATA_DIR)
    assert status == 0, output


@pytest.mark.parametrize("name", DATASETS)
def test_build_finds_the_dataset_up_to_date(name, copy, command):
    _, output = command("build", copy / f"recipes/{name}.toml", "--data-dir", copy / "datasets")
    assert f"{name} is up to date" in output


def test_a_released_manifest_has_one_segment():
    segments = Manifest.read(DATA_DIR / "released_text/1.0.0").segments
    assert segments == [Segment({"train": 2, "test": 2}, {"train": 8, "test": 4})]


def test_a_released_dataset_can_be_appended_to(copy):
    source, data_dir = copy / "sources/ragged", copy / "datasets"
    shutil.copy(source / "events.jsonl", source / "more.jsonl")
    shardsmith.build(source, name="released_ragged", data_dir=data_dir, append=True)
    grown = tfds.builder("released_ragged", data_dir=data_dir)
    examples = [json.dumps(row, sort_keys=True) for row in stored_rows(grown)]
    assert sorted(examples[5:]) == sorted(examples[:5])


@pytest.mark.parametrize("name", DATASETS)
def test_fresh_build_gives_the_same_shards(name, data_dir, both_kernel_modes):
    shardsmith.build(RELEASED / f"recipes/{name}.toml", data_dir=data_dir)
    assert contents(data_dir, name, "*-of-*") == contents(DATA_DIR, name, "*-of-*")


@pytest.mark.parametrize("name", DATASETS)
def test_fresh_build_gives_the_same_features(name, data_dir):
    shardsmith.build(RELEASED / f"recipes/{name}.toml", data_dir=data_dir)
    assert features(data_dir, name) == features(DATA_DIR, name)
    assert contents(data_dir, name, "*.labels.txt") == contents(DATA_DIR, name, "*.labels.txt")


def test_fresh_build_stores_the_same_lookups(data_dir):
    shardsmith.build(RELEASED / "recipes/released_images.toml", data_dir=data_dir)
    path = "released_images/1.0.0/lookups.json"
    assert json.loads((data_dir / path).read_text()) == json.loads((DATA_DIR / path).read_text())


def test_every_released_name_exists(present_api):
    assert RELEASED_API.keys() - present_api.keys() == set()


@pytest.mark.parametrize("name", RELEASED_API)
def test_released_arguments_and_defaults_stay(name, present_api):
    present = {subject: present_api[name].get(subject) for subject in RELEASED_API[name]}
    assert present == RELEASED_API[name]


def test_added_arguments_are_optional(present_api):
    required = [
        f"{argument} of {name}"
        for name, released in RELEASED_API.items()
        for argument, default in present_api[name].items()
        if default == api.REQUIRED and argument not in released
    ]
    assert required == []


@pytest.mark.parametrize("key", RECIPE_OPTIONS)
def test_recipe_takes_a_released_key(key, write, data_dir):
    recipe = write("recipe.toml", tomlkit.dumps({"source": "absent.csv", key: RECIPE_OPTIONS[key]}))
    # A build checks the options first, so this error shows that the key was taken.
    with pytest.raises(shardsmith.DataError, match="No file matches"):
        shardsmith.build(recipe, data_dir=data_dir)


def test_statistics_keep_their_attributes():
    stars = shardsmith.statistics("released_text", data_dir=DATA_DIR)["stars"]
    released = "buckets classes count deviation histogram lengths maximum mean minimum missing"
    assert set(released.split()) <= set(dir(stars))


def test_problems_keep_their_attributes(write, build):
    with pytest.raises(shardsmith.DataError) as raised:
        build(write("table.csv", "a,b\n1,2\n3,x\n"), features={"b": "int64"})
    [problem] = raised.value.problems
    assert {"column", "file", "kind", "line", "reason", "row"} <= set(dir(problem))
