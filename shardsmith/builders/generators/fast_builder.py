"""The base class that gives an existing TFDS builder the fast writer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from shardsmith.builders import tfds_rules
from shardsmith.builders.config import options_from_tfds
from shardsmith.builders.published_builder import PublishedBuilder
from shardsmith.options import make_options
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths

if TYPE_CHECKING:
    from tensorflow_datasets.core.download import DownloadConfig


class FastBuilder(PublishedBuilder, skip_registration=True):  # type: ignore[call-arg]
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

    def _build_or_reuse(
        self,
        download_dir: paths.Location | None,
        config: DownloadConfig,
        file_format: str | tfds.core.FileFormat | None,
        overwrites: bool,
    ) -> None:
        from shardsmith.builders import staleness

        target = self._published_folder
        options = make_options(options_from_tfds(config, file_format or self.info.file_format))
        is_reusable = self.is_prepared() and not (
            staleness.lost_files(target) or staleness.is_unwanted_trial(target, options)
        )
        if is_reusable and not overwrites:
            self._warn_if_stale()
            return
        from shardsmith.builders.generators.building import build_generated

        build_generated(self, config, options, download_dir)
        self._is_staleness_checked = True

    def _warn_if_stale(self) -> None:
        from shardsmith.builders import staleness

        if not self._is_staleness_checked and tfds_rules.is_buildable(self):
            self._is_staleness_checked = True
            staleness.warn_if_generators_changed(self)
