"""Audio files become a feature of samples, whole or in clips."""

import base64
import io
import json
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow_datasets as tfds
from scipy.io import wavfile

import shardsmith
from shardsmith.storage import paths
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, needs_real_data, picture, saved, shard_bytes
from tests.sounds import noise, sound_file, tone

SOUNDS = {"cat/1.wav": noise(5, 2), "dog/2.flac": noise(3, 2, seed=1)}
PADDED = [SOUNDS["cat/1.wav"].tolist(), [*SOUNDS["dog/2.flac"].tolist(), [0, 0], [0, 0]]]


def values(builder, name="audio", split="train"):
    source = shardsmith.data_source(builder, split=split)
    return [source[index][name] for index in range(len(source))]


def lists(builder, name="audio", split="train"):
    return [np.asarray(value).tolist() for value in values(builder, name, split)]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("sounds")
    for name, samples in SOUNDS.items():
        (root / name).parent.mkdir()
        (root / name).write_bytes(sound_file(samples, 8000, name.partition(".")[2]))
    return root


@pytest.fixture(scope="module")
def pets(folders, tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("data")
    return shardsmith.build(folders, name="pet_sounds", data_dir=data_dir, shuffle=False)


def test_plain_tfds_gives_the_samples_and_their_rate(pets):
    dataset, info = tfds.load(
        "pet_sounds", split="train", data_dir=pets.data_dir_root, download=False, with_info=True
    )
    assert [each["audio"].numpy().tolist() for each in dataset] == [
        samples.tolist() for samples in SOUNDS.values()
    ]
    assert info.features["audio"].sample_rate == 8000


def test_folders_are_labels(pets):
    assert lists(pets, "label") == [0, 1]


@pytest.mark.parametrize("loader", [shardsmith.load, shardsmith.batches])
def test_loaders_pad_with_silence(pets, loader):
    (batch,) = loader(pets, split="train", batch_size=2, shuffle=False)
    assert np.asarray(batch["audio"]).tolist() == PADDED


def test_a_data_source_collates_with_silence(pets):
    source = shardsmith.data_source(pets, split="train")
    assert shardsmith.collate(source)([source[0], source[1]])["audio"].tolist() == PADDED


@pytest.mark.parametrize("options", [{}, {"window": 2, "stride": 1, "channels": 1}])
def test_audio_matches_the_writer_of_tfds(folders, options):
    assert_matches_reference(shardsmith.ImageBuilder, folders, **options)


def test_the_feature_is_made_and_saved_without_tensorflow(monkeypatch):
    monkeypatch.setattr(tfds.core.features.audio_feature, "tf", None)
    monkeypatch.setattr(tfds.core.features.feature, "tf", None)
    stored = tfds.features.Audio(dtype=np.int16, sample_rate=8000).to_json_content()
    assert (stored.dtype, stored.sample_rate) == ("int16", 8000)


def test_the_report_plays_each_sound(pets):
    from shardsmith.inspecting.report import report

    page = report(pets, "train", 2)
    played = map(base64.b64decode, re.findall(r'src="data:audio/wav;base64,([^"]+)"', page))
    assert [wavfile.read(io.BytesIO(each))[1].tolist() for each in played] == [
        samples.tolist() for samples in SOUNDS.values()
    ]
    assert "media-src data:" in page


def test_an_archive_gives_the_bytes_of_its_folder(folders, pets, build, tmp_path):
    with zipfile.ZipFile(tmp_path / "pets.zip", "w") as archive:
        for name in SOUNDS:
            archive.write(folders / name, name)
    assert shard_bytes(build(tmp_path / "pets.zip", name="pet_sounds")) == shard_bytes(pets)


def test_a_bucket_gives_the_bytes_of_a_folder(folders, pets, build, bucket):
    for name in SOUNDS:
        paths.write_bytes(f"{bucket}/pets/{name}", (folders / name).read_bytes())
    assert shard_bytes(build(f"{bucket}/pets", name="pet_sounds")) == shard_bytes(pets)


def test_a_table_describes_the_files(write, build, source):
    write("clips/a.WAV", sound_file(noise(4)))
    write("clips/b.wav", sound_file(noise(6)))
    write("metadata.csv", "path,age\nclips/b.wav,20\nclips/a.WAV,10\n")
    assert lists(build(source), "age") == [10, 20]


@pytest.fixture
def six_recordings(write, source):
    for number in range(6):
        write(f"take_{number}.wav", sound_file(noise(4, seed=number)))
    return source


@pytest.mark.parametrize("options", [{}, {"id_column": "name"}], ids=["plain", "id_column"])
def test_an_unrelated_table_is_read_beside_many_recordings(options, six_recordings, write, build):
    write("people.csv", "name,age\nAda,20\nBo,10\n")
    assert lists(build(six_recordings, **options), "age") == [20, 10]


def test_check_also_reads_an_unrelated_table(six_recordings, write):
    write("people.csv", "name,age\nAda,20\nBo,10\n")
    assert shardsmith.check(six_recordings).splits == {"train": 2}


def test_a_table_is_read_though_its_header_names_a_recording(write, build, source):
    write("bark.wav", sound_file(noise(4)))
    write("dogs.csv", "bark,age\n0.5,2\n")
    assert lists(build(source), "age") == [2]


@pytest.mark.parametrize("rest", ["", ",cat"], ids=["list", "labels"])
def test_a_table_with_no_header_still_names_recordings(rest, six_recordings, write, build):
    write("takes.csv", "".join(f"take_{number}.wav{rest}\n" for number in range(6)))
    assert "audio" in build(six_recordings).info.features


def test_a_bad_table_beside_recordings_says_how_to_read_those(six_recordings, write, refusal):
    write("people.csv", "")
    assert "To read the recordings, set metadata" in refusal(six_recordings)


@pytest.fixture
def table_with_a_sample(write, source):
    write("samples/intro.wav", sound_file(noise(4)))
    write("people.csv", "name,age\nAda,20\nBo,10\n")
    return source


def test_a_table_that_names_no_recording_is_read_alone(table_with_a_sample, build):
    assert lists(build(table_with_a_sample), "age") == [20, 10]


def test_recordings_that_are_left_out_are_warned_of(table_with_a_sample, build, warned):
    build(table_with_a_sample)
    assert "left out the recordings" in warned()


def test_recordings_are_read_without_the_table_on_request(table_with_a_sample, build):
    assert lists(build(table_with_a_sample, metadata="")) == [noise(4).tolist()]


def test_a_cut_file_is_named(write, refusal, source):
    write("a.wav", sound_file(noise(40)))
    write("b.wav", sound_file(noise(40))[:-10])
    assert "b.wav: it is cut short" in refusal(source)


def test_a_skipped_file_does_not_shift_the_next(write, build, source):
    write("a.flac", sound_file(noise(300_000, seed=1), 8000, "FLAC")[:-10])
    write("b.flac", sound_file(noise(7), 8000, "FLAC"))
    assert lists(build(source, bad_rows="skip")) == [noise(7).tolist()]


@pytest.fixture
def mixed_rates(write, source):
    write("a.wav", sound_file(tone(800, 8000), 8000))
    write("b.wav", sound_file(tone(4410, 44_100), 44_100))
    return source


def test_mixed_rates_ask_even_if_files_may_be_skipped(mixed_rates, refusal):
    assert "Set sample_rate" in refusal(mixed_rates, unmatched="skip", bad_rows="skip")


def test_resampling_keeps_a_tone(mixed_rates, build):
    for samples in values(build(mixed_rates, sample_rate=16_000)):
        expected = tone(1600, 16_000) * 2**15
        np.testing.assert_allclose(samples[300:-300], expected[300:-300], atol=4)


def test_clipping_is_a_warning_until_samples_are_floats(write, build, warned):
    path = write("a.wav", sound_file(np.tile(np.int16([32767] * 9 + [-32768] * 9), 20)))
    build(path, sample_rate=16_000)
    assert "clipped" in warned()
    build(path, sample_rate=16_000, features={"audio": "float32"})
    assert warned() == ""


def test_mixed_channels_ask_and_are_mixed_down(write, build, refusal, source):
    write("a.wav", sound_file(np.int16([[10, 20], [-4, 0]])))
    write("b.wav", sound_file(np.int16([7])))
    assert "Set channels to 1" in refusal(source)
    assert lists(build(source, channels=1)) == [[15, -2], [7]]


def test_mixed_depths_are_equally_loud(write, build, source):
    write("a.wav", sound_file(np.array([0.5, -0.25]), coding="PCM_16"))
    write("b.wav", sound_file(np.array([0.5, -0.25]), coding="FLOAT"))
    assert lists(build(source)) == [[0.5, -0.25]] * 2


def test_a_narrower_type_is_a_warning(write, build, warned):
    path = write("a.wav", sound_file(np.array([0.5, 0.1]), coding="FLOAT"))
    assert lists(build(path, features={"audio": "int16"})) == [[16384, 3277]]
    assert "rounded" in warned()


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("limit", [None, 9], ids=["whole", "trial"])
def test_clips_cover_a_file_and_end_in_silence(write, build, suffix, limit):
    path = write(f"a.{suffix}", sound_file(np.arange(1, 9, dtype=np.int16), 8000, suffix))
    built = build(path, window="0.5ms", stride=3, max_examples_per_split=limit)
    assert lists(built) == [[1, 2, 3, 4], [4, 5, 6, 7], [7, 8, 0, 0]]
    assert lists(built, "clip_start") == [0, 3, 6]
    assert lists(built, "clip_length") == [4, 4, 2]


def test_the_clips_of_a_file_share_a_split(write, build, source):
    for index in range(12):
        write(f"{index}.wav", sound_file(noise(20, seed=index)))
    built = build(source, window=4, stride=2, splits={"train": 0.5, "test": 0.5})
    assert not set(values(built, "file_name")) & set(values(built, "file_name", "test"))


def test_a_lone_recording_is_split_in_order(write, build):
    path = write("a.wav", sound_file(np.arange(100, dtype=np.int16)))
    built = build(path, window=10, stride=2, splits={"test": 0.25, "train": 0.75})
    assert np.max(values(built)) + 1 == np.min(values(built, split="test"))


def test_paired_recordings_are_cut_alike(write, build, source):
    write("noisy/1.wav", sound_file(np.int16([1, 2, 3, 4])))
    write("clean/1.wav", sound_file(np.int16([5, 6, 7, 8])))
    built = build(source, pairs={"x": "noisy/{id}.wav", "y": "clean/{id}.wav"}, window=2)
    assert lists(built, "y") == [[5, 6], [7, 8]]


def test_paired_recordings_of_other_lengths_are_not_cut(write, refusal, source):
    write("noisy/1.wav", sound_file(noise(4)))
    write("clean/1.wav", sound_file(noise(5)))
    pairs = {"x": "noisy/{id}.wav", "y": "clean/{id}.wav"}
    assert "differ in length" in refusal(source, pairs=pairs, window=2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {"resize": 8}),
        ("a.wav", {"stride": 8}),
        ("a.png", {"sample_rate": 8000}),
        ("a.png", {"window": 8}),
        ("a.png", {"channels": 2}),
        ("a.csv", {"sample_rate": 8000}),
    ],
)
def test_an_idle_option_is_refused(write, refusal, name, options):
    content = {"a.wav": sound_file(noise(9)), "a.png": saved(picture()), "a.csv": "x\n1\n"}[name]
    assert refusal(write(name, content), **options).startswith(*options)


@pytest.mark.parametrize(("declared_rate", "length"), [(None, 50), (16_000, 100)])
@pytest.mark.parametrize("is_stream", [False, True])
def test_hugging_face_audio_has_its_declared_rate(source, build, declared_rate, length, is_stream):
    declared = {"info": {"features": {"said": {"_type": "Audio", "sampling_rate": declared_rate}}}}
    table = pa.table({"said": [{"bytes": sound_file(noise(50), 8000, "FLAC"), "path": "a.flac"}]})
    table = table.replace_schema_metadata({"huggingface": json.dumps(declared)})
    pq.write_table(table, source / "a.parquet")
    built = build(table.to_reader() if is_stream else source)
    assert [len(samples) for samples in values(built, "said")] == [length]


@needs_real_data
def test_the_spoken_digits_match_scipy(build):
    folder = REAL_DATA / "spoken_digits"
    built = build(folder, label_pattern=r"^(\d)_")
    files = sorted(folder.glob("*.wav"))
    assert lists(built) == [wavfile.read(path)[1].tolist() for path in files]
    assert lists(built, "label") == [int(path.name[0]) for path in files]
