"""Finds the datasets in a data dir, whoever built them.

TFDS keeps a dataset in `<name>/<version>`, or in `<name>/<config>/<version>`.
"""

import fnmatch
import json
import os
from collections.abc import Iterator

import tensorflow_datasets as tfds

from shardsmith.errors import DataError, suggestion
from shardsmith.option_values import is_version
from shardsmith.storage import paths, tfds_paths
from shardsmith.storage.tfds_files import FEATURES_FILE, INFO_FILE


def data_root(data_dir: paths.Location | None) -> str:
    """Returns a data dir, or TFDS's default one, as text that TFDS takes."""
    root = os.fspath(paths.as_path(data_dir or tfds.core.constants.DATA_DIR))
    tfds_paths.teach_tfds(root)
    return root


def built_names(data_dir: paths.Location | None) -> dict[str, str]:
    """Returns the folder of each dataset's latest version, by `name` or `name/config`."""
    return dict(_find_datasets(data_root(data_dir), name=""))


def versions_in(folder: paths.Location) -> list[str]:
    """Returns the versions that name subfolders, from the lowest to the highest."""
    return sorted(filter(is_version, _subfolders(os.fspath(folder))), key=tfds.core.Version)


def folder_in_the_way(builder: tfds.core.DatasetBuilder, names_version: bool) -> str | None:
    """Returns the config or the later version that a builder's name opens, if there is one.

    A later version is in the way only of a user who does not name the version.
    """
    folder = paths.as_path(builder.data_dir).parent
    if builder.builder_config is None:
        default_config = tfds.core.dataset_builder.load_default_config_name(tfds.core.Path(folder))
        if default_config:
            return str(folder / default_config)
    built = [] if names_version else versions_in(folder)
    return str(folder / built[-1]) if built and builder.version < built[-1] else None


def dataset_folder(name: str, data_dir: paths.Location | None) -> str:
    """Returns the folder of `name[/config][:version]`. It opens nothing, so damage is no bar."""
    bare_name, _, pattern = name.partition(":")
    parent = _folder_of_versions(bare_name, data_dir)
    if parent and (matching := fnmatch.filter(versions_in(parent), pattern or "*")):
        return f"{parent}/{matching[-1]}"
    raise _not_built_error(name, data_dir)


def open_builder(
    dataset: str | tfds.core.DatasetBuilder, data_dir: paths.Location | None
) -> tfds.core.DatasetBuilder:
    """Returns the TFDS builder of a dataset that has been built, given its name or its builder."""
    builder = _builder_named(dataset, data_dir) if isinstance(dataset, str) else dataset
    # TFDS's `is_prepared` takes the brackets in a folder's name for a pattern.
    if not paths.exists(f"{builder.data_dir}/{INFO_FILE}"):
        name = dataset if isinstance(dataset, str) else builder.name
        raise _not_built_error(name, builder.data_dir_root, str(builder.version))
    refuse_spoiled_metadata(builder.data_dir)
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
        refuse_spoiled_metadata(dataset_folder(name, data_dir))
        if isinstance(error, tfds.core.DatasetNotFoundError | ValueError):
            raise _not_built_error(name, data_dir) from None
        raise


def refuse_spoiled_metadata(folder: str) -> None:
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
    versions = versions_in(folder)
    is_config = "/" in name
    if versions:
        yield name, f"{folder}/{versions[-1]}"
    elif not is_config and name != "downloads":
        for subfolder in _subfolders(folder):
            yield from _find_datasets(f"{folder}/{subfolder}", f"{name}/{subfolder}".lstrip("/"))


def _folder_of_versions(name: str, data_dir: paths.Location | None) -> str | None:
    """Returns the folder that holds the versions of `name[/config]`, if any is built."""
    latest_folders = built_names(data_dir)
    latest = latest_folders.get(name) or latest_folders.get(f"{name}/default")
    return latest and latest.rpartition("/")[0]


def _subfolders(folder: str) -> list[str]:
    """Lists the folders within a folder, apart from hidden ones."""
    if not paths.is_folder(folder):
        return []
    names = [entry.name for entry in paths.entries(folder) if entry.is_folder]
    return sorted(name for name in names if not name.startswith("."))


def _not_built_error(name: str, data_dir: paths.Location | None, version: str = "") -> DataError:
    bare_name, _, version_in_name = name.partition(":")
    version = version_in_name or version
    parent = _folder_of_versions(bare_name, data_dir)
    built_versions = versions_in(parent) if parent else []
    if version and built_versions and version not in built_versions:
        return DataError(
            f"Version {version} of {bare_name!r} is not built in {data_root(data_dir)}. "
            f"Name one that is: {', '.join(f'{bare_name}:{each}' for each in built_versions)}."
        )
    built = built_names(data_dir)
    hint = suggestion(bare_name, built) if built else "Build it, or set data_dir."
    return DataError(f"No dataset {name!r} is built in {data_root(data_dir)}. {hint}")
