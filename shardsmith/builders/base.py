"""The TFDS builder that those of tables, images and pairs are made from.

Registering the catalog imports this module, and must be quick. So the methods import the build
engine when they need it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import tensorflow_datasets as tfds

from shardsmith import checksums, upstream
from shardsmith.builders import tfds_rules, versions
from shardsmith.builders.config import Config, options_from_tfds
from shardsmith.builders.published_builder import PublishedBuilder
from shardsmith.errors import DataError, StoreError
from shardsmith.options import Options, check_hook, make_options
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths, remembered

if TYPE_CHECKING:
    import pandas as pd
    from tensorflow_datasets.core.download import DownloadConfig, DownloadManager

    from shardsmith.builders.reference import KeyedExample, Reference
    from shardsmith.builders.request import BuildRequest
    from shardsmith.layouts.detection import Source
    from shardsmith.layouts.kinds import LayoutKind
    from shardsmith.layouts.layout import Hook


class ColumnarBuilder(PublishedBuilder):
    """Builds one dataset in either of two ways.

    `download_and_prepare` is the fast path. The private hooks of TFDS are left as TFDS expects
    them, so that its own writer, run over `_generate_examples`, is the reference.

    Attributes:
        SOURCE: Where the files are. The default is TFDS's `manual_dir`.
        URLS: Files to download in place of SOURCE, each under the name that options call it by.
        OPTIONS: Build options. A config's fields override them, and keywords override both.
        HOMEPAGE: The URL of the data's home page.
        LICENSE: The data's licence.
    """

    VERSION = versions.FIRST_VERSION
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Point --manual_dir at the folder that holds your files."
    SOURCE: ClassVar[Any] = None
    URLS: ClassVar[Mapping[str, str]] = {}
    OPTIONS: ClassVar[Mapping[str, Any]] = {}
    HOMEPAGE: ClassVar[str | None] = None
    LICENSE: ClassVar[str | None] = None
    _LAYOUT_KIND: ClassVar[LayoutKind]
    name: str = ""  # TFDS names each class, and the `name` argument renames one builder.

    def __init__(
        self,
        source: Source | None = None,
        *,
        name: str | None = None,
        data_dir: paths.Location | None = None,
        config: str | tfds.core.BuilderConfig | None = None,
        version: str | tfds.core.Version | None = None,
        transform: Hook | None = None,
        **options: Any,
    ) -> None:
        if name is not None:
            self._take_name(name)
        if isinstance(options.get("file_format"), tfds.core.FileFormat):
            options["file_format"] = options["file_format"].value
        make_options(options)  # A mistake is clearer here than from inside TFDS.
        check_hook(transform)
        self._given_hook = transform
        self._source = source
        self._keywords = options
        self._reference: Reference | None = None
        self._is_staleness_checked = False
        self._has_default_name = False
        self._is_unreadable = False
        if version is None:
            version = self.OPTIONS.get("version")
        self._names_version = version is not None
        self._root = root = data_dirs.data_root(data_dir)
        try:
            super().__init__(data_dir=root if data_dir else None, config=config, version=version)
        except Exception:  # TFDS reads the dataset's metadata here, which a build can repair.
            from shardsmith.builders import staleness

            if not (
                upstream.has_data_dir(self)
                and staleness.has_damaged_metadata(self._published_folder)
            ):
                raise
            self._is_unreadable = True
        upstream.remember_arguments(self, source=source, name=name, transform=transform, **options)

    # What a subclass may override.

    def source(self, dl_manager: DownloadManager) -> Source:
        """Returns what to read. Override it to download files with TFDS's `dl_manager`."""
        if self.URLS:
            from shardsmith.builders.downloads import download

            return download(self.URLS, dl_manager)
        if self.SOURCE is not None:
            return self.SOURCE
        try:
            return os.fspath(dl_manager.manual_dir)
        except AssertionError as error:
            raise DataError(str(error)) from None

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Override it to change, add or drop the rows and columns of a batch of the table."""
        return frame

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

    # What both paths need.

    @property
    def _downloads(self) -> bool:
        """Whether asking for the source may start a download."""
        return bool(self.URLS) or type(self).source is not ColumnarBuilder.source

    @property
    def _hook(self) -> Hook | None:
        """The `transform` keyword, or else the method of that name if a subclass overrides it."""
        if self._given_hook is not None:
            return self._given_hook
        return None if type(self).transform is ColumnarBuilder.transform else self.transform

    def _digest_definitions(self, options: Options) -> dict[str, str]:
        from shardsmith.builders.definitions import digest_definitions

        hooks: dict[str, Any] = {}
        if type(self).source is not ColumnarBuilder.source:
            hooks["source"] = self.source
        if self._hook is not None:
            hooks["transform"] = self._hook
        return digest_definitions(hooks, options, self.OPTIONS, self.URLS)

    def _request(self, source: Source, options: Options) -> BuildRequest:
        """Finds the layout of a source, and returns the request to build it."""
        from shardsmith.builders.request import BuildRequest
        from shardsmith.layouts.detection import find_layout

        return BuildRequest(
            source,
            find_layout(source, options, self._hook, self._LAYOUT_KIND),
            options,
            take_definitions=functools.partial(self._digest_definitions, options),
            has_hook=self._hook is not None,
            has_default_name=self._has_default_name,
        )

    def _inheriting_request(self, source: Source, options: Options) -> BuildRequest:
        """Returns the request to build a source with the class ids that this version inherits."""
        from shardsmith.builders.inheriting import classes_to_keep

        # While TFDS's own writer runs, the builder's folder is a temporary one beside the real one.
        inherited = classes_to_keep(self._published_folder.parent / str(self.version))
        return dataclasses.replace(self._request(source, options), inherited=inherited)

    def _options(
        self,
        config: DownloadConfig | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
    ) -> Options:
        """Merges the options from every place that can set them, TFDS's own switches included."""
        return make_options(
            self.OPTIONS,
            self.builder_config.given() if isinstance(self.builder_config, Config) else {},
            {name: value for name, value in self._keywords.items() if value is not None},
            options_from_tfds(config or tfds.download.DownloadConfig(), file_format),
        )

    def _take_name(self, name: str) -> None:
        """Builds where `tfds.load(name)` will look, even if one of our classes has that name."""
        self.name = name
        if name in tfds.list_builders(with_community_datasets=False):
            registered = tfds.builder_cls(name)
            self.VERSION = registered.VERSION
            self.BUILDER_CONFIGS = registered.BUILDER_CONFIGS[:1]

    # The hooks of TFDS. The last three are the reference path.

    def _pick_version(self, requested_version: str | tfds.core.Version | None) -> tfds.core.Version:
        if chosen := versions.choose_version(self, requested_version, self._root):
            self.canonical_version = chosen
        return super()._pick_version(requested_version)

    def _info(self) -> tfds.core.DatasetInfo:
        """Returns the metadata that needs no source. A build adds the features."""
        has_metadata_files = type(self).__module__.endswith("_dataset_builder")
        is_renamed = "name" in vars(self)
        if has_metadata_files and not is_renamed:
            return self.dataset_info_from_configs(homepage=self.HOMEPAGE, license=self.LICENSE)
        return tfds.core.DatasetInfo(builder=self, homepage=self.HOMEPAGE, license=self.LICENSE)

    @tfds.core.utils.classproperty
    @classmethod
    def _checksums_path(cls: Any) -> Any:
        """Finds the catalog's checksums in one folder, and another builder's beside its code."""
        if cls.__module__.startswith("shardsmith.datasets."):
            return tfds.core.Path(checksums.checksums_path(cls.name))
        return super()._checksums_path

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
