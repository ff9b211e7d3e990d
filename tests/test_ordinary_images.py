"""The checks of JPEG and BMP files, against Pillow's and TensorFlow's decoders."""

import io

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.image_files.facts import inspect_image
from shardsmith.sources.media.image_files.ordinary import ordinary_pictures
from tests.helpers import KERNEL_MODES, picture, saved

END_OF_IMAGE = b"\xff\xd9"


@pytest.fixture(autouse=True)
def compiled_survey(tune):
    """Has the Huffman codes walked from the first file on."""
    tune(uncompiled_steps=KERNEL_MODES["compiled"])


def quick_facts(contents):
    return ordinary_pictures(pa.array(contents, pa.large_binary()))


def vouched_for(contents):
    """Returns the facts of the files that pass without a decoder, by their content."""
    pairs = zip(contents, quick_facts(contents), strict=True)
    return {content: facts for content, facts in pairs if facts}


def stored_verbatim(contents):
    """Returns the facts of the files that a decoder would store as they are, by their content."""
    facts_by_content = {}
    for content in contents:
        try:
            facts = inspect_image(content)
        except UnreadableFile:
            continue
        if facts.verbatim:
            facts_by_content[content] = facts
    return facts_by_content


def replace_byte(content, position, replacement):
    return content[:position] + replacement + content[position + 1 :]


def assert_decoders_agree(facts_by_content):
    for content, facts in facts_by_content.items():
        assert facts == inspect_image(content)
        assert Image.open(io.BytesIO(content)).convert("RGB").size == facts.shape[::-1]
        assert tf.io.decode_image(content).shape == (*facts.shape, facts.channels)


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
        comment=draw(st.sampled_from([b"", END_OF_IMAGE])),
    )


@given(st.lists(jpegs() | st.builds(saved, st.just(picture()), st.just("bmp")), min_size=1))
def test_whole_files_are_vouched_for(contents):
    assert quick_facts(contents) == [*map(inspect_image, contents)]


@given(jpegs(), st.integers(0, 2**32))
def test_no_damage_that_a_decoder_minds_is_vouched_for(content, seed):
    random = np.random.default_rng(seed)
    anywhere = random.integers(0, len(content), 40)
    in_headers = random.integers(0, 200, 40)
    damaged = []
    for position in [*anywhere, *in_headers]:
        byte = random.choice([0, 1, 2, 0x11, 0xD0, 0xFF, *random.integers(0, 256, 3)])
        # Most bytes are replaced. Some are deleted, and some get another before them.
        inserted = b"" if position % 5 == 0 else bytes([byte])
        kept = content[position : position + 1] if position % 7 == 0 else b""
        damaged.append(replace_byte(content, position, inserted + kept))
    assert_decoders_agree(vouched_for(damaged))


PHOTO = saved(picture(height=40, width=48), "jpeg", comment=END_OF_IMAGE)
SCAN = PHOTO.index(b"\xff\xda")
QUIRKY = {
    "progressive": saved(picture(height=40, width=48), "jpeg", progressive=True),
    "a trailer": PHOTO + b"more",
    "padding": PHOTO[:-2] + bytes(30) + PHOTO[-2:],
    "no spectral end": replace_byte(PHOTO, SCAN + 12, b"\0"),
    "JFIF 3": PHOTO.replace(b"JFIF\0\1", b"JFIF\0\3"),
}


@pytest.mark.parametrize("quirk", QUIRKY)
def test_a_file_with_a_quirk_is_stored_as_it_is(quirk):
    assert inspect_image(QUIRKY[quirk]).verbatim == "jpeg"


@pytest.mark.parametrize("quirk", QUIRKY)
def test_a_quirk_hides_no_damage(quirk):
    content = QUIRKY[quirk]
    random = np.random.default_rng(0)
    damaged = []
    for position in random.integers(0, len(content), 200):
        marker = bytes([0xFF, random.integers(0xC0, 256)])
        damaged.append(content[:position] + marker + content[position + 2 :])
        damaged.append(content[:position] + bytes(999))
    assert_decoders_agree(stored_verbatim(damaged))


# libjpeg warns of a profile that claims to be part 0 of 1, though the pixels are sound.
BAD_PROFILE = saved(picture(), "jpeg", icc_profile=bytes(40)).replace(
    b"ICC_PROFILE\0\1", b"ICC_PROFILE\0\0"
)


def test_the_first_jpegs_of_a_process_are_left_to_a_decoder(tune):
    tune(uncompiled_steps=KERNEL_MODES["uncompiled"])
    bmp = saved(picture(), "bmp")
    assert list(vouched_for([PHOTO, bmp])) == [bmp]


@pytest.mark.parametrize("mode", KERNEL_MODES)
def test_both_routes_store_a_jpeg_as_it_is(mode, tune, write, build, source):
    tune(uncompiled_steps=KERNEL_MODES[mode])
    contents = [PHOTO, BAD_PROFILE, *QUIRKY.values()]
    for number, content in enumerate(contents):
        write(f"{number}.jpg", content)
    decoders = {"image": tfds.decode.SkipDecoding()}
    examples = build(source).as_dataset(split="train", decoders=decoders)
    assert [example["image"].numpy() for example in examples] == contents


@pytest.mark.parametrize("end", [END_OF_IMAGE, b"\xff\xe1" + PHOTO[-298:], bytes(4096)], ids=len)
def test_lost_pixels_are_refused(end):
    with pytest.raises(UnreadableFile, match=r"damaged .*remature end"):
        inspect_image(PHOTO[:-300] + end)


@pytest.mark.parametrize("image_format", ["jpeg", "bmp"])
def test_no_part_of_a_file_is_vouched_for(image_format):
    content = saved(picture(height=20, width=21), image_format)
    parts = [content[:size] for size in range(len(content))]
    ended_early = [part + content[-2:] for part in parts[:-2]]
    assert not vouched_for(parts + ended_early)


def test_no_bmp_header_that_a_decoder_minds_is_vouched_for():
    content = saved(picture(), "bmp")
    changed = set()
    for position in range(54):  # The bytes of the two headers.
        changed |= {replace_byte(content, position, byte) for byte in (b"\0", b"\1", b"\xff")}
    passed = vouched_for(sorted(changed))
    assert 0 < len(passed) < len(changed)
    assert_decoders_agree(passed)


def test_other_files_are_left_to_a_decoder():
    image = Image.fromarray(picture())
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    contents = [
        saved(image, "jpeg", progressive=True),
        saved(image, "jpeg", exif=sideways),
        saved(image.convert("CMYK"), "jpeg"),
        saved(image, "jpeg") + b"more",
        saved(image.quantize(), "bmp"),
        saved(image),
    ]
    assert not vouched_for(contents)
