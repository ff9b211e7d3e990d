"""Checks that a dataset's files are those that its builder describes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow_datasets as tfds

from shardsmith.core.tuning import MB
from shardsmith.errors import DataError
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.storage import paths
from shardsmith.storage.tfds_files import FEATURES_FILE, INFO_FILE, LABELS_SUFFIX

_MANIFEST = "manifest.json"
_SHARDS_KEY = b'"splits": '  # The manifest's list of shards follows the last of these.
_DESCRIPTION_ENDINGS = (INFO_FILE, FEATURES_FILE, LABELS_SUFFIX)

# A manifest is read again with each shard, if it is this small, or this small a part of a shard.
_SMALL_MANIFEST_BYTES = 1 * MB
_SMALL_MANIFEST_SHARE = 0.03


class Witness(NamedTuple):
    """Names a file beside the shards, and a passage that it holds until they are replaced."""

    name: str
    passage: bytes


def check_files(builder: tfds.core.DatasetBuilder, shard_paths: Sequence[str]) -> list[Witness]:
    """Checks a dataset before any record is read, and returns what can tell of a later change.

    Raises:
        DataError: If the builder is of an earlier build, or a local shard has the wrong size.
    """
    if _joins_folders(builder):
        return []
    check_builder_is_current(builder)
    folder = paths.as_path(builder.data_dir)
    manifest = folder / _MANIFEST
    listing, shards = _listed_shards(manifest)
    if not paths.is_remote(folder):  # A request for each shard would delay the first batch.
        _check_sizes(builder.name, shard_paths, shards)

    if shards:
        mean_size = sum(shard["size"] for shard in shards.values()) / len(shards)
        if paths.size(manifest) <= max(_SMALL_MANIFEST_BYTES, _SMALL_MANIFEST_SHARE * mean_size):
            # The checksums outlast a build that gives the same shards, as the rest may not.
            return [Witness(_MANIFEST, listing)]
    names = [entry.name for entry in paths.entries(folder)]
    descriptions = [name for name in sorted(names) if name.endswith(_DESCRIPTION_ENDINGS)]
    witnesses = [Witness(name, paths.read_bytes(folder / name)) for name in descriptions]
    return [witness for witness in witnesses if witness.passage]


def _splits(builder: tfds.core.DatasetBuilder) -> list[tfds.core.SplitInfo]:
    return list(builder.info.splits.values())


def _joins_folders(builder: tfds.core.DatasetBuilder) -> bool:
    """Tells whether a builder joins several datasets, so that no file describes the whole."""
    return any(isinstance(split, tfds.core.splits.MultiSplitInfo) for split in _splits(builder))


def check_builder_is_current(builder: tfds.core.DatasetBuilder) -> None:
    """Raises a DataError if a later build has given a dataset other classes or examples."""
    if _joins_folders(builder):
        return
    folder = paths.as_path(builder.data_dir)
    stored = tfds.core.dataset_info.read_proto_from_builder_dir(builder.data_dir)
    stored_lengths = {split.name: list(split.shard_lengths) for split in stored.splits}
    lengths = {split.name: list(split.shard_lengths) for split in _splits(builder)}
    if lengths != stored_lengths or _has_other_classes(builder.info.features, folder):
        raise DataError(
            f"{builder.name} was built again after this builder was made, and has other classes "
            "or examples. Pass the dataset's name, or the builder that the later build returned."
        )


def _has_other_classes(features: tfds.features.FeatureConnector, folder: Path) -> bool:
    """Tells whether a label's names differ from those in the file where TFDS keeps them."""
    for place, feature, _ in leaf_features(features):
        if not isinstance(feature, tfds.features.ClassLabel):
            continue
        feature_name = "-".join(str(key).replace("/", ".") for key in place)
        path = folder / f"{feature_name}{LABELS_SUFFIX}"
        if not paths.exists(path):
            continue
        # TFDS strips names and drops empty ones, so the space between them is not compared.
        if paths.read_bytes(path).decode().split() != " ".join(feature.names).split():
            return True
    return False


def listed_shards(folder: str) -> dict[str, Any]:
    """Returns what the manifest in a folder, if there is one, says of each shard, by its name."""
    return _listed_shards(paths.as_path(folder) / _MANIFEST)[1]


def _listed_shards(manifest: Path) -> tuple[bytes, dict[str, Any]]:
    """Returns a manifest's list of shards, as written and by name. Both are empty without one."""
    try:
        content = paths.read_bytes(manifest)
        # Only this part is parsed, since a million sources may be listed before it.
        text = content[content.rindex(_SHARDS_KEY) + len(_SHARDS_KEY) :].decode()
        splits, end = json.JSONDecoder().raw_decode(text)
        shards = {shard["name"]: shard for shards in splits.values() for shard in shards}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return b"", {}
    return text[:end].encode(), shards


def _check_sizes(name: str, shard_paths: Sequence[str], shards: dict[str, Any]) -> None:
    for path in shard_paths:
        if not paths.exists(path):
            raise DataError(f"The shard {path} is missing. Copy or build {name} again.")
        check_size(name, path, paths.size(path), shards.get(Path(path).name, {}))


def check_size(name: str, path: str, size: int, listed: dict[str, Any]) -> None:
    """Raises a DataError if a shard has another size than the manifest lists, if it lists one."""
    if size != listed.get("size", size):
        raise DataError(
            f"The shard {path} has {size:,} bytes, but was written with {listed['size']:,}. "
            f"Copy or build {name} again."
        )
