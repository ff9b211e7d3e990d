"""The limits on images and grids hold on every route, and no damage crashes a reader."""

import contextlib
import gzip
import io
import json
import os
import random
import struct
import zipfile
import zlib

import pytest

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.grid_files.images import read_image
from shardsmith.sources.media.grid_files.npy import read_npy
from shardsmith.sources.media.image_files.facts import inspect_image
from shardsmith.sources.media.image_files.mask_facts import inspect_mask
from tests.helpers import picture, run_with_bounds_checks, saved
from tests.raster_files import bmp, netpbm, npy, numbers, png, tiff, with_tag
from tests.typed_inputs import IMAGE, hugging_face, image_cells

SIDE = 13_039  # The least whose square is past the limit. Pillow's own limit is higher.
GREY = picture()[..., 0]


def patched(content, start, layout, *values):
    return (
        content[:start] + struct.pack(layout, *values) + content[start + struct.calcsize(layout) :]
    )


def huge_png(bits):
    content = patched(png(GREY, bits), 16, ">II", SIDE, SIDE)
    return patched(content, 29, ">I", zlib.crc32(content[12:29]))


def huge_jpeg():
    content = saved(GREY, "jpeg")
    return patched(content, content.index(b"\xff\xc0") + 5, ">HH", SIDE, SIDE)


def resized_tiff(content, side, tags=("ImageLength", "ImageWidth")):
    return with_tag(with_tag(content, tags[0], side), tags[1], side)


BIT_FIELDS = bmp([bytes(8)], 2, 32, 3, struct.pack("<3I", 0x3FF << 20, 0x3FF << 10, 0x3FF))
HUGE = {
    "png": huge_png(8),
    "wide png": huge_png(16),
    "jpeg": huge_jpeg(),
    "gif": patched(saved(GREY, "gif"), 6, "<HH", SIDE, SIDE),
    "bmp": patched(saved(picture(), "bmp"), 18, "<ii", SIDE, SIDE),
    "bit fields": patched(BIT_FIELDS, 18, "<ii", SIDE, -SIDE),
    "pgm": f"P5 {SIDE} {SIDE} 3\n".encode(),
    "tiff": resized_tiff(tiff(GREY, compression="zlib"), SIDE),
    "lab tiff": resized_tiff(tiff(picture(), photometric="cielab"), SIDE),
    "tiff tile": resized_tiff(tiff(GREY, tile=(16, 16)), SIDE + 1, ("TileLength", "TileWidth")),
}
READERS = pytest.mark.parametrize("read", [inspect_image, inspect_mask, read_image])


@READERS
@pytest.mark.parametrize("name", HUGE)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(read, name):
    with pytest.raises(UnreadableFile, match="limit of 170,000,000 pixels"):
        read(HUGE[name])


@READERS
def test_too_many_bands_are_refused_from_the_header(read):
    with pytest.raises(UnreadableFile, match="limit of 2 GB"):
        read(resized_tiff(tiff(numbers("f8", 2, 2, 200), compression="zlib"), 1200))


def test_too_many_frames_are_refused_from_the_headers(monkeypatch):
    monkeypatch.setattr("shardsmith.sources.media.size_limit.MAX_BYTES", GREY.nbytes)
    with pytest.raises(UnreadableFile, match="limit of 2 GB"):
        read_image(tiff(GREY, (GREY, {})))


def test_the_limit_holds_in_an_archive(source, refusal):
    with zipfile.ZipFile(source / "a.zip", "w") as archive:
        archive.writestr("a.tif", HUGE["tiff"])
    assert "limit of 170,000,000 pixels" in refusal(source)


def test_the_limit_holds_in_a_table(refusal):
    table = hugging_face({"image": image_cells(HUGE["tiff"])}, image=IMAGE)
    assert "limit of 170,000,000 pixels" in refusal(table)


def test_a_gzipped_grid_may_not_unpack_past_the_limit(write, refusal, source, tune):
    tune(unchecked_expansion_bytes=1000)
    write("a.csv.gz", gzip.compress(b"5,6\n" * 100_000))
    assert "over 200 times" in refusal(source, pairs={"grid": "{id}.csv.gz"})


def test_an_npy_header_that_claims_a_huge_shape_is_refused():
    content = npy(GREY).replace(b"(4, 6), }" + b" " * 16, b"(999999999, 999999999), }")
    with pytest.raises(UnreadableFile, match="not a plain NumPy array"):
        read_npy(io.BytesIO(content))


SOUND = {
    "strips": (inspect_mask, tiff(GREY, (GREY[::2], {"subfiletype": 1}), nodata=3, rowsperstrip=2)),
    "tiles": (inspect_image, tiff(picture(), photometric="rgb", tile=(16, 16), compression="lzw")),
    "bit fields": (inspect_image, BIT_FIELDS),
    "grey bmp": (inspect_mask, bmp([b"\1\0"], 2, 8, extra=bytes(4) + b"\xff" * 4, colours=2)),
    "plain pgm": (inspect_mask, netpbm(GREY, 300, is_plain=True)),
    "ppm": (inspect_image, netpbm(picture(), 300)),
    "npy": (lambda content: read_npy(io.BytesIO(content)), npy(GREY)),
}


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.filterwarnings("ignore")
def test_a_changed_byte_gives_an_image_or_a_refusal(name):
    read, content = SOUND[name]
    rng = random.Random(0)
    for _ in range(200):
        changed = patched(content, rng.randrange(min(len(content), 250)), "B", rng.randrange(256))
        with contextlib.suppress(UnreadableFile):
            read(changed)


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    """What came of the mutated text grids. A hang ends in the timeout of `run`."""
    folder = tmp_path_factory.mktemp("fuzz")
    count = 50 * int(os.environ.get("EXAMPLES", 40))
    output = run_with_bounds_checks("tests.fuzz_grids", folder, count, cache=folder / "cache")
    return json.loads(output)


def test_no_mutated_text_grid_crashes_the_scanner(fuzzed):
    assert fuzzed["crashes"] == {}


def test_the_scanner_is_fuzzed_with_bounds_checks(fuzzed):
    assert fuzzed["checks_bounds"] == 1


@pytest.mark.parametrize("outcome", ["read", "refused"])
def test_many_mutated_grids_meet_each_outcome(fuzzed, outcome):
    assert fuzzed[outcome] > 200
