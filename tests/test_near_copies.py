"""Plants re-encoded and resized copies of images, and looks for them."""

import html
import io
import pickle
import re

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shardsmith.core.linking import link
from shardsmith.errors import DataError
from shardsmith.inspecting.report import report
from shardsmith.options import Options
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.media.near_copies import search
from shardsmith.sources.media.near_copies.signatures import (
    are_alike,
    file_signature,
    pixel_signature,
)
from tests.helpers import picture, saved
from tests.test_label_report import built, files_in, mask_feature, reasons, section

F = tfds.features


def photo(seed, size=(300, 270)):
    return Image.fromarray(picture(seed, 9, 10)).resize(size, Image.BICUBIC)


def signatures_of(images):
    return np.array([pixel_signature(np.atleast_3d(each)) for each in images])


def groups_of(*files):
    return search.group_copies(np.array(list(map(file_signature, files)))).tolist()


def turned_by_exif(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(image.transpose(Image.ROTATE_90), "jpeg", exif=exif)


def with_patch(image):
    image.paste("white", (100, 100, 130, 130))
    return image


COPIES = {
    "poor jpeg": lambda image: saved(image, "jpeg", quality=20),
    "webp": lambda image: saved(image, "webp"),
    "palette": lambda image: saved(image, "gif"),
    "cmyk": lambda image: saved(image.convert("CMYK"), "jpeg"),
    "small": lambda image: saved(image.resize((75, 67)), "jpeg"),
    "large and stretched": lambda image: saved(image.resize((1101, 1035)), "jpeg"),
    "turned by exif": turned_by_exif,
}


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_is_grouped_with_its_original(copy):
    assert groups_of(saved(photo(0)), saved(photo(1)), COPIES[copy](photo(1))) == [0, 1, 1]


@pytest.mark.parametrize(
    "change",
    [with_patch, lambda image: image.convert("L"), lambda image: image.rotate(5)],
    ids=["another object", "other colours", "another view"],
)
def test_another_picture_of_a_scene_is_no_copy(change):
    assert groups_of(saved(photo(1)), saved(change(photo(1)))) == [0, 1]


def test_faint_images_differ_in_proportion_to_their_contrast():
    images = [np.asarray(photo(0)) // 16 + np.asarray(photo(seed)) // 64 for seed in (1, 2)]
    assert not are_alike(*signatures_of(images)[:, None])


def test_flat_images_are_no_copies():
    assert groups_of(*(saved(Image.new("L", (side, side), 200)) for side in (20, 30))) == [0, 1]


def test_sixteen_bits_give_the_signature_of_eight():
    pixels = np.asarray(photo(0))
    assert (pixel_signature(pixels * np.uint16(257)) == pixel_signature(pixels)).all()


def test_transparent_pixels_count_as_white():
    clear = np.dstack([photo(0), np.zeros((270, 300), np.uint8)])
    assert (pixel_signature(clear) == pixel_signature(np.full_like(clear, 255))).all()


def test_all_the_images_of_an_example_must_be_alike():
    left, right = (signatures_of(map(photo, seeds)) for seeds in ([0, 0, 0], [1, 2, 1]))
    assert search.group_copies(np.hstack([left, right])).tolist() == [0, 1, 0]


def test_no_images_make_no_groups():
    assert search.group_copies(signatures_of([photo(0)])[:0]).tolist() == []


@pytest.fixture(scope="module")
def crowd():
    """Noisy signatures of 500 images, of which one has 2,000 copies, and the image of each."""
    random = np.random.default_rng(0)
    images = random.permutation(np.r_[np.arange(500).repeat(2), np.zeros(2000, int)])
    clean = signatures_of(photo(seed, (32, 32)) for seed in range(500))[images]
    return (clean + random.integers(-2, 3, clean.shape)).clip(0, 255).astype(np.uint8), images


def test_pairs_and_a_large_cluster_are_all_found(crowd, tune):
    tune(compared_signatures=300)
    signatures, images = crowd
    _, firsts = np.unique(images, return_index=True)
    assert search.group_copies(signatures).tolist() == firsts[images].tolist()


def test_a_large_cluster_takes_few_comparisons(crowd, monkeypatch):
    counts = []
    monkeypatch.setattr(
        search, "are_alike", lambda *pair: counts.append(len(pair[0])) or are_alike(*pair)
    )
    search.group_copies(crowd[0])
    assert sum(counts) < 2 * len(crowd[0])


@pytest.fixture(scope="module")
def film():
    ends = photo(0, (32, 32)), photo(1, (32, 32))
    return signatures_of(Image.blend(*ends, share) for share in np.linspace(0, 1, 100))


def test_a_slow_film_is_one_group(film):
    assert set(search.group_copies(film)) == {0}


def test_each_frame_of_a_film_is_like_its_original(film):
    originals = search.find_originals(film, np.zeros(len(film), int))
    assert are_alike(film, film[originals]).all()
    assert len(set(originals)) < len(film) / 2


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=30))
def test_linking_gives_scipys_components(pairs):
    left, right = np.array(pairs, int).reshape(-1, 2).T
    _, parts = connected_components(coo_array((np.ones(len(left)), (left, right)), (20, 20)))
    assert link(np.arange(20), left, right).tolist() == [list(parts).index(each) for each in parts]


def medium_signatures(references, **fields):
    medium = ImageMedia("image", Options(), np.dtype(np.uint8), (None, None, 3), **fields)
    return pickle.loads(pickle.dumps(medium.likeness)).signatures(pa.array(references))


def test_each_tile_has_its_own_signature(tmp_path):
    Image.fromarray(np.hstack([photo(0), photo(1), photo(0)])).save(tmp_path / "a.png")
    tiles = [
        {"location": str(tmp_path / "a.png"), "tile_row": 0, "tile_column": i} for i in range(3)
    ]
    assert search.group_copies(medium_signatures(tiles, tile=(270, 300))).tolist() == [0, 1, 0]


def test_an_absent_image_is_a_copy_of_nothing():
    absent = [{"location": "", "blank_shape": [8, 8]}] * 2
    assert search.group_copies(medium_signatures(absent)).tolist() == [0, 1]


def test_a_file_that_was_spoilt_since_it_was_inspected_is_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(photo(0), "jpeg")[:900])
    with pytest.raises(DataError, match=r"a\.jpg.*changed"):
        medium_signatures([{"location": str(tmp_path / "a.jpg")}])


@pytest.fixture(scope="module")
def image_page(tmp_path_factory):
    def example(name, seed, side=100, label="day", top=0.2, horizon=0.5):
        image = photo(seed, (side, side)) if seed else Image.new("RGB", (side, side))
        mask = np.zeros((side, side, 1), np.uint8)
        mask[round(horizon * side) :] = 1
        boxes = [F.BBox(top, 0.2, 0.8, 0.8)]
        image = io.BytesIO(saved(image, "jpeg"))
        return {"file_name": name, "image": image, "label": label, "mask": mask, "boxes": boxes}

    features = {
        "file_name": F.Text(),
        "image": F.Image(),
        "label": F.ClassLabel(names=["day", "night"]),
        "mask": mask_feature(),
        "boxes": F.Sequence(F.BBoxFeature()),
    }
    train = [example(name, seed) for seed, name in enumerate("abcdef")]
    train += [
        example("a2", 0, label="night"),
        example("d2", 3, 150, label="night"),
        example("e2", 4, 150, top=0.4),
        example("f2", 5, 150, horizon=0.8),
    ]
    test = [example("b2", 1), example("c2", 2, 63), example("g", 6)]
    builder = built(tmp_path_factory.mktemp("data"), features, train=train, test=test)
    return report(builder, "all", 1)


@pytest.mark.parametrize(
    ("kind", "files"),
    [("TWO_SPLITS", "b b2"), ("NEAR_TWO_SPLITS", "c c2"), ("TWO_LABELS", "a a2 d d2 e e2 f f2")],
)
def test_the_report_shows_each_kind_of_copy_of_an_image(image_page, kind, files):
    assert files_in(section(image_page, kind)) == files.split()


@pytest.fixture(scope="module")
def text_page(tmp_path_factory):
    def example(name, text, label="yes", numbers=(1, 2)):
        return {"id": name, "text": text, "label": label, "numbers": list(numbers)}

    features = {
        "id": F.Text(),
        "text": F.Text(),
        "label": F.ClassLabel(names=["yes", "no"]),
        "numbers": F.Sequence(np.int64),
    }
    texts = ["same", "<b>Été</b> is here", "disputed", "other numbers", "", b"not UTF-8: \xff"]
    train = [*map(example, "abcdef", texts), example("c2", "Disputed", "no")]
    test = [
        example("a2", "same"),
        example("b2", " <b>éTÉ</b>  is\there"),
        example("d2", "other numbers", numbers=(2, 1)),
        example("e2", " ", "no"),
    ]
    builder = built(tmp_path_factory.mktemp("data"), features, train=train, test=test)
    return report(builder, "all", 1)


@pytest.mark.parametrize(
    ("kind", "ids"),
    [("TWO_SPLITS", "a2: a:"), ("NEAR_TWO_SPLITS", "b2: b:"), ("TWO_LABELS", "c2: c:")],
)
def test_the_report_shows_each_kind_of_copy_of_a_text(text_page, kind, ids):
    assert files_in(section(text_page, kind)) == ids.split()


def test_the_report_says_that_disputed_copies_are_not_identical(text_page):
    assert re.fullmatch(r"\w+ against \w+, in near copies", reasons(text_page, "TWO_LABELS")[0])


def test_a_quoted_text_stays_text(text_page):
    assert html.escape("“<b>Été</b> is here”") in section(text_page, "NEAR_TWO_SPLITS")
