"""Builds, or only checks, the dataset of any `GeneratorBasedBuilder`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import DownloadConfig

from shardsmith import upstream
from shardsmith.builders import definitions, tfds_rules, trials
from shardsmith.builders.draft import metadata_checksums
from shardsmith.builders.generators.drafting import Draft
from shardsmith.builders.memory_faults import explaining_lack_of_memory
from shardsmith.builders.request import recorded_options
from shardsmith.builders.scratch import scratch_folder, temporary_scratch
from shardsmith.builders.write_faults import explaining_write_faults
from shardsmith.core.findings import Findings, log_stored_warnings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.shards.manifest import Manifest, Shard
from shardsmith.shards.ownership import check_replaceable
from shardsmith.shards.publish import recording_metadata, work_folder
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths

Builder: TypeAlias = tfds.core.GeneratorBasedBuilder


def build_generated(
    builder: Builder,
    config: DownloadConfig,
    options: Options,
    download_dir: paths.Location | None = None,
) -> None:
    """Builds a dataset beside any earlier one, and swaps it into place."""
    tfds_rules.check_buildable(builder)
    target = paths.as_path(builder.data_dir)
    own_scratch = scratch_folder(target, options)
    with (
        explaining_lack_of_memory(),
        explaining_write_faults(target, own_scratch),
        work_folder(target, own_scratch) as work,
        _starting_afresh(builder, config, options),
    ):
        check_replaceable(target, [])
        for folder in {work, own_scratch or work}:  # A generator cannot resume.
            paths.remove_folder(folder)
        draft = work / "draft"
        workspace = Workspace(ThreadRunner(options.workers), (own_scratch or work) / "scratch")
        digests_before = definitions.digest_generators(builder)
        shards = _write_draft(builder, config, options, download_dir, draft, workspace)
        digests_after = definitions.digest_generators(builder)
        findings = workspace.findings
        trials.warn_of_hidden_dataset(target, options.max_examples_per_split, findings)
        Manifest(
            source=f"{type(builder).__module__}.{type(builder).__qualname__}",
            options=recorded_options(options),
            sources=[],
            splits=shards,
            metadata=metadata_checksums(draft, shards),
            skipped_count=0,
            skipped=[],
            notes=findings.notes,
            warnings=findings.warnings,
            definitions=definitions.record(digests_before, digests_after),
        ).write(draft)
        trials.publish_keeping_full(draft, target, work, options.max_examples_per_split)
    builder.info.update_data_dir(builder.data_dir)
    upstream.save_default_config(builder)
    log_stored_warnings(builder.name, findings.warnings)
    with recording_metadata(target):
        upstream.run_post_hook(builder)


def try_generated(builder: Builder, config: DownloadConfig, options: Options) -> Findings:
    """Builds a dataset in a scratch folder, and keeps only the builder's info and the findings."""
    with temporary_scratch(options) as scratch, _starting_afresh(builder, config, options):
        workspace = Workspace(ThreadRunner(options.workers), scratch / "scratch")
        _write_draft(builder, config, options, None, scratch / "draft", workspace)
    return workspace.findings


def _write_draft(
    builder: Builder,
    config: DownloadConfig,
    options: Options,
    download_dir: paths.Location | None,
    draft: Path,
    workspace: Workspace,
) -> dict[str, list[Shard]]:
    dl_manager = tfds_rules.download_manager(builder, download_dir, config)
    for sentence in tfds_rules.pitfalls(config, options):
        workspace.findings.warn(sentence)
    try:
        return Draft(builder, options, draft, workspace).write(dl_manager, config)
    except AssertionError as error:
        if not str(error).startswith("Manual directory"):  # TFDS has no class for this error.
            raise
        raise DataError(f"{error}\nOr set manual_dir to the folder that has the files.") from None


@contextlib.contextmanager
def _starting_afresh(builder: Builder, config: DownloadConfig, options: Options) -> Iterator[None]:
    """Clears the builder's info of an earlier dataset, and puts that back if the block fails."""
    earlier = dict(vars(builder.info))
    info = upstream.blank_info(builder)
    info.set_file_format(options.file_format or builder.info.file_format, override=True)
    if config.nondeterministic_order:
        info.set_nondeterministic_order(True)
    upstream.adopt_info(builder, info)
    try:
        yield
    except BaseException:
        vars(builder.info).update(earlier)
        raise
