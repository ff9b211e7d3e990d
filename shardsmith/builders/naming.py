"""Chooses and checks the name of a dataset."""

import itertools
import os
import re
from pathlib import Path

import tensorflow_datasets as tfds

from shardsmith.builders.base import ColumnarBuilder
from shardsmith.errors import DataError
from shardsmith.layouts.detection import Source
from shardsmith.option_values import is_version
from shardsmith.sources import archives
from shardsmith.sources.tables.annotations.yolo.finding import YAML_SUFFIXES

_GLOB_CHARACTER = re.compile(r"[*?\[]")
# TFDS turns CamelCase into snake_case when it loads, and would look in another folder.
_VALID_NAME = re.compile(r"[a-z][a-z0-9_]*")


def name_of(source: Source) -> str:
    """Returns the default name of a dataset: that of its source's file or folder."""
    if not isinstance(source, str | os.PathLike):
        raise DataError("This source has no name of its own. Set name.")
    path = Path(source).expanduser().resolve()
    while not path.exists() and _GLOB_CHARACTER.search(str(path)):
        path = path.parent
    if path.stem in ("data", "dataset") and path.suffix in YAML_SUFFIXES:
        path = path.parent
    if path.is_dir() or archives.is_archive(path.name):
        return _to_valid_name(archives.without_suffix(path.name))
    return _to_valid_name(Path(path.name.removesuffix(".gz")).stem)


def free_name(name: str) -> str:
    """Returns `name`, or one like it if `tfds.load(name)` would open another dataset."""
    taken = set(tfds.list_builders(with_community_datasets=False))
    taken -= {builder.name for builder in _subclasses(ColumnarBuilder)}
    numbered = (f"my_{name}{number}" for number in itertools.count(1))
    candidates = itertools.chain([name, f"my_{name}"], numbered)
    return next(candidate for candidate in candidates if candidate not in taken)


def check_name(name: str) -> None:
    """Refuses a name under which `tfds.load` would not find the dataset."""
    bare_name, _, version = name.partition(":")
    if is_version(version):
        raise DataError(
            f"A name holds no version. Set name to {bare_name} and version to {version}."
        )
    if not _VALID_NAME.fullmatch(name):
        raise DataError(
            f"{name!r} cannot name a dataset: use lower-case letters, digits and '_', "
            f"as in {_to_valid_name(name)!r}."
        )
    alternative = free_name(name)
    if alternative != name:
        raise DataError(
            f"TFDS has its own dataset named {name!r}, and tfds.load would open that one. "
            f"Set name to a free one, such as {alternative!r}."
        )


def is_catalog_name(name: str) -> bool:
    """Tells whether one of the datasets that come with shardsmith has this name."""
    return any(
        builder.name == name and builder.__module__.startswith("shardsmith.datasets.")
        for builder in _subclasses(ColumnarBuilder)
    )


def _to_valid_name(text: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
    if name[:1].isalpha():
        return name
    return f"data_{name}".rstrip("_")


def _subclasses(parent: type[ColumnarBuilder]) -> list[type[ColumnarBuilder]]:
    """Returns the subclasses of a builder, at any depth."""
    descendants = []
    for child in parent.__subclasses__():
        descendants += [child, *_subclasses(child)]
    return descendants
