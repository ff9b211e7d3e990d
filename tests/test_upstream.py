"""Fails when TFDS moves a private name that shardsmith relies on."""

import inspect
import pickle

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import upstream


def test_features():
    features = tfds.features
    assert upstream.sequence_length(features.Sequence(np.int64, length=3)) == 3
    packed = features.Tensor(shape=(), dtype=np.int64, encoding="zlib")
    assert upstream.tensor_encoding(packed) == "zlib"
    assert upstream.is_optional(features.Scalar(np.int64, optional=True))
    assert upstream.is_mask(features.Image(shape=(1, 1, 1), use_colormap=True))
    example = upstream.example_proto(features.FeaturesDict({"n": np.int64}), {"n": 7})
    assert example.features.feature["n"].int64_list.value == [7]


def test_builder_state(data_dir):
    builder = shardsmith.TableBuilder(data_dir=data_dir)
    info = upstream.blank_info(builder)
    upstream.set_features(info, tfds.features.FeaturesDict({"a": np.int64, "b": np.int64}))
    upstream.set_supervised_keys(info, ("a", "b"))
    upstream.adopt_info(builder, info)
    upstream.remember_arguments(builder, workers=3)
    assert (list(builder.info.features), builder.info.supervised_keys) == (["a", "b"], ("a", "b"))
    assert pickle.loads(pickle.dumps(builder))._keywords == {"workers": 3}
    manager = upstream.download_manager(builder, None, tfds.download.DownloadConfig())
    assert isinstance(manager, tfds.download.DownloadManager)


def test_default_config(data_dir):
    upstream.save_default_config(tfds.builder("text_table", data_dir=data_dir))
    assert "default" in (data_dir / "text_table/.config/metadata.json").read_text()


def test_where_checksums_lie():
    assert hasattr(tfds.core.DatasetBuilder, "_checksums_path")
    assert len(tfds.builder_cls("banking77").url_infos) == 3


def test_a_scheme_that_tfds_does_not_know():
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
def test_overridden_hooks(hook, parameters):
    assert [
        *inspect.signature(getattr(tfds.core.GeneratorBasedBuilder, hook)).parameters
    ] == parameters
