"""Finds datasets that are on disk, whoever built them."""

import os
import re
from collections.abc import Iterator
from typing import Any

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.errors import DataError, suggestion
from shardsmith.storage import paths

_VERSION = re.compile(r"\d+\.\d+\.\d+")


def data_root(data_dir: paths.Location | None) -> str:
    """As text that TFDS takes."""
    root = os.fspath(paths.as_path(data_dir or tfds.core.constants.DATA_DIR))
    if paths.is_remote(root):
        upstream.teach_scheme(root)
    return root


def built_names(data_dir: paths.Location | None) -> dict[str, str]:
    """The folder of each, by its name as `tfds.load` takes it: `name` or `name/config`."""

    def walk(folder: str, name: str) -> Iterator[tuple[str, str]]:
        if version := latest_version(folder):
            yield name, f"{folder}/{version}"
        elif name.count("/") < 1 and name != "downloads":
            for each in _folders_in(folder):
                yield from walk(f"{folder}/{each}", f"{name}/{each}".lstrip("/"))

    return dict(walk(data_root(data_dir), ""))


def latest_version(folder: str) -> str | None:
    return max(filter(_VERSION.fullmatch, _folders_in(folder)), key=tfds.core.Version, default=None)


def dataset_folder(name: str, data_dir: paths.Location | None) -> str:
    """Opens nothing, so that it finds a damaged dataset too."""
    known = built_names(data_dir)
    plain, _, version = name.partition(":")
    for candidate in (plain, f"{plain}/default"):
        if candidate in known:
            above, _, latest = known[candidate].rpartition("/")
            if paths.exists(folder := f"{above}/{version or latest}"):
                return folder
    raise _absent(name, data_dir)


def open_builder(name: Any, data_dir: paths.Location | None) -> Any:
    """The TFDS builder for a name. A builder stands for itself."""
    try:
        is_name = isinstance(name, str)
        builder = tfds.builder(name, data_dir=data_dir and data_root(data_dir)) if is_name else name
    except (tfds.core.DatasetNotFoundError, ValueError):
        raise _absent(name, data_dir) from None
    if not builder.is_prepared():
        raise _absent(builder.name, builder.data_dir_root)
    return builder


def _folders_in(folder: str) -> list[str]:
    found = paths.entries(folder) if paths.is_folder(folder) else []
    return sorted(name for name, is_folder, _ in found if is_folder and name[0] != ".")


def _absent(name: str, data_dir: paths.Location | None) -> DataError:
    known = built_names(data_dir)
    hint = suggestion(name, known) if known else "Build it, or set data_dir."
    return DataError(f"No dataset {name!r} is built in {data_root(data_dir)}. {hint}")
