"""The TFDS builder that all of shardsmith's are made from."""

import abc
import dataclasses
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders.config import Config
from shardsmith.builders.planning import Plan, make_plan
from shardsmith.builders.writing import write_shards
from shardsmith.errors import DataError
from shardsmith.options import Options, make_options
from shardsmith.schema.types import Feature, declared_features
from shardsmith.shards.encoder import python_examples
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.publish import publishing
from shardsmith.shards.threads import ThreadRunner, available_cores
from shardsmith.sources.tables import Contents, Source
from shardsmith.tasks import Workspace

_RUN_OPTIONS = ("workers",)  # They never change the result.


class ColumnarBuilder(tfds.core.GeneratorBasedBuilder):
    """A builder with two ways to the same dataset.

    `download_and_prepare` is the fast path. The private hooks of TFDS are left as TFDS expects
    them, so that its own writer, run over `_generate_examples`, is the reference.

    Attributes:
        SOURCE: Where the files are. By default, TFDS's `manual_dir`.
        OPTIONS: Build options. A config's fields override them, and keywords override both.
    """

    VERSION = tfds.core.Version("1.0.0")
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Point --manual_dir at the folder that holds your files."
    SOURCE: ClassVar[Any] = None
    OPTIONS: ClassVar[Mapping[str, Any]] = {}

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
        super().__init__(data_dir=data_dir, config=config, version=version)
        upstream.remember_arguments(self, source=source, name=name, **options)

    def source(self, dl_manager: Any) -> Source:
        """What to read. Override it to download files with TFDS's `dl_manager`."""
        if self.SOURCE is not None:
            return self.SOURCE
        try:
            return Path(dl_manager.manual_dir)
        except AssertionError as error:
            raise DataError(str(error)) from None

    @abc.abstractmethod
    def _open(
        self, source: Source, options: Options, declared: dict[str, Feature], workspace: Workspace
    ) -> Contents:
        """Finds the pieces of a source."""

    def download_and_prepare(
        self,
        *,
        download_dir: Any = None,
        download_config: Any = None,
        file_format: Any = None,
        **tfds_arguments: Any,
    ) -> None:
        config = download_config or tfds.download.DownloadConfig()
        mode = config.download_mode
        if (
            mode == tfds.download.GenerateMode.UPDATE_DATASET_INFO
            or config.max_examples_per_split == 0
        ):
            return super().download_and_prepare(
                download_dir=download_dir, download_config=config, **tfds_arguments
            )
        if self.data_path.exists() and not mode.overwrite_dataset:
            return None
        self.assert_is_not_blocked()
        if "://" in self.data_dir:
            raise DataError(f"data_dir {self.data_dir_root} is not a local path.")
        options = self._options(config, file_format)
        source, download_size = self._source, 0
        if source is None:
            dl_manager = upstream.download_manager(self, download_dir, config)
            source, download_size = self.source(dl_manager), dl_manager.downloaded_size
        with publishing(Path(self.data_dir)) as (draft, scratch):
            info = self._write(source, options, draft, _workspace(options, scratch))
            info.download_size = download_size
            info.write_to_directory(draft)
            upstream.save_default_config(self)
        upstream.adopt_info(self, info)
        return None

    def _write(self, source: Source, options: Options, draft: Path, workspace: Workspace) -> Any:
        plan = self._plan(source, options, workspace)
        info = upstream.blank_info(self)
        _describe(info, plan, options)
        info.set_file_format(options.file_format, override=options.file_format is not None)
        shard_config = tfds.download.DownloadConfig(num_shards=options.num_shards)
        if options.max_shard_size_mb:
            shard_config.max_shard_size = options.max_shard_size_mb << 20
        shards = write_shards(plan, info, shard_config.get_shard_config(), draft, workspace)
        given = {name: value for name, value in options.given().items() if name not in _RUN_OPTIONS}
        Manifest(
            options=json.loads(json.dumps(given, default=str)),
            sources=plan.contents.fingerprints,
            splits=shards,
            skipped_count=plan.contents.skipped_count,
            skipped=plan.contents.skipped,
            notes=plan.contents.notes,
        ).write(draft)
        return info

    def _plan(self, source: Source, options: Options, workspace: Workspace) -> Plan:
        declared = declared_features(options)
        contents = self._open(source, options, declared, workspace)
        return make_plan(contents, declared, options, workspace)

    def _options(self, download_config: Any = None, file_format: Any = None) -> Options:
        """The options from every place that can set them, TFDS's own switches included."""
        config = download_config or tfds.download.DownloadConfig()
        is_limited = config.max_shard_size != tfds.download.DownloadConfig.max_shard_size
        switches = {
            "num_shards": config.num_shards,
            "max_shard_size_mb": max(1, config.max_shard_size >> 20) if is_limited else None,
            "max_examples_per_split": config.max_examples_per_split,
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
            return self.dataset_info_from_configs()
        return tfds.core.DatasetInfo(builder=self)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        if download_config.max_examples_per_split != 0:
            self._split_generators(dl_manager)  # TFDS wants the features before it asks for splits.
        super()._download_and_prepare(dl_manager, download_config)

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, Any]]]:
        if self._reference_plan is None:
            options = self._options()
            self._reference_scratch = tempfile.TemporaryDirectory(prefix="shardsmith-")
            source = self.source(dl_manager) if self._source is None else self._source
            workspace = _workspace(options, Path(self._reference_scratch.name))
            self._reference_plan = self._plan(source, options, workspace)
            _describe(self.info, self._reference_plan, options)
        plan = self._reference_plan
        return {split: self._generate_examples(plan, split) for split in plan.counts}

    def _generate_examples(self, plan: Plan, split: str) -> Iterator[tuple[int, Any]]:
        for part in plan.parts:
            if positions := part.positions.get(split):
                only = dataclasses.replace(part, positions={split: positions})
                for _, examples, _ in only.examples(plan.schema):
                    rows = python_examples(examples, plan.schema.features())
                    yield from zip(positions, rows, strict=True)


def _workspace(options: Options, scratch: Path) -> Workspace:
    return Workspace(ThreadRunner(options.workers or available_cores()), scratch)


def _describe(info: Any, plan: Plan, options: Options) -> None:
    upstream.set_features(info, plan.schema.features())
    info.as_proto.disable_shuffling = not options.shuffle
    if options.supervised_keys:
        upstream.set_supervised_keys(info, tuple(options.supervised_keys))
