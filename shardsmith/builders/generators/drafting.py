"""Runs a TFDS builder's own code, with the fast writer in the place of TFDS's."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import DownloadConfig, DownloadManager

from shardsmith import upstream
from shardsmith.builders.generators.losses import Losses
from shardsmith.builders.generators.split_writer import SplitWriter
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.options import Options
from shardsmith.shards.manifest import Shard
from shardsmith.storage import paths
from shardsmith.storage.checksums import checksum

_WRITING_METHODS = ("_generate_splits", "_example_writer")


class Draft:
    """Writes the shards and the metadata of a builder's dataset into a folder."""

    def __init__(
        self,
        builder: tfds.core.GeneratorBasedBuilder,
        options: Options,
        folder: Path,
        workspace: Workspace,
    ) -> None:
        self._builder = builder
        self._options = options
        self._folder = folder
        self._workspace = workspace
        self._shards: dict[str, list[Shard]] = {}

    def write(self, dl_manager: DownloadManager, config: DownloadConfig) -> dict[str, list[Shard]]:
        """Fills the folder and the builder's info, and returns the shards of each split."""
        builder, info = self._builder, self._builder.info
        paths.make_folder(self._folder)
        paths.make_folder(self._workspace.scratch)
        stand_ins: dict[str, Any] = {"_data_dir": str(self._folder)}
        if reason := _reason_for_own_writer(builder):
            self._workspace.findings.warn(f"TFDS's own writer wrote the shards, since {reason}.")
        else:
            stand_ins["_generate_splits"] = self._generate_splits
        with upstream.standing_in(builder, stand_ins):
            upstream.generate_dataset(builder, dl_manager, config)
            info.download_size = dl_manager.downloaded_size
            info.write_to_directory(str(self._folder))
        return {
            str(name): self._shards.get(name) or self._describe_shards(split)
            for name, split in info.splits.items()
        }

    def _generate_splits(
        self, dl_manager: DownloadManager, download_config: DownloadConfig
    ) -> list[tfds.core.SplitInfo]:
        """Stands in for TFDS's method of this name."""
        builder, info, findings = self._builder, self._builder.info, self._workspace.findings
        generators = upstream.split_generators(builder, dl_manager)
        if info.features is None:
            raise DataError(f"{type(builder).__name__}._info has no features. Declare them.")
        losses = Losses()
        splits = {}
        for name, examples in generators.items():
            if isinstance(examples, Iterable):
                writer = SplitWriter(str(name), info, download_config, self._workspace, losses)
                self._shards[name] = writer.write(examples, self._options, self._folder)
                splits[name] = info.splits[name]
        for sentence in losses.warnings.values():
            findings.warn(sentence)

        if on_beam := {name: each for name, each in generators.items() if name not in splits}:
            written = upstream.write_splits(builder, on_beam, dl_manager, download_config)
            splits |= {split.name: split for split in written}
            findings.note(f"TFDS's Beam writer wrote {list_some(map(str, on_beam))}.")
            if self._options.max_examples_per_split is not None:
                findings.warn("max_examples_per_split does not limit a Beam transform.")
        return [splits[name] for name in generators]

    def _describe_shards(self, split: tfds.core.SplitInfo) -> list[Shard]:
        """Describes the shards that TFDS wrote. They have no index."""
        return [
            Shard(name, length, paths.size(self._folder / name), checksum(self._folder / name))
            for name, length in zip(split.filenames, split.shard_lengths, strict=True)
        ]


def _reason_for_own_writer(builder: tfds.core.GeneratorBasedBuilder) -> str | None:
    for name in _WRITING_METHODS:
        if getattr(type(builder), name) is not getattr(tfds.core.GeneratorBasedBuilder, name):
            return f"{type(builder).__name__} overrides {name}"
    if "pipeline" in inspect.signature(builder._split_generators).parameters:
        return "_split_generators takes a Beam pipeline"
    return None
