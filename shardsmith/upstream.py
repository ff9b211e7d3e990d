"""Holds every use of a private TFDS name, apart from the hooks that builders override.

tests/test_upstream.py fails when TFDS moves one.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core import hashing, split_builder


def sequence_length(sequence: tfds.features.Sequence) -> int | None:
    """Returns the fixed length of a sequence, or None if its length varies."""
    return sequence._length


def tensor_encoding(tensor: tfds.features.Tensor) -> str:
    """Returns how a tensor is stored: "none", "bytes" or "zlib"."""
    return tensor._encoding.value


def is_optional(tensor: tfds.features.Tensor) -> bool:
    """Tells whether a tensor's value may be None."""
    return tensor._optional


def is_lazy(audio: tfds.features.Audio) -> bool:
    """Tells whether a sound is stored as its file, which only TensorFlow decodes."""
    return audio._lazy_decode


@functools.cache
def make_audio_without_tensorflow() -> None:
    """Lets `Audio` be made and saved without TensorFlow, which it asks only for dtypes.

    This changes TFDS's classes for the whole process, so it must change none of their results.
    """
    from tensorflow_datasets.core.features import audio_feature

    audio_class, decoder_class = audio_feature.Audio, audio_feature._EagerDecoder
    to_json_content = audio_class.to_json_content

    def initialise(decoder: Any, file_format: str | None, np_dtype: Any, shape: Any) -> None:
        decoder._file_format, decoder._np_dtype, decoder._shape = file_format, np_dtype, shape
        decoder._channels = shape[1] if len(shape) > 1 else 1

    @functools.wraps(to_json_content)
    def describe(audio: Any) -> Any:
        if type(audio) is not audio_class:  # A subclass may compute any of its attributes.
            return to_json_content(audio)
        public = {"shape": audio.shape, "dtype": audio.np_dtype}
        return to_json_content(SimpleNamespace(**vars(audio) | public))

    decoder_class.__init__ = initialise
    decoder_class._dtype = property(lambda decoder: audio_feature.tf.as_dtype(decoder._np_dtype))
    audio_class.to_json_content = describe


def is_mask(image: tfds.features.Image) -> bool:
    """Tells whether an image's pixels are class ids, which TFDS draws with a colour map."""
    return image._use_colormap


def example_proto(features: tfds.features.FeaturesDict, example: dict[str, Any]) -> Any:
    """Returns the `tf.train.Example` that TFDS's own encoder makes."""
    return features._example_serializer.get_tf_example(features.encode_example(example))


def set_features(info: tfds.core.DatasetInfo, features: tfds.features.FeaturesDict) -> None:
    """Sets a dataset's features late, since `_info()` runs before any source is known."""
    info._features = features


def set_supervised_keys(info: tfds.core.DatasetInfo, keys: tuple[str, ...]) -> None:
    """Sets the features that `as_supervised` returns."""
    info.as_proto.supervised_keys.CopyFrom(tfds.core.dataset_info._supervised_keys_to_proto(keys))


def remember_arguments(builder: tfds.core.DatasetBuilder, **arguments: Any) -> None:
    """Adds to the arguments that an unpickled builder is made from."""
    builder._original_state.update(arguments)


def has_data_dir(builder: tfds.core.DatasetBuilder) -> bool:
    """Tells whether a builder's `__init__` got as far as choosing the dataset's folder."""
    return "_data_dir" in vars(builder)


def download_manager(
    builder: tfds.core.DatasetBuilder, download_dir: Any, config: tfds.download.DownloadConfig
) -> tfds.download.DownloadManager:
    """Returns the download manager that TFDS would hand to `_split_generators`."""
    return builder._make_download_manager(download_dir=download_dir, download_config=config)


def adopt_info(builder: tfds.core.DatasetBuilder, info: tfds.core.DatasetInfo) -> None:
    """Makes `builder.info`, which TFDS caches for good, say what `info` says."""
    vars(builder.info).update(vars(info))
    vars(builder).pop("_example_specs", None)


def blank_info(builder: tfds.core.DatasetBuilder) -> tfds.core.DatasetInfo:
    """Returns a new `DatasetInfo`, with nothing in it from a dataset that is on disk."""
    return builder._info()


def has_post_hook(builder: tfds.core.DatasetBuilder) -> bool:
    """Tells whether a builder's class has its own version of the method below."""
    default = tfds.core.DatasetBuilder._post_download_and_prepare_hook
    return type(builder)._post_download_and_prepare_hook is not default


def run_post_hook(builder: tfds.core.DatasetBuilder) -> None:
    """Calls the method that TFDS calls once a dataset has been built."""
    builder._post_download_and_prepare_hook()


def save_default_config(builder: tfds.core.DatasetBuilder) -> None:
    """Lets `tfds.load(name)` find the default config without the builder's class."""
    default = builder.get_default_builder_config()
    if default:
        tfds.core.dataset_builder._save_default_config_name(
            builder.data_path.parent.parent, default_config_name=default.name
        )


def teach_scheme(url: str) -> None:
    """Lets TFDS's path library use a file system of TensorFlow's that it does not know."""
    from etils.epath import backend, gpath, register

    scheme = url.partition("://")[0]
    prefix = f"{scheme}://"
    if prefix in gpath._URI_PREFIXES:
        return
    gpath._URI_PREFIXES += (prefix,)
    gpath._URI_SCHEMES |= {scheme}
    gpath._URI_MAP_ROOT[prefix] = f"/{scheme}/"
    gpath._PREFIX_TO_BACKEND[scheme] = backend.tf_backend
    register.register_path_cls(prefix)(gpath.PosixGPath)


@functools.cache
def serve_s3(backend: Any) -> None:
    """Has TFDS's path library send s3:// paths to `backend`, and no longer to TensorFlow."""
    from etils.epath import gpath

    path_class: Any = gpath._GPath
    usual_backend = path_class._backend.fget
    path_class._backend = property(
        lambda path: backend if path._uri_scheme == "s3" else usual_backend(path)
    )


def is_plain(tensor: tfds.features.Tensor) -> bool:
    """Tells whether a tensor is stored as a list of its elements."""
    return tensor_encoding(tensor) == "none"


def sequence_items(value: Any) -> list[Any]:
    """Returns the items of any value that a `Sequence` takes, such as a dict of lists."""
    return tfds.core.features.sequence_feature.transpose_dict_list(value)


def key_bytes(key: Any) -> bytes:
    """Returns the bytes of an example's key that TFDS hashes."""
    return hashing._to_bytes(key)


@contextlib.contextmanager
def standing_in(builder: tfds.core.DatasetBuilder, members: dict[str, Any]) -> Iterator[None]:
    """Replaces some of one builder's attributes and methods for a while."""
    earlier = {name: vars(builder)[name] for name in members if name in vars(builder)}
    vars(builder).update(members)
    try:
        yield
    finally:
        for name in members:
            del vars(builder)[name]
        vars(builder).update(earlier)


def generate_dataset(builder: tfds.core.DatasetBuilder, dl_manager: Any, config: Any) -> None:
    """Has a builder write its shards into its data dir, and tell its info of them."""
    builder._download_and_prepare(dl_manager=dl_manager, download_config=config)


def split_generators(builder: tfds.core.GeneratorBasedBuilder, dl_manager: Any) -> dict[str, Any]:
    """Returns the generator or Beam transform of each split, from a legacy list too."""
    unbound: Any = None  # The method does not use its object.
    generators = split_builder.SplitBuilder.normalize_legacy_split_generators(
        unbound,
        builder._split_generators(dl_manager),
        builder._generate_examples,
        is_beam=isinstance(builder, tfds.core.BeamBasedBuilder),
    )
    tfds.core.dataset_builder._check_split_names(generators)
    return generators


def write_splits(
    builder: tfds.core.GeneratorBasedBuilder, splits: dict[str, Any], dl_manager: Any, config: Any
) -> Sequence[tfds.core.SplitInfo]:
    """Writes some of a builder's splits with TFDS's own writer."""
    with standing_in(builder, {"_split_generators": lambda _: splits}):
        return tfds.core.GeneratorBasedBuilder._generate_splits(builder, dl_manager, config)
