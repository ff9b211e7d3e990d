"""Image files, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import ExifTags, Image

from tests.helpers import by, dataset, picture, saved

PIXELS = picture()
RGB = Image.fromarray(PIXELS)


def only_image(builder):
    (example,) = dataset(builder).as_numpy_iterator()
    return example["image"]


def stored_file(builder):
    """Returns the bytes that the only example holds for its image."""
    (example,) = builder.as_dataset(split="train", decoders={"image": tfds.decode.SkipDecoding()})
    return example["image"].numpy()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("really_png.jpg", saved(RGB)),
        ("alpha.png", saved(RGB.convert("RGBA"))),
        ("palette.png", saved(RGB.quantize())),
        ("a.tif", saved(RGB, "tiff")),
        ("a.webp", saved(RGB, "webp")),
        ("a.gif", saved(RGB, "gif")),
        ("a.bmp", saved(RGB, "bmp")),
        ("padded.bmp", saved(RGB, "bmp") + bytes(2)),
        ("palette.bmp", saved(RGB.quantize(), "bmp")),
        ("cmyk.jpg", saved(RGB.convert("CMYK"), "jpeg")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_colours_are_those_that_pillow_gives(write, build, data_dir, name, content):
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    np.testing.assert_array_equal(only_image(build(write(name, content))), expected)
    records = build(write(name, content), file_format="array_record")
    pixels = tfds.data_source(records.name, split="train", data_dir=data_dir)[0]["image"]
    np.testing.assert_array_equal(pixels, expected)


def test_good_files_are_stored_as_they_are(write, build):
    content = saved(RGB, "jpeg")
    assert stored_file(build(write("a.jpg", content))) == content


def test_an_image_is_turned_as_its_exif_says(write, build):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = saved(picture(height=2, width=4), "jpeg", exif=exif)
    upright = np.rot90(np.asarray(Image.open(io.BytesIO(content))), -1)
    assert upright.shape == (4, 2, 3)
    np.testing.assert_array_equal(only_image(build(write("a.jpg", content))), upright)


def test_16_bits_are_exact(write, build):
    ramp = np.linspace(0, 65535, 24).astype(np.uint16).reshape(4, 6)
    pixels = only_image(build(write("a.png", saved(ramp))))
    np.testing.assert_array_equal(pixels, ramp[..., None], strict=True)


CLEAR = np.dstack([PIXELS, np.zeros((4, 6), np.uint8)])


def test_transparency_becomes_white(write, build):
    np.testing.assert_array_equal(only_image(build(write("a.png", saved(CLEAR)))), 255)


def test_four_channels_keep_alpha(write, build):
    built = build(write("a.png", saved(CLEAR)), channels=4)
    np.testing.assert_array_equal(only_image(built), CLEAR)


@pytest.fixture
def mostly_bad_files(write, source):
    """A folder of one good image and four bad ones."""
    write("good.jpg", saved(RGB, "jpeg"))
    write("empty.jpg", b"")
    write("cut.jpg", saved(picture(height=64, width=64), "jpeg")[:-900])
    write("cut.bmp", saved(RGB, "bmp")[:-9])
    write("page.jpg", "<html>Not found</html>")
    return source


def test_every_bad_file_is_named_in_one_error(refusal, mostly_bad_files):
    message = refusal(mostly_bad_files)
    assert "4 bad files" in message
    for name in ("empty.jpg", "cut.jpg", "cut.bmp", "page.jpg"):
        assert name in message


def test_bad_files_can_be_skipped(build, mostly_bad_files):
    assert list(by("file_name", build(mostly_bad_files, bad_rows="skip"))) == ["good.jpg"]


def test_too_many_pixels_are_refused_from_the_header(write, refusal):
    content = bytearray(saved(RGB))
    content[16:24] = struct.pack(">II", 15_000, 15_000)  # The width and height.
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))  # The header's checksum.
    assert "limit of 170,000,000 pixels" in refusal(write("a.png", bytes(content)))


def test_resizing_is_bicubic(write, build):
    path = write("a.png", saved(RGB))
    expected = np.asarray(RGB.resize((3, 8), Image.Resampling.BICUBIC))
    np.testing.assert_array_equal(only_image(build(path, resize="8x3")), expected)


def test_max_side_keeps_the_proportions(write, build):
    built = build(write("a.png", saved(RGB)), max_side=3, image_format="jpeg")
    assert only_image(built).shape == (2, 3, 3)


def test_image_format_chooses_what_is_stored(write, build):
    built = build(write("a.png", saved(RGB)), max_side=3, image_format="jpeg")
    assert stored_file(built).startswith(b"\xff\xd8")


IDS = np.array([[0, 1, 2, 255, 1, 0]] * 4, np.uint8)
COLOURS = np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], np.uint8)


def with_palette(ids):
    image = Image.fromarray(ids)
    image.putpalette(picture(1, 16, 16).tobytes())
    return image


@pytest.mark.parametrize(
    ("mask", "options", "expected"),
    [
        (with_palette(IDS), {}, IDS),
        (Image.fromarray(IDS > 0), {}, IDS > 0),
        (COLOURS[IDS % 3], {}, IDS % 3),
        (COLOURS[IDS % 3], {"mask_colors": ["red", "lime", "black"]}, 2 - IDS % 3),
        (IDS, {"resize": (8, 12)}, IDS.repeat(2, 0).repeat(2, 1)),
    ],
)
def test_masks_keep_their_class_ids(write, build, source, mask, options, expected):
    write("images/a.jpg", saved(RGB, "jpeg"))
    write("masks/a.png", saved(mask))
    np.testing.assert_array_equal(by("id", build(source, **options))["a"]["mask"][..., 0], expected)


@pytest.mark.parametrize(
    ("photos", "masks", "name"),
    [("JPEGImages", "SegmentationClass", "mask"), ("images", "ground_truth", "gt")],
)
def test_usual_segmentation_folders_are_paired(write, build, source, photos, masks, name):
    write(f"{photos}/a.jpg", saved(RGB, "jpeg"))
    ids = picture()[..., 0] % 3
    write(f"{masks}/a.png", saved(ids))
    np.testing.assert_array_equal(by("id", build(source))["a"][name][..., 0], ids)


def test_a_mask_with_its_classes_in_alpha_is_refused(write, refusal, source):
    write("images/a.png", saved(RGB))
    alpha = PIXELS[..., :1] % 2 * 255
    write("masks/a.png", saved(np.dstack([np.zeros_like(PIXELS), alpha])))
    assert "differ only in alpha" in refusal(source)
