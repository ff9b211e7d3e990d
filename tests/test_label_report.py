"""Plants label errors in datasets of plain TFDS, and looks for them in the report."""

import base64
import html
import io
import json
import re

import mlcroissant
import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image, ImageColor

import shardsmith
from shardsmith.inspecting.report import report
from shardsmith.inspecting.review import dataset_checks
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.labels import LabelScheme
from shardsmith.inspecting.review.object_checks import ObjectChecks
from shardsmith.inspecting.review.suspects import Suspect, SuspectList, Suspicion, View
from shardsmith.schema.keypoints import KeypointLayout, keypoints_feature
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.mask_classes import mask_doc
from tests.helpers import picture

F = tfds.features
HEIGHT, WIDTH = 80, 100
CLASSES = ["cat", "dog", "<b>owl</b>", "Cat", "unused"]
BOX = (8, 10, 28, 40)  # Top, left, bottom and right, in pixels.
FAR_BOX = (50, 60, 70, 90)


def mask_feature(names=()):
    return F.Image(shape=(None, None, 1), use_colormap=True, doc=mask_doc(names))


def built(folder, features, **splits):
    class Planted(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features_dict = F.FeaturesDict(features)
            return tfds.core.DatasetInfo(builder=self, features=features_dict)

        def _split_generators(self, _):
            return {name: self._generate_examples(rows) for name, rows in splits.items()}

        def _generate_examples(self, rows):
            yield from enumerate(rows)

    builder = Planted(data_dir=folder)
    builder.download_and_prepare()
    return tfds.builder_from_directory(builder.data_dir)


def filled(box, value=1):
    mask = np.zeros((HEIGHT, WIDTH, 1), np.uint8)
    mask[box[0] : box[2], box[1] : box[3]] = value
    return mask


def thing(label="cat", box=BOX, mask_box=None, nose=None, is_crowd=False):
    nose = nose or box[:2]
    return {
        "bbox": F.BBox(*np.divide(box, (HEIGHT, WIDTH) * 2)),
        "label": label,
        "is_crowd": is_crowd,
        "mask": filled(mask_box or box),
        "keypoints": np.float32([[nose[0] / HEIGHT, nose[1] / WIDTH, 2], [0, 0, 0]]),
    }


def scene(name, seed, *objects):
    return {"file_name": name, "image": picture(seed, HEIGHT, WIDTH), "objects": list(objects)}


TRAIN = [
    scene(
        "sound.png",
        0,
        *[thing(box=(y, x, y + 15, x + 15)) for y in (0, 20) for x in range(80)[::8]],
    ),
    scene("empty.png", 1),
    scene("first.png", 2, thing("cat"), thing("dog", FAR_BOX)),
    scene("second.png", 2, thing("dog", FAR_BOX), thing("dog")),
    scene("doubled.png", 3, thing("dog"), thing("dog", (8, 10, 28, 41))),
    scene("disputed.png", 4, thing("dog"), thing("Cat")),
    scene("tiny.png", 5, thing("dog", (50, 50, 52, 53))),
    scene("mask.png", 6, thing("dog", mask_box=(50, 50, 70, 70), nose=(12, 30))),
    scene("nose.png", 7, thing("dog", nose=(8, 90))),
    scene("huge.png", 8, thing("cat", (0, 0, 80, 80))),
    scene("crowd.png", 9, thing("dog"), thing("dog", is_crowd=True)),
    scene("leak.png", 10, thing("dog"), thing("<b>owl</b>", (40, 40, 60, 60))),
]
# This copy has the same objects, in another order and but for rounding.
TEST = [scene("leaked.png", 10, thing("<b>owl</b>", (40, 41, 60, 60)), thing("dog"))]


@pytest.fixture(scope="module")
def detection(tmp_path_factory):
    objects = {
        "bbox": F.BBoxFeature(),
        "label": F.ClassLabel(names=CLASSES),
        "is_crowd": np.bool_,
        "mask": mask_feature(),
        "keypoints": keypoints_feature(KeypointLayout(["nose", "tail"], skeleton=[(0, 1)])),
    }
    features = {"file_name": F.Text(), "image": F.Image(), "objects": F.Sequence(objects)}
    return built(tmp_path_factory.mktemp("data"), features, train=TRAIN, test=TEST)


@pytest.fixture(scope="module")
def page(detection):
    return report(detection, "all", 13)


def section(page, name):
    match = re.search(f'<section id="{name}".*?</section>', page, re.DOTALL)
    return match[0] if match else ""


def texts(markup, tag):
    return [html.unescape(text) for text in re.findall(f"<{tag}>([^<]*)<", markup)]


def files_in(markup):
    return sorted(caption.split()[0] for caption in texts(markup, "figcaption"))


def reasons(page, kind):
    return texts(section(page, kind), 'p class="reason"')


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("TWO_LABELS", ["first.png", "second.png"]),
        ("DOUBLED_BOX", ["doubled.png"]),
        ("TWO_CLASSES", ["disputed.png"]),
        ("TINY_BOX", ["tiny.png"]),
        ("MASK_OFF_BOX", ["mask.png"]),
        ("KEYPOINT_OFF_BOX", ["nose.png"]),
        ("ODD_SIZE", ["huge.png"]),
        ("TWO_SPLITS", ["leak.png", "leaked.png"]),
        ("OUTSIDE_BOX", []),
    ],
)
def test_each_error_is_shown_with_its_file_and_no_other(page, kind, files):
    assert files_in(section(page, kind)) == files


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("TINY_BOX", "dog is 3 by 2 pixels"),
        ("DOUBLED_BOX", "dog and dog overlap by 97%"),
        ("KEYPOINT_OFF_BOX", "dog has nose 50 pixels outside its box"),
        ("LACKING_CLASS", "objects/label is never cat in test, against 22 elsewhere"),
        ("SIMILAR_NAMES", "objects/label has 'cat' (22) and 'Cat' (1)"),
        ("UNUSED_CLASS", "objects/label never has 1 of its classes: 'unused'"),
    ],
)
def test_a_suspect_says_what_is_wrong(page, kind, reason):
    assert reasons(page, kind)[0] == reason


def test_the_boxes_in_which_copies_differ_stand_out(page):
    halos = re.findall(r'class="halo" x="(\S+)" y="(\S+)"', section(page, "TWO_LABELS"))
    assert halos == [("28.0", "22.4")] * 2  # BOX, 2.8 times, in each copy.


def test_suspects_come_first(page):
    assert texts(page, "h2")[0] == "Suspects"


def test_a_box_is_drawn_in_its_place_with_its_class(page):
    drawn = section(page, "MASK_OFF_BOX")
    assert '<rect x="28.0" y="22.4" width="84.0" height="56.0"/>' in drawn  # BOX, 2.8 times.
    assert ">dog</text>" in drawn


def test_only_labelled_keypoints_are_drawn(page):
    points = re.findall(
        r'cx="(\S+)" cy="(\S+)" r="2.5"><title>(\w+)', section(page, "MASK_OFF_BOX")
    )
    assert points[0] == ("84.0", "33.6", "nose")
    assert {name for *_, name in points} == {"nose"}


def test_class_names_stay_text(page):
    assert "<b>owl" not in page


def test_the_gallery_shows_the_examples_of_each_class(page):
    rows = section(page, "gallery-objects/bbox").split('<div class="gallery">')[1:]
    assert [files_in(row) for row in rows[2:]] == [
        ["leak.png", "leaked.png"],
        ["disputed.png"],
        ["empty.png"],
    ]


def test_classes_are_counted_in_each_split(page):
    row = re.search(r"<tr><td>dog</td>(.*?)</tr>", page, re.DOTALL)[1]
    assert re.findall(r">(\d+)</td>", row) == ["12", "1"]


def test_boxes_are_counted_by_size(page):
    assert "<dt>32 to 96</dt><dd>1</dd>" in page


@pytest.fixture(scope="module")
def statistics(detection):
    return shardsmith.statistics(detection)


OBJECTS = [each for example in TRAIN for each in example["objects"]]


def test_statistics_count_the_pixels_of_objects_masks(statistics):
    assert statistics["objects/mask"].classes["1"] == sum(each["mask"].sum() for each in OBJECTS)


def test_statistics_leave_out_unlabelled_keypoints(statistics):
    keypoints = statistics["objects/keypoints"]
    assert keypoints.count == len(OBJECTS)
    assert keypoints.missing == len(OBJECTS)
    noses = [each["keypoints"][0, :2] for each in OBJECTS]
    assert keypoints.channels.mean == pytest.approx(np.mean(noses, axis=0), abs=1e-6)


def test_show_gives_objects_as_json(detection, command):
    _, output = command(
        "show", "planted", "--data-dir", detection.data_path.parents[1], "--json", "-n", 13
    )
    shown = {each["file_name"]: each["objects/mask"] for each in json.loads(output)["examples"]}
    assert shown["empty.png"] == []
    assert shown["first.png"] == [filled(BOX).tolist(), filled(FAR_BOX).tolist()]


def test_croissant_lists_the_fields_of_objects(detection, command, tmp_path):
    file = tmp_path / "a.json"
    command("show", "planted", "--data-dir", detection.data_path.parents[1], "--croissant", file)
    fields = mlcroissant.Dataset(file).metadata.record_sets[0].fields
    assert {field.name for field in fields if field.repeated} == {
        f"objects/{name}" for name in thing()
    }


@pytest.fixture(scope="module")
def mask_page(tmp_path_factory):
    def example(seed, mask, label="day", is_present=True):
        image = picture(seed, HEIGHT, WIDTH)
        return {"id": f"{seed}", "image": image, "mask": mask, "label": label} | {
            "tags": np.uint8([1, seed == 2, 0]),
            "mask_present": is_present,
        }

    train = [example(seed, filled(BOX, 128)) for seed in range(5)]
    train[3]["mask"][70, 90] = 7
    train.append(example(0, filled(BOX, 128), "night"))
    features = {
        "id": F.Text(),
        "image": F.Image(),
        "mask": mask_feature(),
        "mask_present": np.bool_,
        "tags": multi_hot.vector_feature(F.ClassLabel(names=["dry", "windy", "cold"])),
        "label": F.ClassLabel(names=["day", "night"]),
    }
    unlabelled = [example(1, filled(BOX, 0), -1, is_present=False)]
    builder = built(tmp_path_factory.mktemp("data"), features, train=train, test=unlabelled)
    return report(builder, "all", 1)


def test_copies_with_two_classes_are_suspect_but_an_unlabelled_copy_is_not(mask_page):
    assert reasons(mask_page, "TWO_LABELS") in (["day against night"], ["night against day"])


def test_a_split_without_labels_lacks_no_class(mask_page):
    assert [each for each in reasons(mask_page, "LACKING_CLASS") if "tags" not in each] == []


def test_a_split_lacks_a_class_of_a_multi_hot_label(mask_page):
    assert reasons(mask_page, "LACKING_CLASS") == [
        "tags is never windy in test, against 1 elsewhere"
    ]
    assert files_in(section(mask_page, "LACKING_CLASS")) == ["2"]


def test_stray_values_have_no_gallery(mask_page):
    assert re.findall(r"</i>(\d+)</b>", section(mask_page, "gallery-mask")) == ["0", "128"]


def test_the_pixels_of_an_absent_mask_are_not_counted(mask_page):
    assert f"<dt>values</dt><dd>{6 * HEIGHT * WIDTH:,}</dd>" in mask_page


def test_a_stray_pixel_is_named(mask_page):
    assert reasons(mask_page, "STRAY_VALUE") == ["mask has 1 pixel of 7"]


@pytest.mark.parametrize(
    ("value", "place"), [("0", (5, 200)), ("128", (60, 50)), ("7", (253, 197))]
)
def test_a_mask_has_the_colours_of_its_legend(mask_page, value, place):
    markup = section(mask_page, "STRAY_VALUE")
    legend = {name: colour for colour, name in re.findall(r'(#\w+)"></i>(\d+)<', markup)}
    drawn = Image.open(io.BytesIO(base64.b64decode(re.findall(r'base64,([^"]+)', markup)[-1])))
    assert len(set(legend.values())) == 3
    assert drawn.getpixel(place) == ImageColor.getrgb(legend[value])


def smoothly_resized(mask):
    return np.array(Image.fromarray(mask[..., 0]).resize((400, 320), Image.BILINEAR))[..., None]


@pytest.mark.parametrize(
    ("masks", "names", "strays"),
    [
        ([filled(BOX)] * 9 + [filled(BOX, 255)], (), {255}),
        ([filled(BOX)] * 9 + [filled(BOX, 2)], (), set()),
        ([filled(BOX, 128), filled(BOX, 255)] * 5, (), set()),
        ([smoothly_resized(filled(BOX, 4))] * 9, (), {1, 2, 3}),
        ([filled(BOX), filled(BOX, 2), filled(BOX, 255)] * 3, ("sky", "road"), {2}),
        ([filled((0, 0, 1, 1))] * 9, ("sky", "star"), set()),
    ],
    ids=["other scale", "rare class", "grey classes", "blends", "no name", "named speck"],
)
def test_stray_values_are_told_from_classes(masks, names, strays):
    scheme = LabelScheme(F.FeaturesDict({"mask": mask_feature(names)}))
    database = LabelDatabase(scheme)
    for number, mask in enumerate(masks):
        database.add(number, "train", number, scheme.read({"mask": mask}))
    assert dataset_checks.stray_values(database, "mask", len(masks)) == strays
    database.close()


def read_boxes(boxes, box_format):
    feature = F.BBoxFeature(bbox_format=box_format)
    scheme = LabelScheme(F.FeaturesDict({"image": F.Image(), "boxes": F.Sequence(feature)}))
    example = {"image": picture(0, HEIGHT, WIDTH), "boxes": np.float32(boxes)}
    return scheme, scheme.read(example).objects["boxes"]


@pytest.mark.parametrize(
    ("box_format", "box"),
    [
        ("YXYX", BOX),
        ("XYXY", (10, 8, 40, 28)),
        ("XYWH", (10, 8, 30, 20)),
        ("REL_XYXY", (0.1, 0.1, 0.4, 0.35)),
    ],
)
def test_boxes_are_read_in_each_of_tfdss_formats(box_format, box):
    _, objects = read_boxes([box], box_format)
    np.testing.assert_allclose(objects.corners, [[0.1, 0.1, 0.35, 0.4]], rtol=1e-6)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ((0, 1, 5, 6), (Suspicion.DOUBLED_BOX, (1, 300))),
        ((60, 90, 70, 110), (Suspicion.OUTSIDE_BOX, (300,))),
    ],
)
def test_a_suspect_is_found_among_many_boxes(last, expected):
    boxes = [(y, x, y + 5, x + 5) for y in range(10) for x in range(30)]
    scheme, objects = read_boxes([*boxes, last], "YXYX")
    suspects = ObjectChecks(scheme, View(0, "boxes"), objects, (HEIGHT, WIDTH)).suspects()
    assert [(each.kind, each.views[0].focus) for each in suspects] == [expected]


def test_all_suspects_are_counted_and_the_worst_are_kept():
    suspects = SuspectList()
    for weight in np.random.default_rng(0).permutation(3000):
        suspects.add(Suspect(Suspicion.TINY_BOX, "", weight=weight))
    assert suspects.counts[Suspicion.TINY_BOX] == 3000
    assert [each.weight for each in suspects.worst(Suspicion.TINY_BOX)] == [*range(2999, 2499, -1)]
