"""Describes a built dataset in a few lines."""

import json
import shlex

import tensorflow_datasets as tfds

from shardsmith.cli import terminal
from shardsmith.errors import counted, list_some
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.mask_classes import mask_class_names
from shardsmith.schema.types import describe, is_label
from shardsmith.shards.manifest import FILE_NAME, Manifest, Segment
from shardsmith.storage import paths
from shardsmith.storage.data_dir import versions_in
from shardsmith.storage.tfds_paths import tensorflow_reads

_FEATURES_SHOWN = 30
_SEGMENTS_SHOWN = 5
_SKIPPED_SHOWN = 5
_CLASSES_SHOWN = 5
_CLASS_NAME_WIDTH = 30


def describe_build(builder: tfds.core.DatasetBuilder, with_data_dir: bool) -> str:
    """Returns what a build made, what it noted and skipped, and how to load the dataset.

    Args:
        builder: The builder of a dataset that shardsmith built.
        with_data_dir: Whether the line that loads it has to name its folder.
    """
    manifest = Manifest.read(paths.as_path(builder.data_dir))
    skipped = [str(problem) for problem in manifest.skipped]
    skipped = _shorten(skipped, _SKIPPED_SHOWN, manifest.skipped_count, FILE_NAME)
    sections = splits_and_features(builder.info) | {
        "Segments": _describe_segments(manifest.segments),
        "Notes": manifest.notes,
        "Warnings": manifest.warnings,
        f"Skipped {manifest.skipped_count:,}": skipped,
        "Load it with": [_loading_code(builder, with_data_dir)] if manifest.splits else [],
    }
    return terminal.format_sections(sections)


def splits_and_features(info: tfds.core.DatasetInfo) -> dict[str, list[str]]:
    """Returns the lines of the sections "Splits" and "Features"."""
    splits = {
        name: f"{counted(split.num_examples, 'example')} in {counted(split.num_shards, 'shard')}"
        for name, split in info.splits.items()
    }
    features = terminal.align(
        {name: _describe_feature(feature) for name, feature in info.features.items()}
    )
    return {
        "Splits": terminal.align(splits),
        "Features": _shorten(features, _FEATURES_SHOWN, len(features), "features.json"),
    }


def _describe_segments(segments: list[Segment]) -> list[str]:
    """Says what the last few builds of an appended dataset added."""
    lines = {
        str(number): ", ".join(f"{count:,} in {split}" for split, count in each.examples.items())
        for number, each in enumerate(segments, 1)
    }
    return terminal.align(lines)[-_SEGMENTS_SHOWN:] if len(segments) > 1 else []


def _describe_feature(feature: tfds.features.FeatureConnector) -> str:
    names = feature.names if is_label(feature) else multi_hot.stored_classes(feature)
    if names := names or mask_class_names(feature):
        return f"{describe(feature)}: {list_some(names, _CLASSES_SHOWN, _CLASS_NAME_WIDTH)}"
    return describe(feature)


def _shorten(lines: list[str], most: int, total: int, file_name: str) -> list[str]:
    """Keeps the first `most` of `total` lines, and says which file has the rest."""
    if total <= most:
        return lines
    return [*lines[:most], f"... and {total - most:,} more in {file_name}"]


def _loading_code(builder: tfds.core.DatasetBuilder, with_data_dir: bool) -> str:
    """Returns a line of Python that loads the dataset's first split."""
    first_split = next(iter(builder.info.splits))
    name, config = builder.name, builder.builder_config
    if config and config is not builder.get_default_builder_config():
        name += f"/{config.name}"
    if len(versions_in(paths.as_path(builder.data_dir).parent)) > 1:
        name += f":{builder.version}"
    arguments = [json.dumps(name), f"split={json.dumps(first_split)}"]
    if with_data_dir:
        folder = paths.absolute(builder.data_dir_root)
        arguments.append(f"data_dir={json.dumps(folder, ensure_ascii=False)}")
    remark = ""
    if not tensorflow_reads(builder.data_dir):
        arguments[2:] = ['data_dir="datasets"']
        url = shlex.quote(f"{builder.data_dir_root}/{builder.name}")
        # Without the flag, `sync` skips a rebuilt shard that has kept its size.
        remark = f"  # After: aws s3 sync --exact-timestamps {url} datasets/{builder.name}"
    function = "data_source" if builder.info.file_format.value == "array_record" else "load"
    return f"tfds.{function}({', '.join(arguments)}){remark}"
