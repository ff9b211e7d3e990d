"""Each container gives its samples when it is whole, and is refused when it is cut."""

import io
import struct
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.errors import DataError, UnreadableFile
from shardsmith.sources.media.audio_files import reading
from shardsmith.sources.media.audio_files.converting import AudioConversion
from tests.sounds import noise, sound_file, tone

CODINGS = [
    ("WAV", "PCM_16", "int16"),
    ("WAV", "PCM_U8", "int16"),
    ("WAV", "ULAW", "int16"),
    ("WAV", "IMA_ADPCM", "int16"),
    ("WAV", "PCM_24", "int32"),
    ("WAV", "FLOAT", "float32"),
    ("WAV", "DOUBLE", "float64"),
    ("WAVEX", "PCM_16", "int16"),
    ("RF64", "PCM_16", "int16"),
    ("W64", "PCM_16", "int16"),
    ("AIFF", "PCM_16", "int16"),
    ("CAF", "PCM_16", "int16"),
    ("AU", "PCM_16", "int16"),
    ("NIST", "PCM_16", "int16"),
    ("FLAC", "PCM_16", "int16"),
    ("FLAC", "PCM_24", "int32"),
    ("OGG", "VORBIS", "float32"),
    ("OGG", "OPUS", "float32"),
    ("MP3", "MPEG_LAYER_III", "float32"),
]
FILES = {
    (container, coding): sound_file(tone(12_000, 16_000), 16_000, container, coding)
    for container, coding, _ in CODINGS
}
WAV = sound_file(noise(5000))


@pytest.fixture(scope="module")
def inspect(tmp_path_factory):
    """Returns the facts and the samples of a file with some content."""
    path = tmp_path_factory.mktemp("audio") / "sound"

    def inspect(content, rate=None):
        path.write_bytes(content)
        blocks = []
        facts = AudioConversion(rate, None, None, False).inspect(
            str(path), len(content), blocks.append
        )
        if facts.ready_file:
            blocks = [np.frombuffer(content, "<i2", np.prod(facts.shape), facts.ready_start)]
        return facts, np.concatenate(blocks).ravel()

    return inspect


def with_data_size(size):
    return WAV[:40] + struct.pack("<I", size) + WAV[44:]


@pytest.mark.parametrize(("container", "coding", "dtype"), CODINGS)
def test_blocks_give_the_samples_of_one_read(inspect, monkeypatch, container, coding, dtype):
    monkeypatch.setattr(reading, "_BLOCK_SAMPLES", 1000)
    content = FILES[container, coding]
    expected, _ = soundfile.read(io.BytesIO(content), dtype=dtype)
    _, samples = inspect(content)
    np.testing.assert_allclose(samples, expected, rtol=0, atol=1e-6, strict=True)


@pytest.mark.parametrize(("container", "coding"), FILES)
@pytest.mark.parametrize("share", [0.5, 0.9, 0.999])
def test_a_cut_file_is_refused(inspect, container, coding, share):
    content = FILES[container, coding]
    with pytest.raises(UnreadableFile, match="cut short"):
        inspect(content[: int(len(content) * share)])


@given(st.sampled_from(list(FILES)), st.floats(0, 1))
def test_a_file_that_is_cut_anywhere_is_refused(inspect, coding, share):
    content = FILES[coding]
    with pytest.raises(UnreadableFile):
        inspect(content[: int((len(content) - 2) * share)])


@given(st.integers(4, 43), st.integers(0, 255))
def test_a_changed_header_gives_a_refusal_or_the_first_samples(inspect, position, byte):
    try:
        facts, samples = inspect(WAV[:position] + bytes([byte]) + WAV[position + 1 :])
    except UnreadableFile:
        return
    if facts.ready_file:
        assert samples.tolist() == noise(5000)[: len(samples)].tolist()


def test_an_ogg_file_that_is_cut_between_pages_is_refused(inspect):
    content = sound_file(noise(40_000), 8000, "OGG")
    with pytest.raises(UnreadableFile, match="cut short"):
        inspect(content[: content.rindex(b"OggS")])


def test_an_mp3_file_that_is_cut_between_frames_is_refused(inspect):
    content = sound_file(noise(20_000), 16_000, "MP3", bitrate_mode="CONSTANT", compression_level=0)
    with pytest.raises(UnreadableFile, match=r"declares \d+ frames"):
        inspect(content[: -content.index(content[:3], 4)])


def test_an_mp3_file_whose_length_is_underestimated_is_refused(inspect):
    content = sound_file(np.r_[noise(3000), np.zeros(60_000, np.int16)], 16_000, "MP3")
    with pytest.raises(UnreadableFile, match="no header states the length"):
        inspect(content[content.index(content[:2], 200) :])


def test_tags_around_an_mp3_file_change_nothing(inspect):
    content = FILES["MP3", "MPEG_LAYER_III"]
    tagged = b"ID3\3\0\0\0\0\1\2" + bytes(130) + content + b"TAG" + bytes(125)
    assert inspect(tagged)[1].tolist() == inspect(content)[1].tolist()


def test_chained_ogg_recordings_are_refused(inspect):
    with pytest.raises(UnreadableFile, match="chains"):
        inspect(FILES["OGG", "VORBIS"] + sound_file(noise(900), 16_000, "OGG"))


def test_a_flac_file_of_unstated_length_is_read_whole(inspect):
    content = sound_file(noise(5000), 8000, "FLAC")
    assert inspect(content[:22] + bytes(4) + content[26:])[1].tolist() == noise(5000).tolist()


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 0x80000000])
def test_a_wav_file_from_a_pipe_is_read_whole(inspect, size):
    assert inspect(with_data_size(size))[1].tolist() == noise(5000).tolist()


def test_chunks_around_the_samples_change_nothing(inspect):
    odd_chunk = b"LIST" + struct.pack("<I", 5001) + bytes(5002)
    facts, samples = inspect(WAV[:36] + odd_chunk + WAV[36:] + odd_chunk)
    assert samples.tolist() == noise(5000).tolist()
    assert facts.cautions == ()


def test_samples_beyond_those_declared_are_a_caution(inspect):
    (caution,) = inspect(with_data_size(2000))[0].cautions
    assert "left out" in caution


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (sound_file(noise(0)), "no samples"),
        (sound_file(np.array([0, np.nan]), coding="FLOAT"), "NaN"),
        (b"\0\0\0\x20ftypM4A " + bytes(64), "MP4"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
    ids=["empty", "no samples", "nan", "mp4", "lfs"],
)
def test_a_refusal_names_its_cause(inspect, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        inspect(content)


@pytest.mark.parametrize("module", ["soundfile", "soxr"])
def test_a_missing_library_names_its_extra(inspect, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=r'pip install "\.\[audio\]"'):
        inspect(WAV, rate=16_000)
