"""Builds from COCO files, and compares the result with what pycocotools reads."""

import gzip
import json
import re

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from pycocotools.coco import COCO

from shardsmith.schema.keypoints import declared_keypoints
from tests.helpers import REAL_DATA, needs_real_data, picture, plain, saved, shard_bytes

pytestmark = pytest.mark.filterwarnings("ignore:__array__")  # From within pycocotools.

HEIGHT, WIDTH = 10, 20
CATEGORIES = [{"id": 7, "name": "ant"}, {"id": 2, "name": "zebra"}]
TRIANGLE = [2.0, 1.0, 12.0, 1.0, 12.0, 6.0]


def image(id_, name=None):
    return {"id": id_, "file_name": name or f"{id_}.png", "height": HEIGHT, "width": WIDTH}


def annotation(**changes):
    fields = {"id": 5, "image_id": 1, "category_id": 7, "bbox": [2, 1, 10, 5]} | changes
    return {key: value for key, value in fields.items() if value is not None}


def document(*annotations, **changes):
    lists = {"images": [image(1), image(2)], "annotations": annotations, "categories": CATEGORIES}
    return json.dumps(lists | changes)


@pytest.fixture
def coco(write, source):
    """Writes two pictures and a COCO file, and returns their folder."""

    def coco(*annotations, **changes):
        for number in (1, 2):
            write(f"{number}.png", saved(picture(number, HEIGHT, WIDTH)))
        write("coco.json", document(*annotations, **changes))
        return source

    return coco


def examples(builder, split="train"):
    """Returns each example by its image's id, as plain TFDS decodes it without a graph."""
    stored = tfds.builder_from_directory(builder.data_dir)
    files = [each.filename for each in stored.info.splits[split].file_instructions]
    records = (record for file in files for record in tf.compat.v1.io.tf_record_iterator(file))
    decoded = map(stored.info.features.deserialize_example_np, records)
    return {plain(example["image_id"]): example for example in decoded}


def objects(builder, name, image_id=1):
    return np.asarray(examples(builder)[image_id]["objects"][name])


def assert_agrees_with_pycocotools(builder, split, file):
    reference = COCO(file)
    names = builder.info.features["objects"]["label"].names
    for image_id, example in examples(builder, split).items():
        stored, size = example["objects"], reference.imgs[image_id]
        scale = np.array([size["height"], size["width"]])
        expected = reference.imgToAnns[image_id]
        assert len(stored["label"]) == len(expected)
        for index, each in enumerate(expected):
            x, y, width, height = each["bbox"]
            corners = stored["bbox"][index] * np.tile(scale, 2)
            np.testing.assert_allclose(corners, [y, x, y + height, x + width], atol=0.02)
            assert names[stored["label"][index]] == reference.cats[each["category_id"]]["name"]
            assert stored["is_crowd"][index] == each["iscrowd"]
            assert stored["area"][index] == pytest.approx(each["area"])
            if each["segmentation"]:
                assert np.array_equal(stored["mask"][index][..., 0], reference.annToMask(each))
            if "keypoints" in each:
                points = np.reshape(each["keypoints"], (-1, 3))[:, [1, 0, 2]]
                found = stored["keypoints"][index] * [*scale, 1]
                np.testing.assert_allclose(found, points, atol=1e-3)


def test_every_form_of_outline_agrees_with_pycocotools(coco, build):
    outlines = [
        [TRIANGLE, [14, 2, 18, 2, 18, 8.5]],
        {"size": [HEIGHT, WIDTH], "counts": [13, 20, 167]},
        {"size": [HEIGHT, WIDTH], "counts": "=d0W5"},
    ]
    annotations = [
        annotation(id=id_, segmentation=outline, iscrowd=id_ % 2, area=2.5, category_id=label)
        for id_, (outline, label) in enumerate(zip(outlines, [7, 2, 7], strict=True))
    ]
    source = coco(*annotations)
    assert_agrees_with_pycocotools(build(source), "train", source / "coco.json")


@needs_real_data
def test_roboflows_layout_needs_no_options(build):
    builder = build(REAL_DATA / "coco_cells")
    counts = {name: split.num_examples for name, split in builder.info.splits.items()}
    assert counts == {"validation": 20, "test": 10}
    assert_agrees_with_pycocotools(
        builder, "test", REAL_DATA / "coco_cells/test/_annotations.coco.json"
    )


@needs_real_data
@pytest.mark.parametrize(("task", "count"), [("instances", 71), ("person_keypoints", 22)])
def test_cocos_own_files_agree_with_pycocotools(build, task, count):
    file = f"annotations/{task}_train2017.json"
    builder = build(REAL_DATA / "coco_tiny", metadata=file, unmatched="skip")
    assert sum(len(each["objects"]["label"]) for each in examples(builder).values()) == count
    assert_agrees_with_pycocotools(builder, "train", REAL_DATA / "coco_tiny" / file)


def test_bytes_do_not_depend_on_how_the_work_is_cut(coco, build, tune):
    annotations = [
        annotation(image_id=1 + x % 2, bbox=[x, 1, 16, 5], keypoints=[x, 2, 2]) for x in range(6)
    ]
    source = coco(*annotations, annotation(id="last", segmentation=[TRIANGLE]))
    whole = build(source, outside_boxes="drop")
    tune(piece_bytes=1, stripe_bytes=1)
    cut = build(source, outside_boxes="drop")
    assert list(shard_bytes(cut).values()) == list(shard_bytes(whole).values())


def test_classes_are_in_the_order_of_their_ids(coco, build):
    assert build(coco(annotation())).info.features["objects"]["label"].names == ["zebra", "ant"]


def test_an_image_with_no_objects_stays(coco, build):
    assert len(objects(build(coco(annotation())), "label", image_id=2)) == 0


def test_captions_keep_their_order(coco, build):
    texts = [(2, "b"), (1, "ç"), (2, "a")]
    source = coco(*({"image_id": id_, "caption": text} for id_, text in texts), categories=None)
    captions = {id_: plain(each["captions"]) for id_, each in examples(build(source)).items()}
    assert captions == {1: ["ç"], 2: ["b", "a"]}


@pytest.mark.parametrize(
    "changes",
    [
        {"bbox": ["2", "1.0", 10, 5], "category_id": "7"},
        {"image_id": 1.0, "iscrowd": False},
        {"image_id": "1", "id": "five"},
        {"segmentation": TRIANGLE},
        {"bbox": None},
        {"bbox": [], "id": None},
    ],
    ids=str,
)
def test_other_spellings_give_the_same_bytes(coco, build, changes):
    usual = {"segmentation": [TRIANGLE], "iscrowd": 0}
    expected = shard_bytes(build(coco(annotation(**usual)))).values()
    assert list(shard_bytes(build(coco(annotation(**usual | changes)))).values()) == list(expected)


@pytest.mark.parametrize(
    ("name", "encode", "options"),
    [
        ("coco.json", lambda text: text.replace(",", ",\r\n").encode("utf-8-sig"), {}),
        ("COCO.JSON.gz", lambda text: gzip.compress(text.encode()), {}),
        ("coco.json", lambda text: text.encode("utf-16"), {"encoding": "utf-16"}),
    ],
    ids=["bom", "gzip", "utf-16"],
)
def test_files_are_read_as_people_save_them(coco, write, build, name, encode, options):
    source = coco()
    (source / "coco.json").unlink()
    write(name, encode(document(annotation())))
    assert objects(build(source, **options), "label").tolist() == [1]


def test_ids_may_be_text(coco, build):
    source = coco(annotation(image_id="b"), images=[image("a", "1.png"), image("b", "2.png")])
    assert objects(build(source), "label", image_id="b").tolist() == [1]


def test_an_image_may_be_named_by_its_address(coco, build):
    images = [{"id": id_, "coco_url": f"http://example.org/{id_}.png"} for id_ in (1, 2)]
    assert plain(examples(build(coco(annotation(), images=images)))[2]["file_name"]) == "2.png"


@pytest.mark.parametrize("empty", [[], [[]], ""])
def test_empty_outlines_give_no_masks(coco, build, empty):
    assert "mask" not in build(coco(annotation(segmentation=empty))).info.features["objects"].keys()  # noqa: SIM118


@pytest.fixture
def two_skeletons(coco, build):
    categories = [
        {"id": 2, "name": "zebra", "keypoints": ["head", "tail"], "skeleton": [[1, 2]]},
        {"id": 7, "name": "ant", "keypoints": ["feeler", "head"], "skeleton": [[1, 2]]},
    ]
    return build(coco(annotation(keypoints=[5, 5, 1, 10, 0, 2]), categories=categories))


def test_categories_share_the_keypoints_of_one_name(two_skeletons):
    assert objects(two_skeletons, "keypoints").tolist() == [
        [[0, 0.5, 2], [0, 0, 0], [0.5, 0.25, 1]]
    ]


def test_the_skeleton_counts_from_zero(two_skeletons):
    layout = declared_keypoints(two_skeletons.info.features["objects"]["keypoints"])
    assert layout.skeleton == ((0, 1), (2, 0))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image_id": 9}, "no image has its image_id, 9"),
        ({"category_id": None}, "it has no category_id"),
        ({"category_id": 7.5}, "its category_id is 7.5, which is not a whole number"),
        ({"bbox": [1, 2, 3]}, "its bbox is not four numbers"),
        ({"bbox": [1, 2, 3, None]}, "its bbox is [1, 2, 3, None], which is not a list of numbers"),
        ({"bbox": None}, "it has no bbox"),
        ({"attributes": {"rotation": 30}}, "its box has a rotation"),
        ({"keypoints": [1, 2, 2, 1]}, "its keypoints are not"),
        ({"segmentation": {"size": [WIDTH, HEIGHT], "counts": [200]}}, "the size of its run"),
    ],
    ids=range(9),
)
def test_a_bad_annotation_is_named(coco, refusal, changes, message):
    source = coco(annotation(id=4), annotation(**changes))
    assert f"coco.json: annotation 5: {message}" in refusal(source)


def test_skipping_a_bad_annotation_leaves_out_its_image(coco, build):
    source = coco(annotation(), annotation(bbox="wide"))
    assert list(examples(build(source, bad_rows="skip"))) == [2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": [image(1), image(1, "2.png")]}, "image 1: another image has that id"),
        ({"categories": [*CATEGORIES, {"id": 7, "name": "bee"}]}, "'ant', 'bee' have the id 7"),
        ({"annotations": [{"image_id": 1, "segments_info": []}]}, "this is a panoptic file"),
        ({"annotations": [annotation(bbox=None)]}, "no annotation has a bbox"),
        ({"annotations": {"5": annotation()}}, "its annotations are not a list"),
    ],
    ids=range(5),
)
def test_an_unusable_file_is_named_as_what_it_is(coco, refusal, changes, message):
    assert message in refusal(coco(annotation(), **changes))


def test_results_are_named_as_what_they_are(coco, write, refusal):
    write("found.json", json.dumps([annotation(score=0.5)]))
    assert "a model's results" in refusal(coco(annotation()), metadata="found.json")


def test_results_alone_are_named_as_what_they_are(coco, write, refusal):
    source = coco()
    write("coco.json", json.dumps([annotation(score=0.5)]))
    assert "a model's results" in refusal(source)


@pytest.mark.parametrize(
    ("train", "test"),
    [([annotation(iscrowd=1)], [annotation()]), ([{"image_id": 1, "caption": "a"}], [])],
    ids=["no iscrowd", "no captions"],
)
def test_a_split_that_lacks_a_key_adds_no_feature(write, source, build, train, test):
    for seed, (split, annotations) in enumerate({"train": train, "test": test}.items()):
        write(f"{split}/1.png", saved(picture(seed, HEIGHT, WIDTH)))
        write(f"{split}/coco.json", document(*annotations, images=[image(1)]))
    assert repr(build(source).info.features) == repr(build(source / "train").info.features)


def test_results_may_be_grouped_as_any_table_is(coco, write, build):
    write("found.json", json.dumps([annotation(image_id=id_, score=0.5) for id_ in (1, 1, 2)]))
    builder = build(coco(), metadata="found.json", group_as="found", id_column="image_id")
    assert "found" in builder.info.features


def test_keys_that_are_not_stored_are_a_warning(coco, build, warned):
    build(coco(annotation(), annotation(track_id=3)))
    assert "not stored: 'track_id'" in warned()


@pytest.mark.parametrize(
    "families",
    [
        [["a/instances_train.json", "a/instances_val.json"], ["a/captions_val.json"]],
        [["train.json", "val.json"], ["all.json"]],
        [["train/old.json", "val/old.json"], ["train/new.json", "val/new.json"]],
    ],
    ids=["by task", "by split", "by folder"],
)
def test_each_offered_choice_builds_its_own_files(write, source, refusal, build, families):
    for id_, split in enumerate(["train", "val"]):
        write(f"{split}/{id_}.png", saved(picture(id_, HEIGHT, WIDTH)))
    for number, files in enumerate(families):
        for id_, file in enumerate(files):
            categories = [{"id": 7, "name": f"family {number}"}]
            write(
                file, document(annotation(image_id=id_), images=[image(id_)], categories=categories)
            )
    choices = re.findall(r"^  '?(.*?)'?  \(COCO\)", refusal(source), re.MULTILINE)
    infos = [build(source, metadata=choice, unmatched="skip").info for choice in choices]
    found = [(*info.features["objects"]["label"].names, len(info.splits)) for info in infos]
    assert sorted(found) == [(f"family {n}", len(files)) for n, files in enumerate(families)]


def test_json_lines_with_cocos_keys_stay_a_table(coco, write, build):
    source = coco()
    lines = [{"file_name": f"{id_}.png", "images": [1], "categories": [2]} for id_ in (1, 2)]
    write("coco.json", "\n".join(map(json.dumps, lines)))
    assert "categories" in build(source).info.features
