"""TIFF files, against tifffile and Pillow."""

import io
import os

import numpy as np
import pytest
import tensorflow_datasets as tfds
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import shardsmith
from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.grid_files.images import read_image
from shardsmith.sources.media.image_files.pixels import image_pixels
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, by, dataset, needs_real_data, picture, saved
from tests.raster_files import GDAL_METADATA, ORIENTATION, numbers, only, tiff, with_tag

TYPES = [f"{kind}{size}" for kind in "ui" for size in (1, 2, 4, 8)] + ["f2", "f4", "f8"]
HEIGHTS = np.array([[5, -9999, 7], [8, 9, -9999]], np.int16)
HEIGHTS_WITH_NAN = np.where(HEIGHTS == -9999, np.nan, HEIGHTS).astype(np.float32)


def random_tiff(seed):
    """Returns a file in a random layout, its numbers with the bands last, and its no-data cells."""
    random = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    dtype, bands = np.dtype(one_of(*TYPES)), one_of(1, 1, 2, 3, 4, 5, 13)
    values = numbers(dtype, *random.integers(2, 40, 2), bands, seed=seed)
    settings = {"compression": one_of(None, "zlib", "lzw", "packbits", "zstd", "lzma")}
    settings |= one_of({}, {"tile": (16, 32)}, {"rowsperstrip": 3})
    settings["photometric"] = one_of("minisblack", "rgb" if bands >= 3 else "miniswhite")
    if settings["compression"] in ("zlib", "lzw") and dtype not in (np.int64, np.uint64):
        settings["predictor"] = one_of(True, False)
    elif dtype in (np.uint8, np.uint16) and bands == 1 and not settings["compression"]:
        settings["bitspersample"] = bits = one_of(2, 4, 8) + 8 * (dtype.itemsize - 1)
        values >>= 8 * dtype.itemsize - bits
    if extra_bands := bands - (3 if settings["photometric"] == "rgb" else 1):
        settings["extrasamples"] = [one_of(0, 1, 2)] + [0] * (extra_bands - 1)

    if bands == 1:
        values = values[..., 0]
    else:
        settings["planarconfig"] = one_of("contig", "separate")
    is_planar = settings.get("planarconfig") == "separate"

    def as_written(image):
        return np.moveaxis(image, -1, 0) if is_planar else image

    overviews = [(as_written(values[::2, ::2]), settings | {"subfiletype": 1})]
    nodata = one_of(None, values.flat[0].item())
    content = tiff(
        as_written(values),
        *one_of([], overviews),
        nodata=nodata,
        file_settings={"byteorder": one_of("<", ">"), "bigtiff": one_of(False, True)},
        **settings,
    )
    assert_array_equal(tifffile.imread(io.BytesIO(content), key=0), as_written(values))
    return content, values, values == nodata


@pytest.fixture(scope="module")
def random_layouts():
    """What was read of each random file, beside the numbers and the gaps that were written."""
    files = map(random_tiff, range(5 * int(os.environ.get("EXAMPLES", 40))))
    return [(read_image(content), values, gaps) for content, values, gaps in files]


def test_random_layouts_give_the_numbers_that_were_written(random_layouts):
    for seed, (grid, values, _) in enumerate(random_layouts):
        assert_array_equal(grid.values, values, strict=True, err_msg=f"{seed=}")


def test_random_layouts_give_their_no_data_cells(random_layouts):
    for seed, (grid, _, gaps) in enumerate(random_layouts):
        assert_array_equal(False if grid.gaps is None else grid.gaps, gaps, err_msg=f"{seed=}")


@pytest.fixture(scope="module")
def example_of_each_type(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    (folder / "source").mkdir()
    for name in TYPES:
        for id_ in (1, 2):  # They differ in size.
            (folder / f"source/{name}_{id_}.tif").write_bytes(tiff(numbers(name, 3, 4, 5)))
            (folder / f"source/any{name}_{id_}.tif").write_bytes(tiff(numbers(name, id_, id_, 5)))
    names = TYPES + [f"any{name}" for name in TYPES]
    pairs = {name: f"{name}_{{id}}.tif" for name in names}
    return by("id", shardsmith.build(folder / "source", data_dir=folder / "data", pairs=pairs))["2"]


@pytest.mark.parametrize("name", TYPES)
def test_five_bands_of_any_type_are_built_as_they_are(example_of_each_type, name):
    assert_array_equal(example_of_each_type[name], numbers(name, 3, 4, 5), strict=True)


@pytest.mark.parametrize("name", TYPES)
def test_bands_of_any_type_may_differ_in_size(example_of_each_type, name):
    assert example_of_each_type[f"any{name}"].tolist() == numbers(name, 2, 2, 5).tolist()


INFRARED = np.full((2, 3, 4), [5, 305, 605, 905], np.uint16)
INFRARED_FILE = tiff(INFRARED, photometric="rgb", extrasamples=[0])


@pytest.mark.parametrize("options", [{}, {"channels": 4}])
def test_infrared_is_kept_beside_the_colours(write, build, options):
    built = build(write("a.tif", INFRARED_FILE), **options)
    assert_array_equal(only("image", built), INFRARED, strict=True)


def test_bands_are_built_with_no_warning(write, build, warned):
    build(write("a.tif", INFRARED_FILE))
    assert warned() == ""


def test_three_channels_keep_only_the_colours(write, build):
    built = build(write("a.tif", INFRARED_FILE), channels=3)
    assert_array_equal(only("image", built), INFRARED[..., :3], strict=True)


def test_one_band_of_data_is_repeated_for_three_channels(write, build):
    built = build(write("a.tif", tiff(HEIGHTS)), channels=3)
    assert_array_equal(only("image", built), np.dstack([HEIGHTS] * 3), strict=True)


def test_bands_load_without_tensorflow_decoding(write, build, data_dir):
    built = build(write("a.tif", INFRARED_FILE), file_format="array_record")
    records = tfds.data_source(built.name, split="train", data_dir=data_dir)
    assert_array_equal(records[0]["image"], INFRARED, strict=True)


def test_bands_match_the_reference(write, source):
    for number in range(4):
        write(f"{number % 2}/{number}.tif", tiff(numbers("i2", 3, 4, 5, seed=number)))
    assert_matches_reference(shardsmith.ImageBuilder, source)


def test_bands_are_resized_as_floats(write, build):
    values = numbers("f4", 4, 6, 2)
    expected = Image.fromarray(values[..., 1]).resize((3, 8), Image.Resampling.BICUBIC)
    built = build(write("a.tif", tiff(values)), resize="8x3")
    assert_array_equal(only("image", built)[..., 1], expected)


def test_bands_are_cut_into_tiles(write, build):
    values = numbers("i2", 2, 4, 5)
    tiles = dataset(build(write("a.tif", tiff(values)), tile=2)).as_numpy_iterator()
    assert_array_equal(np.hstack([tile["image"] for tile in tiles]), values, strict=True)


def test_a_picture_with_an_overview_is_read_at_full_size(write, build):
    content = tiff(picture(), (picture()[::2, ::2], {"subfiletype": 1}), photometric="rgb")
    assert_array_equal(only("image", build(write("a.tif", content))), picture(), strict=True)


def test_a_thumbnail_may_come_first():
    content = tiff(HEIGHTS[:1, :1], (HEIGHTS, {}), subfiletype=1)
    assert_array_equal(read_image(content).values, HEIGHTS)


@pytest.mark.parametrize("options", [{}, {"features": {"image": "float32"}}])
def test_declared_no_data_becomes_nan(write, build, options):
    built = build(write("a.tif", tiff(HEIGHTS, nodata=-9999)), **options)
    assert_array_equal(np.squeeze(only("image", built)), HEIGHTS_WITH_NAN, strict=True)


def test_no_data_of_16_unsigned_bits_becomes_nan(write, build):
    built = build(write("a.tif", tiff(np.array([[0, 65535]], np.uint16), nodata=65535)))
    assert_array_equal(only("image", built)[..., 0], [[0, np.nan]])


def test_the_nodata_option_applies_to_bands(write, build):
    built = build(write("a.tif", tiff(HEIGHTS)), nodata=-9999)
    assert_array_equal(only("image", built)[..., 0], HEIGHTS_WITH_NAN, strict=True)


@pytest.mark.parametrize("text", ["-3.40282e+38", "-3.4028235e+38", "-3,4028234663852886e+38"])
def test_the_least_float_is_no_data_however_it_is_printed(text):
    values = np.array([[np.finfo(np.float32).min, -3e38]], np.float32)
    assert read_image(tiff(values, nodata=text)).gaps.tolist() == [[True, False]]


def test_no_data_that_the_type_cannot_hold_marks_nothing():
    assert read_image(tiff(np.array([[0, 241]], np.uint8), nodata=-9999)).gaps is None


def test_tiles_that_a_sparse_file_leaves_out_are_no_data():
    tiles = iter([np.ones((16, 16), np.int16), None])
    stream = io.BytesIO()
    nodata = [(42113, "s", 0, "-9999.0")]
    tifffile.imwrite(stream, tiles, shape=(16, 32), dtype="i2", tile=(16, 16), extratags=nodata)
    assert read_image(stream.getvalue()).gaps[0].tolist() == [False] * 16 + [True] * 16


def test_cells_that_a_mask_page_hides_become_nan(write, build):
    mask = (HEIGHTS != -9999, {"subfiletype": 4, "photometric": "mask"})
    built = build(write("a.tif", tiff(HEIGHTS, mask)))
    assert_array_equal(only("image", built)[..., 0], HEIGHTS_WITH_NAN)


@pytest.mark.parametrize(("scale", "is_warned"), [(0.01, True), (1, False)])
def test_a_scale_that_is_not_applied_is_a_warning(write, build, warned, scale, is_warned):
    text = f'<GDALMetadata><Item name="SCALE" sample="0" role="scale">{scale}</Item></GDALMetadata>'
    build(write("a.tif", tiff(HEIGHTS, tags=[(GDAL_METADATA, "s", 0, text)])))
    assert ("a.tif: a scale or an offset is declared" in warned()) == is_warned


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_pages_that_are_declared_channels_become_bands(write, build, kind):
    values, stream = numbers("u2", 5, 3, 4), io.BytesIO()
    tifffile.imwrite(
        stream, values, photometric="minisblack", metadata={"axes": "CYX"}, **{kind: True}
    )
    built = build(write("a.tif", stream.getvalue()))
    assert_array_equal(only("image", built), np.moveaxis(values, 0, -1), strict=True)


def test_frames_behind_one_page_are_not_lost():
    values, stream = numbers("u2", 5, 3, 6), io.BytesIO()
    tifffile.imwrite(stream, values, truncate=True)
    assert_array_equal(read_image(stream.getvalue()).values, values)


def test_a_smaller_page_that_is_no_overview_is_refused():
    values = numbers("u1", 64, 64)
    with pytest.raises(UnreadableFile, match="several frames"):
        read_image(tiff(values, (values[:32, :32], {})))


RGBA = Image.fromarray(picture(height=24, width=40, channels=4))
PICTURES = {
    **{mode: saved(RGBA.convert(mode), "tiff") for mode in ("1", "L", "LA", "RGB", "RGBA", "CMYK")},
    "palette": saved(RGBA.convert("RGB").quantize(), "tiff"),
    "lab": saved(RGBA.convert("RGB").convert("LAB"), "tiff"),
    "ycbcr": saved(RGBA.convert("RGB").convert("YCbCr"), "tiff", compression="tiff_lzw"),
    "jpeg": saved(RGBA.convert("RGB"), "tiff", compression="jpeg"),
    "subsampled jpeg": tiff(np.asarray(RGBA)[..., :3], photometric="rgb", compression="jpeg"),
    "fax 3": saved(RGBA.convert("1"), "tiff", compression="group3"),
    "fax 4": saved(RGBA.convert("1"), "tiff", compression="group4"),
    "white is zero": tiff(np.asarray(RGBA)[..., 0], photometric="miniswhite"),
    "4 bits": tiff(np.asarray(RGBA)[..., 0] >> 4, bitspersample=4),
    "premultiplied": tiff(np.asarray(RGBA), photometric="rgb", extrasamples=[1]),
    **{
        f"orientation {value}": tiff(
            picture(), photometric="rgb", tags=[(ORIENTATION, "H", 1, value)]
        )
        for value in range(1, 9)
    },
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_of_8_bits_have_the_pixels_that_pillow_gives(name):
    image = Image.open(io.BytesIO(PICTURES[name]))
    expected = (image.convert("RGB") if image.mode == "LAB" else image).convert("RGBA")
    assert_array_equal(image_pixels(PICTURES[name], channels=4), expected, strict=True)


def test_a_palette_of_8_bits_is_not_black():
    palette, indices = numbers("u1", 3, 256), numbers("u1", 4, 6)
    content = tiff(indices, photometric="palette", colormap=palette.astype(np.uint16))
    assert_array_equal(image_pixels(content, channels=3), palette.T[indices], strict=True)


@pytest.mark.parametrize("settings", [{}, {"compression": "lzw"}, {"tile": (16, 16)}])
def test_a_file_that_is_cut_anywhere_is_refused(settings):
    content = tiff(numbers("u2", 20, 20), **settings)
    for length in range(4, len(content), 7):
        with pytest.raises(UnreadableFile, match="damaged"):
            read_image(content[:length])


def test_a_file_with_fewer_strips_than_its_height_needs_is_refused():
    content = tiff(numbers("u1", 8, 8), rowsperstrip=2, compression="zlib")
    with pytest.raises(UnreadableFile, match="lacks some of its strips"):
        read_image(with_tag(content, "ImageLength", 16))


def test_a_tag_that_cannot_be_read_is_a_warning(write, build, warned):
    content = bytearray(tiff(HEIGHTS, nodata=-9999))
    entry = tifffile.TiffFile(io.BytesIO(content)).pages[0].tags["GDAL_NODATA"].offset
    content[entry + 8 : entry + 12] = b"\xff\xff\xff\x7f"  # Where its value lies.
    build(write("a.tif", bytes(content)))
    assert "a.tif: some tags cannot be read" in warned()


@pytest.mark.parametrize(
    "content",
    [tiff(np.ones((2, 3), np.complex64)), with_tag(tiff(HEIGHTS), "Compression", 32766)],
    ids=["complex", "compression"],
)
def test_a_sound_file_that_cannot_be_decoded_is_not_called_damaged(content):
    with pytest.raises(UnreadableFile, match=r"^this kind of TIFF cannot be read"):
        read_image(content)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "nodata"),
    [
        ("L7_ETMs.tif", None),
        ("RGBA.uint16.tif", None),
        ("cog.tif", -9999),
        ("float_raster_with_nodata.tif", np.float32(-3.4e38)),
    ],
)
def test_real_geotiffs_match_tifffile(build, name, nodata):
    expected = tifffile.imread(REAL_DATA / "geotiff" / name, key=0)
    if (expected == nodata).any():
        expected = np.where(expected == nodata, np.float32("nan"), expected)
    built = build(REAL_DATA / "geotiff" / name)
    assert_array_equal(only("image", built), np.atleast_3d(expected), strict=True)
