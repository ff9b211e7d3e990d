"""Holds a builder to what TFDS's own `download_and_prepare` would, and says where it cannot."""

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.options import Options
from shardsmith.storage import paths, tfds_paths

_LOCAL_DOWNLOADS = "~/tensorflow_datasets/downloads"
_UNCALLED_METHODS = (
    "_download_and_prepare",
    "_split_generators",
    "_generate_splits",
    "_generate_examples",
    "_example_writer",
)


def is_buildable(builder: tfds.core.DatasetBuilder) -> bool:
    """Tells whether a builder's code makes its version, and does not just read it."""
    is_current = builder.version in (builder.canonical_version, max(builder.versions))
    return is_current and not builder.version.tfds_version_to_prepare


def check_buildable(builder: tfds.core.DatasetBuilder) -> None:
    """Refuses to store the present code's result as an old version, with TFDS's kinds of error."""
    builder.assert_is_not_blocked()
    if commit := builder.version.tfds_version_to_prepare:
        raise AssertionError(
            f"{builder.info.full_name} can only be generated using TFDS code synced @ {commit} "
            "or earlier. Use that code, or another version of the dataset."
        )
    if not is_buildable(builder):
        raise ValueError(
            f"{builder.info.full_name} is too old for its builder, so it cannot be generated. "
            f"Ask for version {builder.canonical_version}, or use the builder's earlier code."
        )


def download_manager(
    builder: tfds.core.DatasetBuilder,
    download_dir: paths.Location | None,
    config: tfds.download.DownloadConfig,
) -> tfds.download.DownloadManager:
    """Returns a builder's download manager, with a folder that TFDS can work in."""
    if download_dir is None and not tfds_paths.tensorflow_reads(builder.data_dir):
        download_dir = paths.as_path(_LOCAL_DOWNLOADS)  # TFDS unpacks with TensorFlow.
    tfds_paths.teach_tfds(config.manual_dir or "")
    return upstream.download_manager(builder, download_dir, config)


def ignored_settings(
    builder: tfds.core.DatasetBuilder, base: type, info: tfds.core.DatasetInfo, options: Options
) -> list[str]:
    """Returns a warning for each thing that a subclass tells TFDS, and that a build does not heed.

    Args:
        builder: The builder.
        base: The class whose methods are shardsmith's own.
        info: What the builder's `_info` returns.
        options: The options of the build.
    """
    subclass = type(builder)
    warnings = [
        f"{subclass.__name__} overrides {name}, which a build does not call. "
        "Move that code to source or transform, or subclass FastBuilder."
        for name in _UNCALLED_METHODS
        if getattr(subclass, name) is not getattr(base, name)
    ]
    if info.features is not None and not options.features:
        warnings.append(
            f"The features in {subclass.__name__}._info are not used. Set features in OPTIONS."
        )
    if info.disable_shuffling and options.shuffle:
        warnings.append(
            f"disable_shuffling in {subclass.__name__}._info is not used. "
            "Set shuffle to False in OPTIONS."
        )
    return warnings


def pitfalls(config: tfds.download.DownloadConfig, options: Options) -> list[str]:
    """Returns a warning for each switch that will not do what its user expects."""
    warnings = []
    if config.min_shard_size != tfds.download.DownloadConfig.min_shard_size:
        warnings.append("TFDS's min_shard_size is not used. Set num_shards or max_shard_size_mb.")
    if options.file_format == "parquet":
        warnings.append(
            "tfds.data_source reads Parquet shards whole, so a slice such as train[90%:] gives "
            "rows from outside it. Set file_format to array_record, or use only whole splits."
        )
    return warnings
