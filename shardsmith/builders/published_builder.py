"""What all of shardsmith's builders do in TFDS's public methods."""

from __future__ import annotations

import abc
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from shardsmith.storage import paths, tfds_paths
from shardsmith.storage.tfds_files import INFO_FILE

if TYPE_CHECKING:
    from tensorflow_datasets.core.download import DownloadConfig


class PublishedBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Publishes its dataset with a manifest, and warns when a stale one is reused."""

    def download_and_prepare(
        self,
        *,
        download_dir: paths.Location | None = None,
        download_config: DownloadConfig | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        **tfds_arguments: Any,
    ) -> None:
        """Builds the dataset. As in TFDS, one that exists is reused, with a warning if stale."""
        from shardsmith.shards.publish import recording_metadata

        self.assert_is_not_blocked()
        config = download_config or tfds.download.DownloadConfig()
        mode = tfds.download.GenerateMode(config.download_mode)
        if mode != tfds.download.GenerateMode.UPDATE_DATASET_INFO:
            self._build_or_reuse(download_dir, config, file_format, mode.overwrite_dataset)
            return
        with recording_metadata(self._published_folder):
            super().download_and_prepare(
                download_dir=download_dir, download_config=config, **tfds_arguments
            )

    def is_prepared(self) -> bool:
        """Tells whether the dataset has been built."""
        # TFDS's own method takes the brackets in a folder's name for a pattern.
        return paths.exists(self._published_folder / INFO_FILE)

    def as_dataset(self, *arguments: Any, **keywords: Any) -> Any:
        """Returns what TFDS's `as_dataset` does, after a warning if the dataset is stale."""
        tfds_paths.check_loadable(self.data_dir)
        self._warn_if_stale()  # `tfds.load` asks a builder nothing else about data that exists.
        return super().as_dataset(*arguments, **keywords)

    def as_data_source(self, *arguments: Any, **keywords: Any) -> Any:
        """Returns what TFDS's `as_data_source` does, after a warning if the dataset is stale."""
        tfds_paths.check_loadable(self.data_dir)
        self._warn_if_stale()
        return super().as_data_source(*arguments, **keywords)

    @property
    def _published_folder(self) -> Path:
        """The folder that the dataset is published in."""
        return paths.as_path(self.data_dir)

    @abc.abstractmethod
    def _build_or_reuse(
        self,
        download_dir: paths.Location | None,
        config: DownloadConfig,
        file_format: str | tfds.core.FileFormat | None,
        overwrites: bool,
    ) -> None:
        """Builds the dataset, unless a usable one exists and is not to be overwritten."""

    @abc.abstractmethod
    def _warn_if_stale(self) -> None:
        """Warns, at most once, if the dataset differs from what a build would make."""
