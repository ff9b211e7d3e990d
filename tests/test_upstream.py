"""Fails when TFDS moves a private name that shardsmith relies on."""

import inspect
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import upstream
from shardsmith.storage import tfds_paths


def test_reads_the_length_of_a_sequence():
    assert upstream.sequence_length(tfds.features.Sequence(np.int64, length=3)) == 3


def test_reads_the_encoding_of_a_tensor():
    packed = tfds.features.Tensor(shape=(), dtype=np.int64, encoding="zlib")
    assert upstream.tensor_encoding(packed) == "zlib"


@pytest.mark.parametrize("optional", [True, False])
def test_tells_an_optional_tensor(optional):
    assert upstream.is_optional(tfds.features.Scalar(np.int64, optional=optional)) is optional


@pytest.mark.parametrize("lazy", [True, False])
def test_tells_lazy_audio(lazy):
    assert upstream.is_lazy(tfds.features.Audio(lazy_decode=lazy)) is lazy


class _AudioOfFloats(tfds.features.Audio):
    dtype = np.float32


@pytest.mark.parametrize(
    "make",
    [
        tfds.features.Audio,
        _AudioOfFloats,
        lambda: tfds.features.Audio(file_format="wav", lazy_decode=True),
        lambda: tfds.features.Audio(shape=(9, 2), dtype=np.int16, sample_rate=8, encoding="zlib"),
    ],
)
def test_audio_is_described_as_plain_tfds_describes_it(make):
    upstream.make_audio_without_tensorflow()
    assert make().to_json_content() == tfds.features.Audio.to_json_content.__wrapped__(make())


def test_the_decoder_of_audio_has_all_that_plain_tfds_gives_it():
    upstream.make_audio_without_tensorflow()
    decoder = tfds.features.Audio(file_format="wav", shape=(9, 2), dtype=np.int16)._audio_decoder
    plain = SimpleNamespace()
    type(decoder).__base__.__init__(plain, "wav", np.int16, (9, 2))
    assert {name: getattr(decoder, name) for name in vars(plain)} == vars(plain)


@pytest.mark.parametrize("use_colormap", [True, False])
def test_tells_a_mask(use_colormap):
    image = tfds.features.Image(shape=(1, 1, 1), use_colormap=use_colormap)
    assert upstream.is_mask(image) is use_colormap


def test_encodes_an_example_as_tfds_does():
    example = upstream.example_proto(tfds.features.FeaturesDict({"n": np.int64}), {"n": 7})
    assert example.features.feature["n"].int64_list.value == [7]


@pytest.fixture
def builder(data_dir):
    return shardsmith.TableBuilder(data_dir=data_dir)


def test_a_builder_adopts_an_info_that_was_filled_in_later(builder):
    info = upstream.blank_info(builder)
    upstream.set_features(info, tfds.features.FeaturesDict({"a": np.int64, "b": np.int64}))
    upstream.set_supervised_keys(info, ("a", "b"))
    upstream.adopt_info(builder, info)
    assert list(builder.info.features) == ["a", "b"]
    assert builder.info.supervised_keys == ("a", "b")


def test_remembered_arguments_survive_pickling(builder):
    upstream.remember_arguments(builder, name="renamed")
    assert pickle.loads(pickle.dumps(builder)).name == "renamed"


def test_sees_that_a_builder_has_chosen_its_folder(builder):
    assert upstream.has_data_dir(builder)


def test_makes_a_download_manager(builder):
    manager = upstream.download_manager(builder, None, tfds.download.DownloadConfig())
    assert isinstance(manager, tfds.download.DownloadManager)


def test_saves_the_default_config(data_dir):
    upstream.save_default_config(tfds.builder("text_table", data_dir=data_dir))
    assert "default" in (data_dir / "text_table/.config/metadata.json").read_text()


def test_tfds_finds_the_checksums_of_the_catalog():
    assert hasattr(tfds.core.DatasetBuilder, "_checksums_path")
    assert len(tfds.builder_cls("banking77").url_infos) == 3


def test_sends_s3_paths_to_a_backend_of_ours():
    tfds_paths.teach_tfds("s3://bucket")
    assert tfds.core.Path("s3://bucket/a")._backend is tfds_paths._Backend


def test_teaches_tfds_a_scheme():
    upstream.teach_scheme("ram://")
    assert str(tfds.core.Path("ram://a") / "b") == "ram://a/b"


@pytest.mark.parametrize(
    ("hook", "parameters"),
    [
        ("_download_and_prepare", ["self", "dl_manager", "download_config"]),
        ("_split_generators", ["self", "dl_manager"]),
        ("_info", ["self"]),
    ],
)
def test_overridden_hooks_keep_their_parameters(hook, parameters):
    signature = inspect.signature(getattr(tfds.core.GeneratorBasedBuilder, hook))
    assert list(signature.parameters) == parameters
