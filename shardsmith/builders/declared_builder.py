"""Holds what a user declares of a dataset: its name, version, source, options and hook.

Registering the catalog imports this module, so it imports the build engine only when needed.
"""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import tensorflow_datasets as tfds

from shardsmith import checksums, upstream
from shardsmith.builders import versions
from shardsmith.builders.config import Config, options_from_tfds
from shardsmith.builders.published_builder import PublishedBuilder
from shardsmith.errors import DataError
from shardsmith.options import Options, check_hook, make_options
from shardsmith.storage import data_dir as data_dirs
from shardsmith.storage import paths

if TYPE_CHECKING:
    import pandas as pd
    from tensorflow_datasets.core.download import DownloadConfig, DownloadManager

    from shardsmith.builders.reference import Reference
    from shardsmith.builders.request import BuildRequest
    from shardsmith.layouts.detection import Source
    from shardsmith.layouts.kinds import LayoutKind
    from shardsmith.layouts.layout import Hook


class DeclaredBuilder(PublishedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Gathers a dataset's settings from its class, its config and its arguments.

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

    # What a build is asked for.

    @property
    def _downloads(self) -> bool:
        """Whether asking for the source may start a download."""
        return bool(self.URLS) or type(self).source is not DeclaredBuilder.source

    @property
    def _hook(self) -> Hook | None:
        """The `transform` keyword, or else the method of that name if a subclass overrides it."""
        if self._given_hook is not None:
            return self._given_hook
        return None if type(self).transform is DeclaredBuilder.transform else self.transform

    def _digest_definitions(self, options: Options) -> dict[str, str]:
        from shardsmith.builders.definitions import digest_definitions

        hooks: dict[str, Any] = {}
        if type(self).source is not DeclaredBuilder.source:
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

    # The hooks of TFDS.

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
