"""The checks of JPEG and BMP files, against Pillow's and TensorFlow's decoders."""

import contextlib
import io

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shardsmith.sources.media.image_files.decoding import (
    UnreadableFile,
    inspect_image,
    ordinary_pictures,
)
from tests.helpers import picture, saved


def quickly(*contents):
    return ordinary_pictures(pa.array(contents, pa.large_binary()))


@st.composite
def jpegs(draw):
    pixels = picture(draw(st.integers(0, 9)), draw(st.integers(1, 70)), draw(st.integers(1, 70)))
    image = Image.fromarray(pixels // draw(st.sampled_from([1, 8, 255])))
    return saved(
        image.convert(draw(st.sampled_from(["RGB", "L"]))),
        "jpeg",
        quality=draw(st.sampled_from([5, 75, 100])),
        subsampling=draw(st.integers(0, 2)),
        optimize=draw(st.booleans()),
        restart_marker_blocks=draw(st.sampled_from([0, 1, 3])),
        comment=draw(st.sampled_from([b"", b"\xff\xd9"])),
    )


@given(st.lists(jpegs() | st.builds(saved, st.just(picture()), st.just("bmp")), min_size=1))
def test_whole_files_are_vouched_for(contents):
    assert quickly(*contents) == [*map(inspect_image, contents)]


def assert_decoders_agree(content, found):
    assert found == inspect_image(content)
    assert Image.open(io.BytesIO(content)).convert("RGB").size == found.shape[::-1]
    assert tf.io.decode_image(content).shape == (*found.shape, found.channels)


@given(jpegs(), st.integers(0, 2**32))
def test_no_damage_that_a_decoder_minds_is_vouched_for(content, seed):
    random, damaged = np.random.default_rng(seed), []
    for at in [*random.integers(0, len(content), 40), *random.integers(0, 200, 40)]:
        inserted = random.choice([0, 1, 2, 0x11, 0xD0, 0xFF, *random.integers(0, 256, 3)])
        damaged.append(
            content[:at] + bytes([inserted])[: at % 5] + content[at + (at % 7 > 0) :],
        )
    for each, found in zip(damaged, quickly(*damaged), strict=True):
        if found:
            assert_decoders_agree(each, found)


PHOTO = saved(picture(height=40, width=48), "jpeg", comment=b"\xff\xd9")
SCAN = PHOTO.index(b"\xff\xda")
QUIRKY = {
    "progressive": saved(picture(height=40, width=48), "jpeg", progressive=True),
    "a trailer": PHOTO + b"more",
    "padding": PHOTO[:-2] + bytes(30) + PHOTO[-2:],
    "no spectral end": PHOTO[: SCAN + 12] + b"\0" + PHOTO[SCAN + 13 :],
    "JFIF 3": PHOTO.replace(b"JFIF\0\1", b"JFIF\0\3"),
}


@pytest.mark.parametrize("quirk", QUIRKY)
def test_a_quirk_is_kept_and_hides_no_damage(quirk):
    content, random = QUIRKY[quirk], np.random.default_rng(0)
    assert inspect_image(content).verbatim == "jpeg"
    for at in random.integers(0, len(content), 200):
        marker = bytes([0xFF, random.integers(0xC0, 256)])
        for changed in (content[:at] + each for each in (marker + content[at + 2 :], bytes(999))):
            with contextlib.suppress(UnreadableFile):
                if (found := inspect_image(changed)).verbatim:
                    assert_decoders_agree(changed, found)


@pytest.mark.parametrize("end", [b"\xff\xd9", b"\xff\xe1" + PHOTO[-298:], bytes(4096)], ids=len)
def test_lost_pixels_are_refused(end):
    with pytest.raises(UnreadableFile, match=r"damaged .*remature end"):
        inspect_image(PHOTO[:-300] + end)


@pytest.mark.parametrize("image_format", ["jpeg", "bmp"])
def test_no_part_of_a_file_is_vouched_for(image_format):
    content = saved(picture(height=20, width=21), image_format)
    parts = [content[:size] for size in range(len(content))]
    ended_early = [part + content[-2:] for part in parts[:-2]]
    assert not any(quickly(*parts, *ended_early))


def test_each_byte_of_a_bmp_header():
    content = saved(picture(), "bmp")
    changed = [
        content[:at] + bytes([n]) + content[at + 1 :] for at in range(54) for n in (0, 1, 255)
    ]
    vouched = [pair for pair in zip(changed, quickly(*changed), strict=True) if pair[1]]
    assert 0 < len(vouched) < len(changed)
    for each, found in vouched:
        assert_decoders_agree(each, found)


def test_other_files_are_left_to_a_decoder():
    exif, image = Image.Exif(), Image.fromarray(picture())
    exif[0x0112] = 6
    assert not any(
        quickly(
            saved(image, "jpeg", progressive=True),
            saved(image, "jpeg", exif=exif),
            saved(image.convert("CMYK"), "jpeg"),
            saved(image, "jpeg") + b"more",
            saved(image.quantize(), "bmp"),
            saved(image),
        )
    )
