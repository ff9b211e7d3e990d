"""The TFDS builder that all of shardsmith's are made from."""

import contextlib
import dataclasses
import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders import staleness
from shardsmith.builders.config import Config
from shardsmith.builders.pipeline import Job, fill_info
from shardsmith.builders.plan import Plan, make_plan
from shardsmith.checksums import checksums_path
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.detection import Source, find_layout
from shardsmith.layouts.layout import Hook, Layout
from shardsmith.options import Options, make_options
from shardsmith.shards.encode.encoder import python_examples
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.publish import is_published
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.storage import paths
from shardsmith.storage.data_dir import data_root


class ColumnarBuilder(tfds.core.GeneratorBasedBuilder):
    """A builder with two ways to the same dataset.

    `download_and_prepare` is the fast path. The private hooks of TFDS are left as TFDS expects
    them, so that its own writer, run over `_generate_examples`, is the reference.

    Attributes:
        SOURCE: Where the files are. By default, TFDS's `manual_dir`.
        URLS: Or else files to download, by the names that the options know them by.
        OPTIONS: Build options. A config's fields override them, and keywords override both.
        HOMEPAGE: Of the data.
        LICENSE: Of the data.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Point --manual_dir at the folder that holds your files."
    SOURCE: ClassVar[Any] = None
    URLS: ClassVar[Mapping[str, str]] = {}
    OPTIONS: ClassVar[Mapping[str, Any]] = {}
    HOMEPAGE: ClassVar[str | None] = None
    LICENSE: ClassVar[str | None] = None
    _finder: ClassVar[Any]  # A `Finder`.

    def __init__(
        self,
        source: "Source | None" = None,
        *,
        name: str | None = None,
        data_dir: Any = None,
        config: Any = None,
        version: Any = None,
        **options: Any,
    ) -> None:
        if name is not None:
            self._take_name(name)
        if isinstance(options.get("file_format"), tfds.core.FileFormat):
            options["file_format"] = options["file_format"].value
        make_options(options)  # A mistake is clearer here than from inside TFDS.
        self._source, self._keywords = source, options
        self._reference_scratch: tempfile.TemporaryDirectory[str] | None = None
        self._reference_plan: Plan | None = None
        data_dir = data_dir and data_root(data_dir)
        self._is_checked = False  # Against its sources.
        try:
            super().__init__(data_dir=data_dir, config=config, version=version)
        except Exception:  # TFDS reads the dataset's metadata here, which a build can repair.
            manifest = self._manifest() if "_data_dir" in vars(self) else None
            if not (manifest and manifest.damage(paths.as_path(self.data_dir), ThreadRunner())):
                raise
        upstream.remember_arguments(self, source=source, name=name, **options)

    def source(self, dl_manager: Any) -> Source:
        """What to read. Override it to download files with TFDS's `dl_manager`."""
        if self.URLS:
            return _downloaded(self.URLS, dl_manager)
        if self.SOURCE is not None:
            return self.SOURCE
        try:
            return os.fspath(dl_manager.manual_dir)
        except AssertionError as error:
            raise DataError(str(error)) from None

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Override it to change, add or drop the rows and columns of a batch of the table."""
        return frame

    def download_and_prepare(
        self,
        *,
        download_dir: Any = None,
        download_config: Any = None,
        file_format: Any = None,
        **tfds_arguments: Any,
    ) -> None:
        config = download_config or tfds.download.DownloadConfig()
        mode = tfds.download.GenerateMode(config.download_mode)
        if (
            mode == tfds.download.GenerateMode.UPDATE_DATASET_INFO
            or config.max_examples_per_split == 0
        ):
            return super().download_and_prepare(
                download_dir=download_dir, download_config=config, **tfds_arguments
            )
        options = self._options(config, file_format)
        exists = is_published(paths.as_path(self.data_dir))
        if mode.overwrite_dataset or not exists or self._is_outgrown_trial(options, config):
            self._build(download_dir, config, options, only_if_changed=not mode.overwrite_dataset)
        else:
            self._warn_if_stale(config)
        return None

    def _build(
        self, download_dir: Any, config: Any, options: Options, only_if_changed: bool
    ) -> bool:
        """Returns whether there was anything to do."""
        self.assert_is_not_blocked()
        info = upstream.blank_info(self)
        if (source := self._source) is None:
            dl_manager = upstream.download_manager(self, download_dir, config)
            source, info.download_size = self.source(dl_manager), dl_manager.downloaded_size
        job = Job(source, self._layout(source, options), options, info, self._hook is not None)
        has_built = job.run(paths.as_path(self.data_dir), only_if_changed)
        if not has_built:
            info.read_from_directory(self.data_dir)
        upstream.save_default_config(self)
        upstream.adopt_info(self, info)
        self._is_checked = True
        return has_built

    def as_dataset(self, *arguments: Any, **keywords: Any) -> Any:
        self._warn_if_stale()  # `tfds.load` asks a builder nothing else about data that exists.
        return super().as_dataset(*arguments, **keywords)

    def as_data_source(self, *arguments: Any, **keywords: Any) -> Any:
        self._warn_if_stale()
        return super().as_data_source(*arguments, **keywords)

    def _is_outgrown_trial(self, options: Options, config: Any) -> bool:
        manifest = self._manifest()
        trial = manifest and manifest.options.get("max_examples_per_split")
        can_build = self._downloads or self._files_at_hand(options, config) is not None
        return trial not in (None, options.max_examples_per_split) and can_build

    def _warn_if_stale(self, config: Any = None) -> None:
        if self._is_checked or not (manifest := self._manifest()):
            return
        self._is_checked = True
        options = self._options(config)
        if found := staleness.staleness(manifest, options, self._files_at_hand(options, config)):
            logging.getLogger("shardsmith").warning(
                "%s is reused as it was built. %s To bring it up to date, use tfds build "
                "--overwrite, or GenerateMode.REUSE_CACHE_IF_EXISTS.",
                self.name,
                " ".join(found),
            )

    def _files_at_hand(self, options: Options, config: Any) -> list[str] | None:
        """None if the source is unknown, or is not on this machine."""
        for source in (self._source, self.SOURCE, config and config.manual_dir):
            if source is not None and not self._downloads:
                with contextlib.suppress(DataError):
                    return self._layout(source, options).files
        return None

    def _manifest(self) -> Manifest | None:
        with contextlib.suppress(DataError, OSError):
            return Manifest.read(paths.as_path(self.data_dir))
        return None

    @property
    def _downloads(self) -> bool:
        return bool(self.URLS) or type(self).source is not ColumnarBuilder.source

    @property
    def _hook(self) -> Hook | None:
        return None if type(self).transform is ColumnarBuilder.transform else self.transform

    def _layout(self, source: Source, options: Options) -> Layout:
        return find_layout(source, options, self._hook, type(self)._finder)

    def _options(self, download_config: Any = None, file_format: Any = None) -> Options:
        """The options from every place that can set them, TFDS's own switches included."""
        config = download_config or tfds.download.DownloadConfig()
        is_limited = config.max_shard_size != tfds.download.DownloadConfig.max_shard_size
        switches = {
            "num_shards": config.num_shards,
            "max_shard_size_mb": max(1, config.max_shard_size >> 20) if is_limited else None,
            "max_examples_per_split": config.max_examples_per_split,
            "beam_options": config.beam_options
            or (config.beam_runner and {"runner": config.beam_runner}),
            "file_format": file_format and tfds.core.FileFormat.from_value(file_format).value,
        }
        return make_options(
            self.OPTIONS,
            self.builder_config.given() if isinstance(self.builder_config, Config) else {},
            {name: value for name, value in self._keywords.items() if value is not None},
            {name: value for name, value in switches.items() if value},
        )

    def _take_name(self, name: str) -> None:
        """Builds where `tfds.load(name)` will look, even if one of our classes has that name."""
        self.name = name
        if name in tfds.list_builders(with_community_datasets=False):
            registered = tfds.builder_cls(name)
            self.VERSION, self.BUILDER_CONFIGS = registered.VERSION, registered.BUILDER_CONFIGS[:1]

    def _info(self) -> Any:
        has_folder = type(self).__module__.endswith("_dataset_builder")
        if has_folder and "name" not in vars(self):
            return self.dataset_info_from_configs(homepage=self.HOMEPAGE, license=self.LICENSE)
        return tfds.core.DatasetInfo(builder=self, homepage=self.HOMEPAGE, license=self.LICENSE)

    @tfds.core.utils.classproperty
    @classmethod
    def _checksums_path(cls: Any) -> Any:
        """The catalog's are in one folder. Another builder's lie beside it, as TFDS has them."""
        if cls.__module__.startswith("shardsmith.datasets."):
            return tfds.core.Path(checksums_path(cls.name))
        return super()._checksums_path

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        if download_config.max_examples_per_split != 0:
            self._split_generators(dl_manager)  # TFDS wants the features before it asks for splits.
        super()._download_and_prepare(dl_manager, download_config)

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Any]]]:
        if self._reference_plan is None:
            options = self._options()
            self._reference_scratch = tempfile.TemporaryDirectory(prefix="shardsmith-")
            source = self.source(dl_manager) if self._source is None else self._source
            workspace = Workspace(ThreadRunner(options.workers), Path(self._reference_scratch.name))
            contents = self._layout(source, options).open(workspace)
            self._reference_plan = make_plan(contents, options, workspace)
            fill_info(self.info, self._reference_plan, options)
        plan = self._reference_plan
        return {split: self._generate_examples(plan, split) for split in plan.counts}

    def _generate_examples(self, plan: Plan, split: str) -> Iterator[tuple[int, Any]]:
        for part in plan.parts:
            if positions := part.positions.get(split):
                only = dataclasses.replace(part, positions={split: positions})
                for _, examples, _ in only.examples(plan.schema):
                    rows = python_examples(examples, plan.schema.features())
                    yield from zip(positions, rows, strict=True)


def _downloaded(urls: Mapping[str, str], dl_manager: Any) -> Listing:
    try:
        found = dl_manager.download(dict(urls))
    except tfds.download.download_manager.NonMatchingChecksumError as error:
        raise DataError(f"A download is not the file that was pinned. {error}") from None
    except (tfds.download.DownloadError, OSError) as error:
        raise DataError(
            f"A download failed: {error}\nTry again, or put the file in manual_dir."
        ) from None
    files = [SourceFile(name, os.fspath(path), is_named=True) for name, path in found.items()]
    return Listing(os.fspath(dl_manager.download_dir), files)
