"""One build from start to end: fingerprints, plan, shards, manifest, and the swap into place."""

import contextlib
import dataclasses
import errno
import importlib.metadata
import json
import logging
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
import xxhash

from shardsmith import upstream
from shardsmith.builders import staleness
from shardsmith.builders.plan import Plan, make_plan, trial_note
from shardsmith.builders.writing import write_shards
from shardsmith.core.tasks import Runner, Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.layouts.layout import Layout
from shardsmith.options import Options
from shardsmith.shards import formats
from shardsmith.shards.manifest import FILE_NAME, LaterFormat, Manifest
from shardsmith.shards.publish import is_published, publish, work_folder
from shardsmith.shards.runners.journal import Journal
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.shards.shuffle import runs
from shardsmith.sources.fingerprints import Fingerprint, fingerprint_files, fingerprint_table
from shardsmith.storage import paths
from shardsmith.storage.lookup_file import write_lookups

log = logging.getLogger("shardsmith")


@dataclasses.dataclass(frozen=True)
class Job:
    source: Any
    layout: Layout
    options: Options
    info: Any  # A `DatasetInfo` to fill in.
    has_hook: bool  # Then the result depends on code, of which there is no fingerprint.

    def run(self, target: Path, only_if_changed: bool) -> bool:
        """Returns whether it built."""
        with _naming_a_full_disk(target), work_folder(target) as work:
            run = _runner(self.options, work)
            sources = self._fingerprints(run)
            if only_if_changed and is_published(target) and not self.has_hook:
                if not (reasons := self._reasons_to_rebuild(target, sources, run)):
                    return False
                log.info("Rebuilding: %s", " ".join(reasons))
            draft, workspace = self._resumed(work, sources, run)
            try:
                with _naming_lost_scratch(work):
                    manifest = self._write(draft, sources, workspace)
            finally:  # A file that changes under a reader can look like any other fault.
                _refuse_changed(sources)
            manifest.write(draft)
            publish(draft, target, work)
        return True

    def _fingerprints(self, run: Runner) -> list[Fingerprint]:
        return fingerprint_files(self.layout.files, run) + [
            fingerprint_table(each.location, each.rows) for each in self.layout.frames
        ]

    def _reasons_to_rebuild(
        self, target: Path, sources: list[Fingerprint], run: Runner
    ) -> list[str]:
        try:
            old = Manifest.read(target)
        except LaterFormat:
            raise
        except DataError:
            if paths.exists(target / FILE_NAME) or _maker(target).startswith("shardsmith."):
                return [f"{FILE_NAME} is missing or damaged."]
            raise DataError(
                f"{target} holds a dataset that another program built. "
                "Set another name, or remove that folder."
            ) from None
        named = {"source": old.source}, {"source": staleness.recorded_source(self.source)}
        reasons = staleness.changed_options(old.options, staleness.recorded_options(self.options))
        reasons += staleness.changed_options(*named) or staleness.changed_sources(
            old.sources, sources
        )
        return reasons or old.damage(target, run)

    def _resumed(
        self, work: Path, sources: list[Fingerprint], run: Runner
    ) -> tuple[Path, Workspace]:
        """The draft and the scratch files of an interrupted build of just this, or new ones."""
        can_resume = not self.has_hook and not self.layout.frames
        request = [
            importlib.metadata.version("shardsmith"),
            runs.FORMAT,
            str(work),
            self.layout.files,
            staleness.recorded_source(self.source),
            staleness.recorded_options(self.options),
            [each.digest for each in sources],
        ]
        key = xxhash.xxh3_64_hexdigest(json.dumps(request).encode())
        folder = work / (key if can_resume else uuid.uuid4().hex)
        draft, journal = folder / "draft", Journal(run, folder)
        if not paths.exists(draft) or paths.exists(draft / FILE_NAME):
            paths.remove_folder(work)
        elif journal.is_intact(draft):
            log.info("Resuming an interrupted build.")
        else:
            log.info("Starting over: an interrupted build left damaged files.")
            paths.remove_folder(work)
        paths.make_folder(draft)
        sizes = {each.name: each.size for each in sources}
        return draft, Workspace(journal if can_resume else run, folder, sizes=sizes)

    def _write(self, draft: Path, sources: list[Fingerprint], workspace: Workspace) -> Manifest:
        info, options = self.info, self.options
        plan = make_plan(self.layout.open(workspace), options, workspace)
        fill_info(info, plan, options)
        info.set_file_format(options.file_format, override=options.file_format is not None)
        shard_config = tfds.download.DownloadConfig(num_shards=options.num_shards)
        if options.max_shard_size_mb:
            shard_config.max_shard_size = options.max_shard_size_mb << 20
        shards = write_shards(plan, info, shard_config.get_shard_config(), draft, workspace)
        info.write_to_directory(str(draft))
        if plan.lookups:
            write_lookups(draft, plan.lookups)
        names = {name for name, _, _ in paths.entries(draft) if not name.endswith(paths.UNFINISHED)}
        others = names - {shard.name for split in shards.values() for shard in split}
        return Manifest(
            source=staleness.recorded_source(self.source),
            options=staleness.recorded_options(options),
            sources=sources,
            splits=shards,
            metadata={name: formats.checksum(draft / name) for name in sorted(others)},
            skipped_count=workspace.findings.problem_count,
            skipped=workspace.findings.problems,
            notes=workspace.findings.notes,
        )


def fill_info(info: Any, plan: Plan, options: Options) -> None:
    upstream.set_features(info, plan.schema.features())
    info.as_proto.disable_shuffling = not options.shuffle
    if plan.supervised_keys:
        upstream.set_supervised_keys(info, plan.supervised_keys)
    if most := options.max_examples_per_split:
        trial = trial_note(most)
        info.as_proto.description = f"{trial}\n\n{info.description}".strip()


def _maker(folder: Path) -> str:
    """The module of the builder that made a dataset."""
    with contextlib.suppress(ValueError):
        return json.loads(paths.read_bytes(folder / "dataset_info.json")).get("moduleName", "")
    return ""


def _runner(options: Options, work: Path) -> Runner:
    if options.beam_options is None:
        return ThreadRunner(options.workers)
    from shardsmith.shards.runners.beam import BeamRunner

    return BeamRunner.of(options.beam_options, options.workers, work)


def _refuse_changed(sources: list[Fingerprint]) -> None:
    def is_unchanged(source: Fingerprint) -> bool:
        try:
            return source.stamp is None or paths.stamp(source.name) == (source.size, source.stamp)
        except FileNotFoundError:
            return False

    if changed := [each.name for each in sources if not is_unchanged(each)]:
        raise DataError(
            f"Sources changed during the build: {list_some(changed, width=200)}. "
            "Build again when nothing is writing to them."
        ) from None


@contextlib.contextmanager
def _naming_lost_scratch(work: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if not str(error.filename).startswith(f"{work}/"):
            raise
        raise DataError(f"The scratch file {error.filename} is gone. Build again.") from None


@contextlib.contextmanager
def _naming_a_full_disk(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DataError(
            f"Cannot write to {target.parent}: {error.strerror}. A build needs room for twice "
            "the dataset, beside any earlier one. Free some, or set data_dir."
        ) from None
