"""Every use of a private TFDS name, apart from the hooks that builders override.

tests/test_upstream.py fails when TFDS moves one.
"""

from typing import Any

import tensorflow_datasets as tfds


def sequence_length(sequence: Any) -> int | None:
    return sequence._length


def tensor_encoding(tensor: Any) -> str:
    return tensor._encoding.value


def is_optional(tensor: Any) -> bool:
    return tensor._optional


def is_mask(image: Any) -> bool:
    return image._use_colormap


def example_proto(features: Any, example: dict[str, Any]) -> Any:
    """The `tf.train.Example` that TFDS's own encoder makes."""
    return features._example_serializer.get_tf_example(features.encode_example(example))


def set_features(info: Any, features: Any) -> None:
    """`_info()` runs before any source is known, so features come later."""
    info._features = features


def set_supervised_keys(info: Any, keys: tuple[str, ...]) -> None:
    info.as_proto.supervised_keys.CopyFrom(tfds.core.dataset_info._supervised_keys_to_proto(keys))


def remember_arguments(builder: Any, **arguments: Any) -> None:
    """Adds to the arguments that an unpickled builder is made from."""
    builder._original_state.update(arguments)


def download_manager(builder: Any, download_dir: Any, config: Any) -> Any:
    return builder._make_download_manager(download_dir=download_dir, download_config=config)


def adopt_info(builder: Any, info: Any) -> None:
    """Makes `builder.info`, which TFDS caches for good, say what `info` says."""
    vars(builder.info).update(vars(info))
    vars(builder).pop("_example_specs", None)


def blank_info(builder: Any) -> Any:
    return builder._info()


def save_default_config(builder: Any) -> None:
    """Lets `tfds.load(name)` find the default config without the builder's class."""
    if default := builder.get_default_builder_config():
        tfds.core.dataset_builder._save_default_config_name(
            builder.data_path.parent.parent, default_config_name=default.name
        )


def teach_scheme(url: str) -> None:
    """Lets TFDS's path library use a file system of TensorFlow's that it does not know."""
    from etils.epath import backend, gpath, register

    scheme = url.partition("://")[0]
    if (prefix := f"{scheme}://") not in gpath._URI_PREFIXES:
        gpath._URI_PREFIXES += (prefix,)
        gpath._URI_SCHEMES |= {scheme}
        gpath._URI_MAP_ROOT[prefix] = f"/{scheme}/"
        gpath._PREFIX_TO_BACKEND[scheme] = backend.tf_backend
        register.register_path_cls(prefix)(gpath.PosixGPath)
