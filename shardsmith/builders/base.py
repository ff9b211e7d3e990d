"""The TFDS builder that those of tables, images and pairs are made from.

Registering the catalog imports this module, and must be quick. So the methods import the build
engine when they need it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders import tfds_rules, versions
from shardsmith.builders.declared_builder import DeclaredBuilder
from shardsmith.errors import DataError, StoreError
from shardsmith.options import Options
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths, remembered

if TYPE_CHECKING:
    from tensorflow_datasets.core.download import DownloadConfig, DownloadManager

    from shardsmith.builders.reference import KeyedExample, Reference


class ColumnarBuilder(DeclaredBuilder):
    """Builds one dataset in either of two ways.

    `download_and_prepare` is the fast path. The private hooks of TFDS are left as TFDS expects
    them, so that its own writer, run over `_generate_examples`, is the reference.
    """

    # The fast path.

    def _build_or_reuse(
        self,
        download_dir: paths.Location | None,
        config: DownloadConfig,
        file_format: str | tfds.core.FileFormat | None,
        overwrites: bool,
    ) -> None:
        from shardsmith.builders import staleness

        options = self._options(config, file_format)
        if overwrites or options.append or not self.is_prepared():
            self._build(download_dir, config, options, only_if_changed=not overwrites)
            return
        lost = staleness.lost_files(self._published_folder)
        is_unusable = bool(lost) or staleness.is_unwanted_trial(self._published_folder, options)
        if is_unusable and self._can_build(options, config):
            self._build(download_dir, config, options, only_if_changed=True)
        else:
            staleness.warn_of_lost_files(self.name, lost)
            self._warn_if_stale(config)

    def is_prepared(self) -> bool:
        """Tells whether the dataset has been built, and its metadata can be read."""
        return not self._is_unreadable and super().is_prepared()

    @remembered.listings()
    @remembered.parsings()
    def _build(
        self,
        download_dir: paths.Location | None,
        config: DownloadConfig,
        options: Options,
        only_if_changed: bool,
    ) -> bool:
        """Runs the pipeline, brings `info` up to date, and returns whether anything was built."""
        from shardsmith.builders.pipeline import run_build
        from shardsmith.builders.staleness import SourcesTouched
        from shardsmith.shards.publish import recording_metadata

        tfds_rules.check_buildable(self)
        info = upstream.blank_info(self)
        source = self._source
        if source is None:
            dl_manager = tfds_rules.download_manager(self, download_dir, config)
            source = self.source(dl_manager)
            info.download_size = dl_manager.downloaded_size
        warnings = self._warnings(info, config, options)
        request = dataclasses.replace(self._inheriting_request(source, options), warnings=warnings)
        try:
            has_built = run_build(request, info, self._published_folder, only_if_changed)
        except SourcesTouched:
            logging.getLogger("shardsmith").info("Starting over, since a source was touched.")
            download_size, info = info.download_size, upstream.blank_info(self)
            info.download_size = download_size
            has_built = run_build(request, info, self._published_folder, only_if_changed)
        upstream.adopt_info(self, info)
        self._is_staleness_checked = True
        self._is_unreadable = False
        if not has_built:
            with contextlib.suppress(OSError):  # The data dir may be read-only.
                upstream.save_default_config(self)
            return False
        upstream.save_default_config(self)
        if upstream.has_post_hook(self):  # Else the manifest need not be read again.
            with recording_metadata(self._published_folder):
                upstream.run_post_hook(self)
        return True

    def _warnings(
        self, info: tfds.core.DatasetInfo, config: DownloadConfig, options: Options
    ) -> list[str]:
        """Returns what a build should say of this builder's class and arguments."""
        warnings = tfds_rules.ignored_settings(self, ColumnarBuilder, info, options)
        warnings += tfds_rules.pitfalls(config, options)
        is_renamed = "name" in vars(self)
        if is_renamed and (other := data_dirs.folder_in_the_way(self, self._names_version)):
            warnings.append(f"tfds.load opens {other} in place of this build. Set another name.")
        if self._names_version or not (options.append or versions.declares_version(self)):
            warnings += versions.version_warnings(self, self._names_version)
        return warnings

    def _can_build(self, options: Options, config: DownloadConfig) -> bool:
        """Tells whether the code makes this version, and its source can be had."""
        if not tfds_rules.is_buildable(self):
            return False
        return self._downloads or self._files_at_hand(options, config) is not None

    @remembered.listings()
    def _warn_if_stale(self, config: DownloadConfig | None = None) -> None:
        """Warns, at most once, if the dataset differs from what a build would make."""
        from shardsmith.builders import staleness
        from shardsmith.shards.manifest import read_manifest

        if self._is_unreadable:
            raise DataError(f"The metadata in {self.data_dir} is damaged. Run its build again.")
        if self._is_staleness_checked or not tfds_rules.is_buildable(self):
            return
        manifest = read_manifest(self._published_folder)
        if manifest is None:
            return
        self._is_staleness_checked = True
        options = self._options(config)
        files = self._files_at_hand(options, config)
        digests = self._digest_definitions(options)
        if files is None and not self._downloads:  # Its options may name another machine's paths.
            digests.pop("class", None)
        # Sources in a store that this machine cannot use are like those that it does not have.
        with contextlib.suppress(DataError, StoreError):
            staleness.warn_if_stale(self.name, manifest, options, files, digests)

    def _files_at_hand(self, options: Options, config: DownloadConfig | None) -> list[str] | None:
        """Returns the source's files, or None if it is unknown or is not on this machine."""
        if self._downloads:
            return None
        manual_dir = config.manual_dir if config else None
        for source in (self._source, self.SOURCE, manual_dir):
            if source is not None:
                with contextlib.suppress(DataError, StoreError):
                    return self._request(source, options).layout.files
        return None

    # The reference path.

    def _download_and_prepare(
        self, dl_manager: DownloadManager, download_config: DownloadConfig
    ) -> None:
        if download_config.max_examples_per_split != 0:
            self._split_generators(dl_manager)  # TFDS wants the features before it asks for splits.
        super()._download_and_prepare(dl_manager, download_config)

    def _split_generators(self, dl_manager: DownloadManager) -> dict[str, Iterator[KeyedExample]]:
        from shardsmith.builders.reference import Reference

        if self._reference is None:
            options = self._options()
            source = self.source(dl_manager) if self._source is None else self._source
            self._reference = Reference(self._inheriting_request(source, options), self.info)
        reference = self._reference
        return {split: self._generate_examples(reference, split) for split in reference.splits}

    def _generate_examples(self, reference: Reference, split: str) -> Iterator[KeyedExample]:
        yield from reference.examples(split)
