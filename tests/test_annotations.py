"""Annotations of any format are joined with their images, and checked, in one way."""

import io
import json
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import shardsmith
from shardsmith.shards.manifest import Manifest
from shardsmith.sources.tables import formats
from shardsmith.sources.tables.annotations.annotation_format import AnnotationFormat, FileGroup
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.storage import paths
from shardsmith.testing import assert_matches_reference
from tests.helpers import picture, saved

PNG = saved(picture(height=10, width=20))
PETS = {3: "dog", 7: "cat"}


def coco(files, objects=(), classes=PETS, **size):
    """Returns a COCO text. An object is its image's position, its class and any further keys."""
    return json.dumps(
        {
            "images": [{"id": n, "file_name": file, **size} for n, file in enumerate(files)],
            "annotations": [
                {"id": 100 + n, "image_id": image, "category_id": label, "bbox": [2, 1, 8, 4]}
                | dict(*more)
                for n, (image, label, *more) in enumerate(objects)
            ],
            "categories": [
                {"id": number, **(name if isinstance(name, dict) else {"name": name})}
                for number, name in classes.items()
            ],
        }
    )


@pytest.fixture
def images(write):
    """Writes an image, 10 pixels high and 20 wide, under each name."""
    return lambda *names: [write(name, PNG) for name in names]


@pytest.fixture
def pets(images, write, source):
    """A folder in which a.png shows a cat and a dog, and b.png nothing."""
    images("a.png", "b.png")
    write("pets.json", coco(["a.png", "b.png"], [(0, 7), (0, 3)]))
    return source


def examples(built, split="train"):
    stored = shardsmith.data_source(built, split=split)
    return {stored[n]["file_name"]: stored[n] for n in range(len(stored))}


def labels(built, split="train"):
    """Returns the names of each image's classes, by its file."""
    names = built.info.features["objects"]["label"].names
    return {
        file.decode() if isinstance(file, bytes) else file: [
            names[label] for label in example["objects"]["label"]
        ]
        for file, example in examples(built, split).items()
    }


class TagFormat(AnnotationFormat):
    """Reads lines like `a.png dog`, each of which means a box over the image's top left quarter."""

    name = "tag"

    def find_groups(self, search):
        return [FileGroup(file.name, [file]) for file in search.files if file.suffix == ".tags"]

    def read_group(self, group, search, options, workspace):
        lines = paths.read_bytes(group.files[0].location).decode().splitlines()
        files, names = zip(*map(str.split, lines), strict=True)
        images = pa.table({"file": files, "origin": [group.name] * len(files)})
        boxes = [[0, 0, 0.5, 0.5]] * len(files)
        objects = pa.table({"image": range(len(files)), "box": boxes, "label": names})
        return [Annotations(images, objects, in_pixels=False)]


def test_a_new_format_is_one_class(monkeypatch, images, write, build, source):
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, TagFormat()))
    images("a.png", "b.png")
    write("all.tags", "b.png hen\na ox\n")
    assert labels(build(source)) == {"a.png": ["ox"], "b.png": ["hen"]}


def test_annotations_are_found_and_an_empty_image_stays(pets, build):
    assert labels(build(pets)) == {"a.png": ["cat", "dog"], "b.png": []}


def test_a_sound_source_gives_no_warning(pets, build):
    assert not Manifest.read(build(pets).data_path).warnings


def test_build_matches_the_reference(pets):
    assert_matches_reference(shardsmith.ImageBuilder, pets)


def test_empty_metadata_ignores_annotations(pets, build):
    assert set(build(pets, metadata="").info.features) == {"image", "file_name"}


def test_the_annotation_file_may_be_the_source(pets, build):
    assert labels(build(pets / "pets.json"))["a.png"] == ["cat", "dog"]


def test_annotations_with_no_images_say_what_to_type(write, refusal):
    file = write("annotations/pets.json", coco(["a.png"], [(0, 7)]))
    assert f"shardsmith build IMAGES --metadata {file}" in refusal(file)


def test_annotations_may_lie_outside_the_source(images, write, build, source):
    images("photos/a.png")
    file = write("pets.json", coco(["a.png"], [(0, 7)]))
    assert labels(build(source / "photos", metadata=file)) == {"a.png": ["cat"]}


def test_annotations_are_found_in_an_archive(write, build):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("set/a.png", PNG)
        archive.writestr("set/pets.json", coco(["a.png"], [(0, 7)]))
    assert list(labels(build(write("set.zip", stream.getvalue()))).values()) == [["cat"]]


def test_each_of_several_groups_is_offered_and_builds(pets, write, refusal, build):
    write("other.json", coco(["a.png", "b.png"], [(1, 3)]))
    offered = [line.split()[0] for line in refusal(pets).splitlines()[1:]]
    assert [labels(build(pets, metadata=name))["b.png"] for name in offered] == [["dog"], []]


def test_a_table_of_the_images_comes_first_with_a_warning(pets, write, build, warned):
    write("weather.csv", "file,sky\na.png,grey\nb.png,blue\n")
    assert "sky" in build(pets).info.features
    assert "left out the annotations in pets.json" in warned()


def test_a_table_of_something_else_does_not_hide_annotations(pets, write, build):
    write("results.csv", "epoch,loss\n1,0.5\n2,0.4\n")
    assert "objects" in build(pets).info.features


def test_a_changed_annotation_rebuilds(pets, write, build):
    build(pets, name="pets")
    write("pets.json", coco(["a.png", "b.png"], [(1, 3)]))
    assert labels(build(pets, name="pets")) == {"a.png": [], "b.png": ["dog"]}


def test_a_recipe_builds_with_its_hints_taken(pets, command, build, tmp_path):
    recipe = tmp_path / "pets.toml"
    command("init", pets, "--output", recipe)
    recipe.write_text(recipe.read_text().replace("# features.", "features."))
    assert labels(build(recipe))["a.png"] == ["cat", "dog"]


@pytest.fixture
def faulty(images, write, source):
    images("a.png", "b.png", "c.png")
    content = json.loads(coco(["a.png", "b.png", "c.png", "gone.png"], [(0, 7), (1, 7), (1, 9)]))
    content["images"][2] |= {"width": 40, "height": 20}
    write("pets.json", json.dumps(content))
    return source


def test_one_error_counts_and_names_every_fault(faulty, refusal):
    message = refusal(faulty)
    assert "1 annotated image with no file:\n  pets.json: the source has no image 'gone" in message
    assert "1 object of an unknown class:\n  pets.json: annotation 102 of b.png: 9 is" in message
    assert "1 image of another size than stated:\n  pets.json: it gives c.png a width" in message


def test_skipping_leaves_out_whole_images(faulty, build):
    assert labels(build(faulty, bad_rows="skip", unmatched="skip")) == {"a.png": ["cat"]}


def test_an_image_that_is_not_described_is_refused(pets, images, refusal):
    images("c.png")
    assert "c.png: pets.json does not describe it." in refusal(pets)


def test_a_kept_image_with_no_annotations_is_marked(pets, images, build):
    images("c.png")
    kept = examples(build(pets, unmatched="keep")).values()
    assert [bool(example["objects_present"]) for example in kept] == [True, True, False]


@pytest.mark.parametrize(
    "stated", ["p/a.png", "C:\\set\\p\\a.png", "/content/set/p/a.png", "P/A.PNG", "./p/a.png"]
)
def test_a_path_finds_its_image_among_namesakes(images, write, build, source, stated):
    images("p/a.png", "q/a.png")
    write("pets.json", coco([stated], [(0, 7)]))
    assert labels(build(source, unmatched="skip")) == {"p/a.png": ["cat"]}


def test_a_name_that_fits_two_images_is_refused(images, write, refusal, source):
    images("p/a.png", "q/a.png")
    write("pets.json", coco(["a.png"]))
    assert "'a.png' matches 2 images" in refusal(source, unmatched="keep")


def test_an_image_that_is_described_twice_is_refused(images, write, refusal, source):
    images("a.png")
    write("pets.json", coco(["a.png", "a.png"]))
    assert "a.png: it is described 2 times" in refusal(source)


@pytest.mark.parametrize(
    ("origin", "stated"), [("train/pets.json", "a.png"), ("pets.json", "train/a.png")]
)
def test_a_namesake_does_not_stand_in(images, write, refusal, source, origin, stated):
    images("train/b.png", "test/a.png")
    write(origin, coco([stated], [(0, 7)]))
    assert f"no image {stated!r}" in refusal(source)


def test_no_path_leaves_the_source(images, write, refusal, source):
    images("set/a.png", "a.png")
    write("set/pets.json", coco(["../a.png"], [(0, 7)]))
    assert "no image '../a.png'" in refusal(source / "set")


def test_a_link_to_outer_annotations_is_refused(images, write, refusal, source):
    images("set/a.png")
    (source / "set/pets.json").symlink_to(write("pets.json", coco(["a.png"], [(0, 7)])))
    assert "Links lead out of the source" in refusal(source / "set")


def test_namesakes_go_to_the_split_of_their_file(images, write, build, source):
    images("train2017/a.png", "val2017/a.png")
    write("annotations/instances_train2017.json", coco(["a.png"], [(0, 7)]))
    write("annotations/instances_val2017.json", coco(["a.png"], [(0, 3)]))
    assert labels(build(source), "validation") == {"val2017/a.png": ["dog"]}


def test_files_that_number_classes_differently_agree_by_name(images, write, build, source):
    images("a.png", "b.png")
    write("train.json", coco(["a.png"], [(0, 7)]))
    write("test.json", coco(["b.png"], [(0, 7)], {3: "cat", 7: "dog"}))
    assert labels(build(source), "test") == {"b.png": ["dog"]}


def test_classes_of_one_name_stay_apart(images, write, build, source):
    images("a.png")
    write("pets.json", coco(["a.png"], [(0, 1)], {0: "cat", 1: "cat"}))
    assert build(source).info.features["objects"]["label"].names == ["cat (0)", "cat"]


@pytest.mark.parametrize(
    ("names", "ids"), [(["cat", "dog"], [0, 1]), (["Hund", "Katze"], [1, 0])], ids=["order", "name"]
)
def test_class_names_reorder_or_rename(pets, build, names, ids):
    first, _ = examples(build(pets, class_names={"objects/label": names})).values()
    assert first["objects"]["label"].tolist() == ids


def test_the_lookup_follows_a_new_order(pets, build):
    built = build(pets, class_names={"objects/label": ["cat", "dog"]})
    assert shardsmith.Lookup.from_dataset(built)([0, 1]).numpy().tolist() == [7, 3]


def test_columns_choose_fields_by_path(pets, build):
    features = build(pets, columns=["image", "objects/bbox"]).info.features
    assert set(features) == {"image", "file_name", "objects"}
    assert list(features["objects"].feature.keys()) == ["bbox"]


def test_supervised_keys_take_a_path(pets, build):
    built = build(pets, supervised_keys=["image", "objects/label"])
    _, first_labels = shardsmith.data_source(built, split="train", as_supervised=True)[0]
    assert first_labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["objects/box"]}, "Did you mean 'objects/bbox'?"),
        ({"box_format": "xywh"}, "box_format is for tables"),
        ({"features": {"objects/label": "text"}}, "features names 'objects/label'"),
        ({"tile": 5}, "cannot be cut into tiles"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(pets, refusal, options, message):
    assert message in refusal(pets, **options)


@pytest.fixture
def face(images, write, source):
    """Writes one object with two keypoints, given as COCO lists them."""

    def face(keypoints):
        images("a.png")
        classes = {1: {"name": "face", "keypoints": ["nose", "chin"]}}
        write("faces.json", coco(["a.png"], [(0, 1, {"keypoints": keypoints})], classes))
        return source

    return face


def test_a_keypoint_outside_is_refused(face, refusal):
    assert "a keypoint is outside the image" in refusal(face([5, 5, 2, 30, 5, 1]))


def test_clipping_unlabels_a_keypoint_outside(face, build):
    (example,) = examples(build(face([5, 5, 2, 30, 5, 1]), outside_boxes="clip")).values()
    np.testing.assert_allclose(example["objects"]["keypoints"], [[[0.5, 0.25, 2], [0, 0, 0]]])


@pytest.fixture
def pets_with_masks(images, write, source):
    images("images/a.png")
    write("masks/a.png", saved(np.zeros((10, 20), np.uint8)))
    write("pets.json", coco(["a.png"], [(0, 7)]))
    return source


def test_pairs_warn_of_their_annotations(pets_with_masks, build, warned):
    build(pets_with_masks)
    assert "set metadata to 'pets.json' and images to" in warned()


def test_named_annotations_come_before_pairs(pets_with_masks, build):
    built = build(pets_with_masks, metadata="pets.json", images="images")
    assert labels(built) == {"images/a.png": ["cat"]}


def test_a_yaml_file_builds_under_the_name_of_its_folder(images, write, build):
    images("pets/images/train/a.png")
    write("pets/labels/train/a.txt", "1 .5 .5 .2 .2\n")
    file = write("pets/data.yaml", "train: images/train\nnames: [dog, cat]\n")
    assert build(file, name=None).name == "pets"


def test_a_list_of_detections_stays_a_table(write, build):
    file = write("found.json", '[{"image_id": 1, "category_id": 2, "score": 0.5}]')
    assert set(build(file).info.features) == {"image_id", "category_id", "score"}


def test_class_names_name_bare_ids_even_if_some_never_occur(images, write, build, source):
    images("images/a.png")
    write("labels/a.txt", "1 .5 .5 .2 .2\n")
    built = build(source, class_names={"objects/label": ["dog", "cat", "hen"]})
    assert labels(built) == {"images/a.png": ["cat"]}


def test_annotations_with_no_object_and_no_class_build(images, write, build, source):
    images("a.png")
    write("pets.json", coco(["a.png"], classes={}))
    assert len(examples(build(source))) == 1
