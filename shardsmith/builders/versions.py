"""Decides which version of a dataset a builder stands for, and which ones come before it."""

from pathlib import Path
from typing import TypeAlias

import tensorflow_datasets as tfds

from shardsmith.errors import DataError
from shardsmith.option_values import check_version, is_version
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths

Version: TypeAlias = tfds.core.Version

FIRST_VERSION = Version("1.0.0")


class UnknownVersion(DataError, AssertionError):
    """Says that a builder cannot stand for a version. TFDS's own error is an assertion."""


def choose_version(
    builder: tfds.core.DatasetBuilder, requested: str | Version | None, root: str
) -> Version | None:
    """Returns the version that a builder stands for, or None if TFDS should pick a declared one.

    Args:
        builder: A builder that knows its name and config.
        requested: The version that the user asked for, if any.
        root: The data dir.
    """
    config = builder.builder_config
    is_declared = declares_version(builder)
    if requested is None:
        folder = paths.as_path(root) / builder.name
        return None if is_declared else _newest_of_ours(folder / config.name if config else folder)
    if str(requested) == "experimental_latest":
        return None
    if not is_version(str(requested).replace("*", "0")):  # TFDS takes patterns such as 1.*.*.
        check_version(requested)
    known = list(map(Version, [builder.canonical_version, *builder.supported_versions]))
    if any(version.match(str(requested)) for version in known):
        return None
    if "*" in str(requested) or (is_declared and Version(requested) < max(known)):
        raise UnknownVersion(
            f"The builder of {builder.name} makes version {max(known)}, and cannot make "
            f"{requested}. Set version to {max(known)} or a higher one."
        )
    return Version(requested)


def declares_version(builder: tfds.core.DatasetBuilder) -> bool:
    """Tells whether a builder's class or config has a version of its own."""
    config = builder.builder_config
    return bool(config and config.version) or builder.VERSION is not FIRST_VERSION


def versions_before(target: Path) -> list[Path]:
    """Returns the folders of the versions below `target`, from the highest down."""
    lower = [name for name in data_dirs.versions_in(target.parent) if Version(name) < target.name]
    return [target.parent / name for name in reversed(lower)]


def version_warnings(builder: tfds.core.DatasetBuilder, was_requested: bool) -> list[str]:
    """Returns what to say of a build that the user may have meant for another version."""
    name, target = builder.name, paths.as_path(builder.data_dir)
    built = data_dirs.versions_in(target.parent)
    if was_requested and built and Version(target.name) < built[-1]:
        return [
            f"Version {built[-1]} is higher, so {name!r} loads that one. To load this build, "
            f"write '{name}:{target.name}'."
        ]
    if not was_requested and len(built) > 1 and target.name == built[-1]:
        return [
            f"No version was set, so this build replaced {target.name}, the newest. To keep a "
            "version, set version to a higher one."
        ]
    return []


def _newest_of_ours(folder: Path) -> Version | None:
    """Returns the highest version in a folder, unless another program built it."""
    built = data_dirs.versions_in(folder)
    if not built or built[-1] == str(FIRST_VERSION):
        return None
    from shardsmith.shards.ownership import is_ours  # Registering the catalog must be quick.

    return Version(built[-1]) if is_ours(folder / built[-1]) else None
