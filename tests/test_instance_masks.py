"""Tests the masks that are drawn from polygons and run lengths against pycocotools."""

import io
import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps
from pycocotools import mask as coco_masks

import shardsmith
from shardsmith.layouts.annotated.masks import pieces
from shardsmith.layouts.annotated.masks.drawing import MaskLoader
from shardsmith.layouts.annotated.masks.shapes import Verdict, check_shapes
from shardsmith.sources.tables.annotations.model import SHAPE
from shardsmith.testing import assert_matches_reference
from tests.helpers import by, picture, saved, shard_bytes

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

HEIGHT, WIDTH = 12, 20
TRIANGLE = [2, 1, 17.5, 3, 6, 10.2]
SQUARE = [14, 7, 18, 7, 18, 11, 14, 11]
SPECKLES = (picture(1, HEIGHT, WIDTH, 1)[..., 0] > 128).astype(np.uint8)


def packed(pixels):
    return coco_masks.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()


def filled(*polygons):
    return coco_masks.decode(coco_masks.frPyObjects(list(polygons), HEIGHT, WIDTH)).max(axis=2)


def drawn(shapes, sizes, in_pixels=True, orientation=1):
    references = [
        {"height": height, "width": width, "orientation": orientation} for height, width in sizes
    ]
    canvases = pa.array(references)
    references = pa.StructArray.from_arrays(
        [pa.array(shapes, SHAPE), *canvases.flatten()], ["shape", *canvases.type.names]
    )
    files = MaskLoader(in_pixels, tuple).load(references).to_pylist()
    return [np.asarray(Image.open(io.BytesIO(file))).tolist() for file in files]


def verdict(**shape):
    shapes = pa.chunked_array(
        [[{"polygons": [SQUARE]}, shape, {"packed_run_lengths": "`7"}]], SHAPE
    )
    return check_shapes(shapes, np.tile([HEIGHT, WIDTH], (3, 1)), in_pixels=True).tolist()


@seed(0)
@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40)), min_size=1, max_size=4
    )
)
def test_packed_run_lengths_give_back_what_pycocotools_packed(masks):
    shapes = [{"packed_run_lengths": packed(mask)} for mask in masks]
    assert drawn(shapes, [mask.shape for mask in masks]) == [mask.tolist() for mask in masks]


POLYGONS = st.lists(st.tuples(st.floats(-5, 25), st.floats(-5, 17)), min_size=3, max_size=6)


@seed(0)
@settings(max_examples=30, deadline=None)
@given(st.lists(POLYGONS.map(lambda points: np.ravel(points).tolist()), min_size=1, max_size=3))
def test_polygons_cover_the_pixels_that_pycocotools_fills(polygons):
    assert drawn([{"polygons": polygons}], [(HEIGHT, WIDTH)]) == [filled(*polygons).tolist()]


@seed(0)
@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from("07?@OP`op é\0"), max_size=12).map("".join))
def test_no_text_changes_the_verdict_on_its_neighbours(text):
    assert verdict(packed_run_lengths=text)[::2] == [Verdict.SOUND] * 2


def test_a_polygon_of_four_numbers_is_not_taken_for_a_box():
    shapes = [{"polygons": [[1, 1, 5, 5], SQUARE]}]
    assert drawn(shapes, [(HEIGHT, WIDTH)]) == [filled(SQUARE).tolist()]


def test_polygons_may_be_fractions():
    shapes = [{"polygons": [(np.array(SQUARE) / ([WIDTH, HEIGHT] * 4)).tolist()]}]
    assert drawn(shapes, [(HEIGHT, WIDTH)], in_pixels=False) == [filled(SQUARE).tolist()]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_mask_is_turned_as_exif_turns_its_image(orientation):
    image = Image.fromarray(SPECKLES)
    image.getexif()[0x0112] = orientation
    shapes = [{"packed_run_lengths": packed(SPECKLES)}]
    turned = np.asarray(ImageOps.exif_transpose(image))
    assert drawn(shapes, [SPECKLES.shape], orientation=orientation) == [turned.tolist()]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({}, Verdict.ABSENT),
        ({"polygons": [[1, 1, 5, 5], []]}, Verdict.ABSENT),
        ({"polygons": [[*SQUARE, 3]]}, Verdict.NOT_POINTS),
        ({"polygons": [[*SQUARE, 3, None]]}, Verdict.NOT_POINTS),
        ({"polygons": [[*SQUARE, 3, 1e300]]}, Verdict.FAR_OUTSIDE),
        ({"polygons": [[-20, -20, 40, 40] * 30_000]}, Verdict.TOO_LONG),
        ({"run_lengths": [100, 139]}, Verdict.OTHER_SIZE),
        ({"run_lengths": [250, -10]}, Verdict.GARBLED_RUNS),
        ({"run_lengths": [2**62] * 4 + [240]}, Verdict.OTHER_SIZE),
        ({"packed_run_lengths": packed(SPECKLES[1:])}, Verdict.OTHER_SIZE),
        ({"packed_run_lengths": "`"}, Verdict.GARBLED_RUNS),
        ({"packed_run_lengths": "eNrz 0"}, Verdict.GARBLED_RUNS),
    ],
)
def test_outlines_are_judged_before_they_are_drawn(shape, expected):
    assert verdict(**shape) == [Verdict.SOUND, expected, Verdict.SOUND]


def write_coco(folder, outlines_by_image):
    """Writes images, and a file whose annotations are in another order than they are."""
    images, annotations = [], []
    for number, outlines in enumerate(outlines_by_image):
        (folder / f"{number}.png").write_bytes(saved(picture(number, HEIGHT, WIDTH)))
        images.append(
            {"id": number, "file_name": f"{number}.png", "height": HEIGHT, "width": WIDTH}
        )
        same = {"image_id": number, "category_id": 1, "bbox": [1, 1, 5, 5]}
        annotations[:0] = [same | {"segmentation": outline} for outline in outlines]
    annotations = [each | {"id": number} for number, each in enumerate(annotations)]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "a"}]}
    (folder / "instances.json").write_text(json.dumps(content))
    return folder


def runs(counts):
    return {"size": [HEIGHT, WIDTH], "counts": counts}


OUTLINES = [[[TRIANGLE, SQUARE], runs(packed(SPECKLES))], [], [runs([12, 24, 204])]]
STRIPE = np.tile(np.isin(np.arange(WIDTH), [1, 2]), (HEIGHT, 1))
MASKS = {"0.png": [filled(TRIANGLE, SQUARE), SPECKLES], "1.png": [], "2.png": [STRIPE]}


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    return write_coco(tmp_path_factory.mktemp("outlined"), OUTLINES)


@pytest.fixture(scope="module")
def built(outlined, tmp_path_factory):
    return shardsmith.build(outlined, data_dir=tmp_path_factory.mktemp("data"), shuffle=False)


def masks_of(builder):
    return [each["objects"]["mask"][..., 0] for each in shardsmith.data_source(builder)]


def test_plain_tfds_reads_each_objects_mask(built):
    examples = by("file_name", built)
    masks = {name: each["objects"]["mask"][..., 0].tolist() for name, each in examples.items()}
    assert masks == {name: np.array(each).tolist() for name, each in MASKS.items()}


def test_the_bytes_do_not_depend_on_how_work_is_cut_or_sent(
    built, outlined, build, tune, monkeypatch
):
    tune(file_piece_bytes=1, piece_bytes=64)
    read = pieces._PieceWithShapes
    monkeypatch.setattr(read, "read", lambda piece: pickle.loads(pickle.dumps(piece)).read())
    assert list(shard_bytes(build(outlined)).values()) == list(shard_bytes(built).values())


def test_masks_are_resized_with_their_images(outlined, build):
    np.testing.assert_array_equal(
        masks_of(build(outlined, max_side=10))[0][1], SPECKLES[1::2, 1::2]
    )


def test_an_object_with_no_outline_is_warned_of(source, build, warned):
    build(write_coco(source, [[[SQUARE], []]]))
    assert "an empty mask for 1 object with no outline" in warned()


def test_a_bad_outline_is_named(source, refusal):
    message = refusal(write_coco(source, [[[SQUARE]], [runs([5, 5])]]))
    assert "annotation 0 of 1.png: its mask's run lengths do not add up" in message


def test_a_bad_outline_does_not_matter_without_masks(source, build):
    write_coco(source, [[runs([5, 5])]])
    builder = build(source, columns=["image", "objects/bbox", "objects/label"])
    assert set(builder.info.features["objects"].keys()) == {"bbox", "label"}


def test_masks_match_the_reference_writer(outlined):
    assert_matches_reference(shardsmith.ImageBuilder, outlined, name="outlined")


def test_stored_masks_declare_that_they_lie_on_the_image(built):
    (batch,) = shardsmith.batches(built, "train[1:2]", batch_size=1, shapes={"objects": 4})
    assert batch["objects"]["mask"].shape == (1, 4, HEIGHT, WIDTH, 1)
