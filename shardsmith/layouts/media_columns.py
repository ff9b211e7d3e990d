"""Has a medium inspect the files of examples, and rejects those that it cannot use."""

import itertools
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind, UnreadableFile, list_some
from shardsmith.layouts.examples import FileExamples, MediaColumn
from shardsmith.layouts.ledger.entries import recall_facts
from shardsmith.options import Options
from shardsmith.sources.fingerprints import digest_content
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.medium import Facts, Media
from shardsmith.storage import paths

PARSED_FOLDER = "parsed"  # Within scratch: what inspecting keeps for loading.
_MEMORY_PER_FILE_BYTE = 6  # What parsing a text grid takes. A compressed image may take more.
_FILES_PER_TASK = 512


def add_media(
    examples: FileExamples, media: Media, files: Sequence[SourceFile], workspace: Workspace
) -> FileExamples:
    """Adds a feature, given each example's file.

    A file that examples share is read once, and one that an earlier dataset has is not read.
    """
    # Where the build will stop anyway, it names the faults of files with no row too.
    checks_all = media.options.unmatched == "error" or workspace.is_dry_run
    checked = files if checks_all else itertools.compress(files, examples.is_kept)
    distinct = list({file.location: file for file in checked}.values())
    recalled = recall_facts(workspace.earlier, media.name)
    sizes = {
        file.location: size_of(file, workspace) for file in distinct if file.name not in recalled
    }

    inspected = iter(_inspect_files(media, list(sizes), list(sizes.values()), workspace))
    results = [recalled.get(file.name) or next(inspected) for file in distinct]
    usable = _keep_usable(media, distinct, results, recalled, workspace)

    facts = [usable.get(file.location) for file in files]
    file_sizes = np.array([sizes.get(file.location, 0) for file in files])
    examples = examples.without(index for index, known in enumerate(facts) if known is None)
    return examples.with_media(MediaColumn(media, files, file_sizes, facts))


def refuse_idle_options(media: Sequence[Media], options: Options) -> None:
    """Raises an error if an option is set that none of the media has a use for."""
    for name in options.given():
        if media and all(name in medium.idle_options for medium in media):
            raise DataError(
                f"{name} does not apply to {media[0].name!r}, which is read as {media[0].kind}. "
                "Leave it out."
            )


def size_of(file: SourceFile, workspace: Workspace) -> int:
    """Returns a file's size, which the build mostly knows already."""
    return workspace.sizes.get(paths.absolute(file.location)) or paths.size(file.location)


def _inspect_files(
    media: Media, locations: list[str], sizes: list[int], workspace: Workspace
) -> list[Facts | UnreadableFile]:
    tasks = []
    for group, size in group_by_size(sizes, tuning.file_piece_bytes, _FILES_PER_TASK):
        scratch_file = (
            None if workspace.is_dry_run else workspace.new_path(f"{PARSED_FOLDER}/values")
        )
        inspect = partial(_inspect, media, locations[group], sizes[group], scratch_file)
        tasks.append(Task(inspect, size, memory=_MEMORY_PER_FILE_BYTE * max(sizes[group])))
    results: list[Facts | UnreadableFile] = []
    for facts, digests in workspace.run(f"Checking {media.name}", tasks):
        results += facts
        workspace.digests.update(digests)
    return results


def _inspect(
    media: Media, locations: list[str], sizes: list[int], scratch_file: Path | None
) -> tuple[Sequence[Facts | UnreadableFile], dict[str, str]]:
    """Inspects files, and digests those that it fetches from a store, which saves a later read."""
    with paths.holding(dict(zip(locations, sizes, strict=True))) as contents:
        facts = media.inspect(locations, sizes, scratch_file)
    return facts, {location: digest_content(content) for location, content in contents.items()}


def _keep_usable(
    media: Media,
    files: list[SourceFile],
    results: list[Facts | UnreadableFile],
    old_names: Collection[str],
    workspace: Workspace,
) -> dict[str, Facts]:
    """Returns the facts of the usable files, by location, and reports the others."""
    readable, usable, problems = [], {}, []
    for file, result in zip(files, results, strict=True):
        if isinstance(result, UnreadableFile):
            problems.append(Problem(file.name, str(result), kind=ProblemKind.BAD_FILE))
        else:
            readable.append(file)
            usable[file.location] = result
    if readable:
        wrong = media.wrong_shapes(readable, list(usable.values()))
        if workspace.earlier and any(readable[index].name in old_names for index in wrong):
            outvoting = (file.name for index, file in enumerate(readable) if index not in wrong)
            raise workspace.earlier.refusal(
                f"New files of {media.name!r} differ in shape or type from those in the dataset: "
                f"{list_some(name for name in outvoting if name not in old_names)}."
            )
        for index, reason in wrong.items():
            problems.append(Problem(readable[index].name, reason, kind=ProblemKind.WRONG_SHAPE))
            del usable[readable[index].location]
    workspace.findings.add_problems(problems)
    if kept := [file for file in readable if file.location in usable]:
        for warning in media.warnings(kept, list(usable.values())):
            workspace.findings.warn(warning)
    return usable
