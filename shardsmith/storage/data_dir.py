"""Finds the datasets in a data dir, whoever built them.

TFDS keeps a dataset in `<name>/<version>`, or in `<name>/<config>/<version>`.
"""

import json
import os
import re
from collections.abc import Iterator

import tensorflow_datasets as tfds

from shardsmith.errors import DataError, suggestion
from shardsmith.storage import paths, tfds_paths
from shardsmith.storage.tfds_files import FEATURES_FILE, INFO_FILE

_VERSION = re.compile(r"\d+\.\d+\.\d+")


def data_root(data_dir: paths.Location | None) -> str:
    """Returns a data dir, or TFDS's default one, as text that TFDS takes."""
    root = os.fspath(paths.as_path(data_dir or tfds.core.constants.DATA_DIR))
    tfds_paths.teach_tfds(root)
    return root


def built_names(data_dir: paths.Location | None) -> dict[str, str]:
    """Returns the folder of each dataset's latest version, by `name` or `name/config`."""
    return dict(_find_datasets(data_root(data_dir), name=""))


def latest_version(folder: str) -> str | None:
    """Returns the highest version that names a subfolder, or None if none does."""
    versions = [name for name in _subfolders(folder) if _VERSION.fullmatch(name)]
    return max(versions, key=tfds.core.Version, default=None)


def folder_in_the_way(builder: tfds.core.DatasetBuilder) -> str | None:
    """Returns the later version or the config that a builder's bare name opens, if there is one."""
    folder = paths.as_path(builder.data_dir).parent
    if builder.builder_config is None:
        default_config = tfds.core.dataset_builder.load_default_config_name(tfds.core.Path(folder))
        if default_config:
            return str(folder / default_config)
    latest = latest_version(str(folder))
    return str(folder / latest) if latest is not None and builder.version < latest else None


def dataset_folder(name: str, data_dir: paths.Location | None) -> str:
    """Returns the folder of `name[/config][:version]`. It opens nothing, so damage is no bar."""
    latest_folders = built_names(data_dir)
    bare_name, _, version = name.partition(":")
    for candidate in (bare_name, f"{bare_name}/default"):
        if candidate in latest_folders:
            parent, _, latest = latest_folders[candidate].rpartition("/")
            folder = f"{parent}/{version or latest}"
            if paths.exists(folder):
                return folder
    raise _not_built_error(name, data_dir)


def open_builder(
    dataset: str | tfds.core.DatasetBuilder, data_dir: paths.Location | None
) -> tfds.core.DatasetBuilder:
    """Returns the TFDS builder of a dataset that has been built, given its name or its builder."""
    builder = _builder_named(dataset, data_dir) if isinstance(dataset, str) else dataset
    # TFDS's `is_prepared` takes the brackets in a folder's name for a pattern.
    if not paths.exists(f"{builder.data_dir}/{INFO_FILE}"):
        raise _not_built_error(builder.name, builder.data_dir_root)
    _refuse_spoiled_metadata(builder.data_dir)
    if warn_if_stale := getattr(builder, "_warn_if_stale", None):  # Only our builders can tell.
        warn_if_stale()
    return builder


def read_info(folder: str) -> tfds.core.DatasetInfo:
    """Returns TFDS's description of the dataset in a folder, on any storage."""
    tfds_paths.teach_tfds(folder)
    return tfds.builder_from_directory(folder).info


def _builder_named(name: str, data_dir: paths.Location | None) -> tfds.core.DatasetBuilder:
    root = data_root(data_dir)
    try:
        return tfds.builder(name, data_dir=root if data_dir else None)
    except Exception as error:  # TFDS has many kinds of error for metadata that it cannot read.
        _refuse_spoiled_metadata(dataset_folder(name, data_dir))
        if isinstance(error, tfds.core.DatasetNotFoundError | ValueError):
            raise _not_built_error(name, data_dir) from None
        raise


def _refuse_spoiled_metadata(folder: str) -> None:
    """Names the file, if one that TFDS reads as JSON is not JSON, as after a power cut."""
    for name in (INFO_FILE, FEATURES_FILE):
        try:
            json.loads(paths.read_bytes(f"{folder}/{name}"))
        except FileNotFoundError:
            continue
        except ValueError:
            raise DataError(f"{folder}/{name} is damaged. Run its build again.") from None


def _find_datasets(folder: str, name: str) -> Iterator[tuple[str, str]]:
    """Yields the name and latest folder of each dataset in `folder`, which stands for `name`."""
    version = latest_version(folder)
    is_config = "/" in name
    if version is not None:
        yield name, f"{folder}/{version}"
    elif not is_config and name != "downloads":
        for subfolder in _subfolders(folder):
            yield from _find_datasets(f"{folder}/{subfolder}", f"{name}/{subfolder}".lstrip("/"))


def _subfolders(folder: str) -> list[str]:
    """Lists the folders within a folder, apart from hidden ones."""
    if not paths.is_folder(folder):
        return []
    names = [entry.name for entry in paths.entries(folder) if entry.is_folder]
    return sorted(name for name in names if not name.startswith("."))


def _not_built_error(name: str, data_dir: paths.Location | None) -> DataError:
    built = built_names(data_dir)
    hint = suggestion(name, built) if built else "Build it, or set data_dir."
    return DataError(f"No dataset {name!r} is built in {data_root(data_dir)}. {hint}")
