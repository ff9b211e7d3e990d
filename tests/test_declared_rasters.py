"""What an image or a grid declares is kept, or its loss is a warning."""

import struct

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.grid_files.images import read_image
from shardsmith.sources.media.image_files.facts import inspect_image
from shardsmith.sources.media.image_files.pixels import image_pixels
from tests.helpers import column, dataset, picture, saved
from tests.raster_files import bmp, netpbm, npy, numbers, only, png, tiff
from tests.typed_inputs import IMAGE, hugging_face, image_cells

WIDE = np.full((2, 3, 3), [1000, 2000, 9999], np.uint16)
WIDE_FILES = {
    "a.png": png(WIDE, 16),
    "a.tif": tiff(WIDE, photometric="rgb"),
    "a.ppm": netpbm(WIDE, 65535),
}
AS_FLOATS = {"features": {"image": "float32"}}


@pytest.mark.parametrize("name", WIDE_FILES)
def test_16_bit_colour_is_exact_as_a_grid(write, build, source, name):
    write(name, WIDE_FILES[name])
    built = build(source, pairs={"image": name}, **AS_FLOATS)
    assert_array_equal(only("image", built), WIDE.astype(np.float32), strict=True)


@pytest.mark.parametrize("name", WIDE_FILES)
def test_16_bit_colour_is_exact_as_a_picture(name):
    assert_array_equal(image_pixels(WIDE_FILES[name], channels=3), WIDE, strict=True)


def test_a_type_declared_for_joined_images_is_heeded(write, build, source):
    write("a.png", WIDE_FILES["a.png"])
    write("metadata.csv", "image,label\na.png,crop\n")
    built = build(source, **AS_FLOATS)
    assert_array_equal(only("image", built), WIDE.astype(np.float32), strict=True)


def test_16_bit_grey_keeps_its_alpha():
    values = numbers("u2", 2, 3, 2)
    assert_array_equal(image_pixels(png(values, 16), channels=4), values[..., [0, 0, 0, 1]])


def test_a_transparent_value_of_16_bits_becomes_alpha():
    content = png(np.array([[300, 301]]), 16, [(b"tRNS", struct.pack(">H", 300))])
    assert image_pixels(content, channels=4)[..., 3].tolist() == [[0, 65535]]


def bit_fields(words, bits, masks):
    rows = [np.array(row, f"<u{bits // 8}").tobytes() for row in words]
    extra = struct.pack(f"<{len(masks)}I", *masks)
    return bmp(rows, len(words[0]), bits, 3, extra, info_bytes=56 if len(masks) == 4 else 40)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            bit_fields([[0x010203], [0x040506]], 32, [0xFF, 0xFF00, 0xFF0000]),
            [[[3, 2, 1]], [[6, 5, 4]]],
        ),
        (bit_fields([[0x8F01]], 16, [0xF00, 0xF0, 0xF, 0xF000]), [[[255, 0, 17, 136]]]),
        (
            bit_fields([[0x3FF << 20 | 1]], 32, [0x3FF << 20, 0x3FF << 10, 0x3FF]),
            [[[65535, 0, 64]]],
        ),
    ],
    ids=["8-8-8", "4-4-4-4", "10-10-10"],
)
def test_a_bmp_with_its_own_bit_fields_is_read(write, build, content, expected):
    built = build(write("a.bmp", content), channels=np.shape(expected)[-1])
    assert only("image", built).tolist() == expected


def test_a_cut_bmp_with_its_own_bit_fields_is_refused():
    content = bit_fields([[1, 2], [3, 4]], 32, [0xFF, 0xFF00, 0xFF0000])
    with pytest.raises(UnreadableFile, match="cut short"):
        inspect_image(content[:-1])


def grey_palette(*greys):
    return b"".join(bytes([grey, grey, grey, 0]) for grey in greys)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (bmp([b"\1\0\1\1"], 4, 8, extra=grey_palette(0, 255), colours=2), [255, 0, 255, 255]),
        (bmp([b"\x12\x30"], 4, 4, extra=grey_palette(0, 1, 2, 3), colours=4), [1, 2, 3, 0]),
    ],
    ids=["8 bits", "4 bits"],
)
def test_a_bmp_with_a_short_grey_palette_keeps_its_depth(content, expected):
    assert image_pixels(content, channels=1).ravel().tolist() == expected


@pytest.mark.parametrize(
    "content",
    [
        bmp([bytes(8)], 1, 64),
        imagecodecs.jpeg8_encode(numbers("u2", 8, 8) >> 4, bitspersample=12),
        imagecodecs.jpeg2k_encode(picture()),
    ],
    ids=["64-bit bmp", "12-bit jpeg", "jpeg 2000"],
)
def test_a_sound_image_with_no_decoder_is_not_called_damaged(content):
    with pytest.raises(UnreadableFile, match=r"^this kind of .* cannot be read"):
        inspect_image(bytes(content))


def test_an_avif_that_is_cut_to_8_bits_is_a_warning(write, build, warned):
    content = imagecodecs.avif_encode(numbers("u2", 16, 16, 3) >> 6, bitspersample=10)
    build(write("a.avif", bytes(content)))
    assert "a.avif: an AVIF of 10 or 12 bits" in warned()


def test_an_avif_of_8_bits_has_no_caution():
    assert inspect_image(saved(picture(), "avif")).cautions == ()


IDS = np.array([[0, 1, 2, 3, 1, 0]] * 4, np.uint8)


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_pgm_of_several_images_is_refused(is_plain):
    with pytest.raises(UnreadableFile, match="several frames"):
        inspect_image(netpbm(IDS, 3, is_plain) * 2)


def test_a_shallow_pgm_is_stretched_as_a_picture():
    assert_array_equal(image_pixels(netpbm(IDS, 3), channels=1)[..., 0], IDS * 85)


@pytest.fixture
def build_mask(write, build, source):
    def build_mask(name, content, **options):
        write("images/a.png", saved(picture()))
        write(f"masks/{name}", content)
        return build(source, **options)

    return build_mask


SHALLOW_FILES = {
    "binary.pgm": netpbm(IDS, 3),
    "plain.pgm": netpbm(IDS, 3, is_plain=True),
    "wide.pgm": netpbm(IDS, 1000),
    "grey.ppm": netpbm(np.dstack([IDS] * 3), 3),
    "2 bits.png": png(IDS, 2),
    "4 bits.png": png(IDS, 4),
    "wide grey.png": png(np.dstack([IDS] * 3), 16),
    "4 bits.tif": tiff(IDS, bitspersample=4),
    "int64.tif": tiff(IDS.astype(np.int64)),
}


@pytest.mark.parametrize("name", SHALLOW_FILES)
def test_a_mask_of_any_depth_keeps_its_ids(build_mask, name):
    built = build_mask("a." + name.partition(".")[2], SHALLOW_FILES[name])
    assert_array_equal(only("mask", built)[..., 0], IDS)


@pytest.mark.parametrize("name", SHALLOW_FILES)
def test_a_grid_of_any_depth_keeps_its_numbers(name):
    assert_array_equal(np.atleast_3d(read_image(SHALLOW_FILES[name]).values)[..., 0], IDS)


def test_a_mask_with_negative_ids_keeps_them_when_resized(build_mask):
    ids = IDS.astype(np.int8) - 1
    built = build_mask("a.tif", tiff(ids), resize="8x12")
    assert_array_equal(only("mask", built)[..., 0], ids.repeat(2, 0).repeat(2, 1), strict=True)


def test_a_mask_with_negative_ids_is_padded_as_masks_are(build_mask):
    built = build_mask("a.tif", tiff(IDS.astype(np.int8) - 1), tile="4x7")
    assert only("mask", built)[0, :, 0].tolist() == [-1, 0, 1, 2, 0, -1, 255]


def test_colours_of_16_bits_are_numbered_in_a_mask(build_mask):
    colours = np.array([[0, 0, 0], [0, 0, 65535], [0, 65535, 0], [65535, 0, 0]])
    assert_array_equal(only("mask", build_mask("a.png", png(colours[IDS], 16)))[..., 0], IDS)


def test_a_label_of_16_bit_colour_keeps_its_numbers(build_mask):
    values = numbers("u2", 4, 6, 3)
    assert_array_equal(only("mask", build_mask("a.png", png(values, 16))), values, strict=True)


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.tif", tiff(IDS, compression="jpeg"), "may have blurred the class ids"),
        ("a.webp", saved(IDS, "webp"), "may have blurred the class ids"),
        ("a.png", png(np.dstack([IDS * 0, IDS + 1]), 8), "differ in alpha"),
    ],
    ids=["jpeg in tiff", "webp", "alpha"],
)
def test_a_mask_that_may_have_lost_classes_is_a_warning(build_mask, warned, name, content, warning):
    build_mask(name, content)
    assert warning in warned()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.webp", saved(IDS, "webp", lossless=True)),
        ("a.png", png(np.dstack([IDS, (IDS > 0) * 255]), 8)),
        ("a.png", saved(Image.fromarray(IDS).convert("P"), transparency=0)),
    ],
    ids=["webp", "clear background", "clear index"],
)
def test_a_mask_that_loses_nothing_has_no_warning(build_mask, warned, name, content):
    build_mask(name, content)
    assert warned() == ""


def test_masks_of_mixed_depths_are_a_warning(write, build_mask, warned):
    write("images/b.png", saved(picture(1)))
    write("masks/b.png", png(IDS * 85, 8))
    build_mask("a.png", png(IDS, 2))
    assert "'mask' has 1 file of fewer than 8 bits" in warned()


def test_a_warning_names_the_first_file_and_counts_the_rest(write, build, source, warned):
    for number in range(3):
        write(f"{number}.png", saved(picture(number, channels=4)))
    build(source)
    assert "0.png and 2 others: transparent pixels were put on white" in warned()


def test_alpha_that_is_opaque_has_no_warning(write, build, warned):
    build(write("a.png", saved(Image.fromarray(picture()).convert("RGBA"))))
    assert warned() == ""


@pytest.mark.parametrize(
    "content",
    [
        png(np.dstack([IDS, IDS]), 8),
        png(np.dstack([IDS, IDS]), 16),
        png(IDS, 8, [(b"tRNS", bytes(2))]),
        png(IDS, 16, [(b"tRNS", bytes(2))]),
    ],
    ids=["alpha", "wide alpha", "clear value", "wide clear value"],
)
def test_transparency_that_a_grid_leaves_out_is_a_warning(write, build, warned, content):
    build(write("a.png", content), **AS_FLOATS)
    assert "a.png: 'image' has the numbers of transparent pixels" in warned()


@pytest.mark.parametrize(
    ("declared", "cell"),
    [
        ("-3.4028235e+38", "-3.402823466385289e+38"),
        ("-3.4028234663852886e+38", "-3.40282e+38"),
        ("-1e+30", "-1.0000000150474662e+30"),
        ("-999.9", "-999.9000244140625"),
        ("-1.7976931348623157e+308", "-1.7976931348623157e+308"),
    ],
)
def test_esri_no_data_may_be_printed_to_two_lengths(write, build, declared, cell):
    path = write("a.asc", f"ncols 2\nnrows 1\ncellsize 0,5\nNODATA_value {declared}\n{cell} 1.5\n")
    assert_array_equal(only("grid", build(path)), [[np.nan, 1.5]])


def test_the_nodata_option_may_be_printed_to_another_length(write, build):
    path = write("a.npy", npy(np.array([[np.finfo(np.float32).min, 1]])))
    assert_array_equal(only("grid", build(path, nodata=-3.40282e38)), [[np.nan, 1]])


def test_a_number_near_to_no_data_stays(write, build):
    path = write("a.asc", "ncols 2\nnrows 1\n-9999 -9999.0001\n")
    built = build(path, features={"grid": "float64"})
    assert_array_equal(only("grid", built), [[np.nan, -9999.0001]])


LARGE_INTEGER = npy(np.array([[16777217, 1]]))


def test_an_integer_that_float32_lacks_is_still_rounded(write, build):
    assert only("grid", build(write("a.npy", LARGE_INTEGER))).tolist() == [[16777216, 1]]


@pytest.mark.parametrize(
    ("name", "content", "declared"),
    [
        ("a.npy", LARGE_INTEGER, None),
        ("a.npy", LARGE_INTEGER, "float32"),
        ("a.npy", npy(np.array([[0.1, 1]])), None),
        ("a.csv", "16777217,5\n", None),
        ("a.csv", "4500000.37,5\n", None),
        ("a.csv", "2049,5\n", "float16"),
        ("a.tif", tiff(np.array([[16777217, 1]], np.int32)), "float32"),
    ],
    ids=["int64", "declared", "float64", "text", "decimals", "float16", "tiff"],
)
def test_rounding_is_a_warning_that_names_features(write, build, warned, name, content, declared):
    features = {"grid": declared} if declared else None
    build(write(name, content).parent, pairs={"grid": name}, features=features)
    assert "To keep them, set features to grid=" in warned()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", npy(np.array([[16777216, -5]]))),
        ("a.npy", npy(np.array([[0.5, np.nan, np.inf]]))),
        ("a.csv", "0.1,1.234567890123456789e+02,nan\n"),
        ("a.csv", "6.02e23,1234567.9,3.40282347e38\n"),
    ],
    ids=["int64", "float64", "long decimals", "large decimals"],
)
def test_a_grid_that_float32_holds_has_no_warning(write, build, warned, name, content):
    build(write(name, content).parent, pairs={"grid": name})
    assert warned() == ""


def test_further_arrays_in_an_npy_file_are_a_warning(write, build, warned):
    build(write("a.npy", npy(IDS) * 2))
    assert "a.npy: only the first of several arrays was read" in warned()


def test_a_masked_array_that_was_pickled_is_refused(write, refusal):
    content = np.ma.masked_equal(IDS, 0).dumps()
    assert "not a plain NumPy array" in refusal(write("a.npy", content))


def masked_cells(values):
    return pd.DataFrame({"x": [np.ma.masked_equal(values, -9)]})


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_masked_floats_in_a_frame_become_nan(build, shape):
    built = build(masked_cells(np.reshape([1.5, -9, 3, 4], shape)))
    assert_array_equal(only("x", built), np.reshape([1.5, np.nan, 3, 4], shape))


@pytest.mark.parametrize("nest", [lambda a: {"a": a}, lambda a: [a], lambda a: {"a": {"b": [a]}}])
def test_masked_floats_within_lists_and_dicts_become_nan(build, nest):
    frame = pd.DataFrame({"x": [nest(np.ma.masked_equal([1.5, -9], -9))]})
    assert "[1.5, 'nan']" in str(column(build(frame), "x"))


def test_masked_items_of_a_list_are_missing(build):
    frame = pd.DataFrame({"x": [list(np.ma.masked_equal([1, -9], -9))]})
    assert column(build(frame), "x_item_present") == [[True, False]]


def test_masked_integers_in_a_frame_are_refused(refusal):
    assert "column 'x': it has masked values" in refusal(masked_cells([1, -9]))


def test_a_masked_array_that_hides_nothing_keeps_its_integers(build):
    assert_array_equal(only("x", build(masked_cells([1, 2]))), np.array([1, 2]), strict=True)


def embedded(*contents):
    return hugging_face({"image": image_cells(*contents)}, image=IMAGE)


def test_bands_in_a_table_are_kept(build):
    values = numbers("i2", 2, 3, 5)
    assert_array_equal(only("image", build(embedded(tiff(values)))), values, strict=True)


def test_what_an_image_in_a_table_loses_is_a_warning(build, warned):
    build(embedded(saved(picture()), saved(picture(channels=4))))
    assert "row 2: transparent pixels were put on white" in warned()


def test_data_among_the_pictures_of_a_table_is_refused(refusal):
    table = embedded(saved(picture()), saved(picture(1)), tiff(IDS / 2))
    assert "row 3: its bands or type differ" in refusal(table)


@pytest.mark.parametrize("size", [{"resize": 4}, {"max_side": 4}])
def test_tiles_are_cut_from_the_resized_image(write, build, size):
    path = write("a.png", saved(picture(height=8, width=8)))
    resized = np.asarray(Image.open(path).resize((4, 4), Image.Resampling.BICUBIC))
    tiles = column(build(path, tile="2x4", **size), "image")
    assert_array_equal(np.concatenate(tiles), resized)


@pytest.mark.parametrize(
    ("rows", "is_doubtful"),
    [("-,-,-\n1,2,3", True), ("NaN,NaN,NaN\n1,2,3", False), ("-,-,-\n1,-,3", False)],
)
def test_a_row_of_dashes_that_may_give_units_is_a_warning(write, build, warned, rows, is_doubtful):
    build(write("1.csv", f"a,b,c\n{rows}\n").parent, pairs={"grid": "{id}.csv"})
    assert ("a line of dashes" in warned()) == is_doubtful


@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("row", range(3))
def test_a_row_of_nan_that_pandas_left_blank_is_a_warning(write, build, warned, row, has_header):
    frame = pd.DataFrame(np.full((3, 3), 1.5), columns=list("abc"))
    frame.iloc[row] = np.nan
    path = write("1.csv", frame.to_csv(index=False, header=has_header))
    build(path.parent, pairs={"grid": "{id}.csv"})
    assert "rows of only blank cells were left out" in warned()


def test_blank_lines_around_a_grid_are_no_warning(write, build, source, warned):
    write("1.csv", "Heights,,\n,,\na,b,c\n\n1.5,2,3\n4,5,6\n\n")
    build(source, pairs={"grid": "{id}.csv"})
    assert warned() == ""


@pytest.mark.parametrize("dtypes", [["i2"], ["i4"], ["u4"], ["i4", "u2"]])
def test_grey_tiffs_whose_integers_fit_16_bits_are_pictures(write, build, source, dtypes):
    values = np.array([[0, 300, 32767]])
    for dtype in dtypes:
        write(f"{dtype}.tif", tiff(values.astype(dtype)))
    image = next(dataset(build(source)).as_numpy_iterator())["image"]
    assert_array_equal(image, values[..., None].astype(np.uint16), strict=True)


def test_one_negative_tiff_keeps_the_sign_of_all(write, build, source):
    write("a.tif", tiff(np.int16([[1, 2]])))
    write("b.tif", tiff(np.int16([[1, -2]])))
    assert column(build(source), "image") == [[[[1], [2]]], [[[1], [-2]]]]


def test_the_type_of_a_column_named_image_leaves_the_files_pictures(write, build, source):
    write("1.png", saved(picture()))
    write("m.csv", "image,label\n1,a\n")
    built = build(source, features={"image": "int32"})
    assert_array_equal(only("image", built), picture(), strict=True)


@pytest.mark.parametrize(("text", "warns"), [(",1.5,2\n,3,4\n", True), (",1.5,2\n7,3,4\n", False)])
def test_a_blank_first_column_of_a_grid_warns(write, build, source, warned, text, warns):
    write("input_1.csv", text)
    write("label_1.csv", "1.5,2\n3,4\n")
    build(source)
    assert ("If it is a margin" in warned()) == warns
