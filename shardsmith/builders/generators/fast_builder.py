"""The base class that gives an existing TFDS builder the fast writer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from shardsmith.builders import tfds_rules
from shardsmith.builders.config import options_from_tfds
from shardsmith.options import make_options
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths, tfds_paths
from shardsmith.storage.tfds_files import INFO_FILE

if TYPE_CHECKING:
    from tensorflow_datasets.core.download import DownloadConfig


class FastBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Builds what `tfds.core.GeneratorBasedBuilder` does, in the same order, with a faster writer.

    Change your builder's base class, and nothing else:

        class Reviews(shardsmith.FastBuilder):
            def _info(self): ...
            def _split_generators(self, dl_manager): ...
            def _generate_examples(self, path): ...
    """

    _is_staleness_checked = False

    def __init__(self, *, data_dir: paths.Location | None = None, **tfds_arguments: Any) -> None:
        root = data_dirs.data_root(data_dir)
        super().__init__(data_dir=root if data_dir else None, **tfds_arguments)

    def download_and_prepare(
        self,
        *,
        download_dir: paths.Location | None = None,
        download_config: DownloadConfig | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        **tfds_arguments: Any,
    ) -> None:
        """Builds the dataset. As in TFDS, one that exists is reused, with a warning if stale."""
        from shardsmith.builders import staleness
        from shardsmith.shards.publish import recording_metadata

        self.assert_is_not_blocked()
        target = paths.as_path(self.data_dir)
        config = download_config or tfds.download.DownloadConfig()
        mode = tfds.download.GenerateMode(config.download_mode)
        if mode == tfds.download.GenerateMode.UPDATE_DATASET_INFO:
            with recording_metadata(target):
                super().download_and_prepare(download_config=config, **tfds_arguments)
            return
        options = make_options(options_from_tfds(config, file_format or self.info.file_format))
        is_reusable = self.is_prepared() and not (
            staleness.lost_files(target) or staleness.is_unwanted_trial(target, options)
        )
        if is_reusable and not mode.overwrite_dataset:
            self._warn_if_stale()
            return
        from shardsmith.builders.generators.building import build_generated

        build_generated(self, config, options, download_dir)
        self._is_staleness_checked = True

    def is_prepared(self) -> bool:
        """Tells whether the dataset has been built."""
        return paths.exists(paths.as_path(self.data_dir) / INFO_FILE)

    def as_dataset(self, *arguments: Any, **keywords: Any) -> Any:
        """Returns what TFDS's `as_dataset` does, after a warning if the dataset is stale."""
        tfds_paths.check_loadable(self.data_dir)
        self._warn_if_stale()
        return super().as_dataset(*arguments, **keywords)

    def as_data_source(self, *arguments: Any, **keywords: Any) -> Any:
        """Returns what TFDS's `as_data_source` does, after a warning if the dataset is stale."""
        tfds_paths.check_loadable(self.data_dir)
        self._warn_if_stale()
        return super().as_data_source(*arguments, **keywords)

    def _warn_if_stale(self) -> None:
        from shardsmith.builders import staleness

        if not self._is_staleness_checked and tfds_rules.is_buildable(self):
            self._is_staleness_checked = True
            staleness.warn_if_generators_changed(self)
