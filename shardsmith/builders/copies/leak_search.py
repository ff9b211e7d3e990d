"""Warns of identical examples in two splits, from digests that a build keeps for later appends."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.builders.copies import leaks
from shardsmith.builders.copies.comparison import only_columns
from shardsmith.builders.copies.digesting import (
    FileDigests,
    digest_batch,
    digest_examples,
    digest_files_of,
)
from shardsmith.builders.copies.kept_digests import (
    DIGEST_BYTES,
    DigestFile,
    count_digests,
    join_digests,
    usable_digests,
)
from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import splits_at
from shardsmith.builders.copies.sieve import deal_suspects
from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import list_some
from shardsmith.schema.schema import Schema
from shardsmith.shards.manifest import DIGESTS_SUFFIX, IndexFile, Manifest
from shardsmith.shards.shuffle.runs import RankedRecords
from shardsmith.storage import paths

_COMPARED_MEMO = "compared columns"

DigestsBySplit: TypeAlias = dict[str, list[IndexFile]]


class Recorded(NamedTuple):
    """Names a scratch file with the digests of the examples that one part gave one split."""

    split: str
    file: str
    examples: int


class StoredDigests(NamedTuple):
    """Holds the sound files of digests of the dataset that is appended to."""

    folder: Path
    files: DigestsBySplit

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> Self:
        """Checks the files that a manifest lists."""
        files = {split: usable_digests(folder, own) for split, own in manifest.digests.items()}
        return cls(folder, {split: own for split, own in files.items() if own})

    def link(self, added: DigestsBySplit, draft: Path) -> DigestsBySplit:
        """Puts the files into a draft, and returns them with those that an append wrote."""
        names = [file.name for own in self.files.values() for file in own]
        paths.link_files({draft / name: self.folder / name for name in names})
        splits = self.files | added
        return {split: self.files.get(split, []) + added.get(split, []) for split in splits}


@dataclasses.dataclass(frozen=True)
class DigestRecorder:
    """Digests the features in `content`: of rows as they are encoded, and of files beforehand."""

    content: Schema

    @classmethod
    def of(cls, plan: Plan, workspace: Workspace) -> Self | None:
        """Returns the recorder, or None if there is nothing to find."""
        splits = {*plan.counts, *(workspace.earlier.counts if workspace.earlier else ())}
        if not (len(splits) > 1 and plan.counts and plan.comparison.may_leak):
            return None
        if not tuning.warns_of_leaks:
            return None
        # Stored features come back in any order, which could make another medium the first.
        memos = workspace.earlier.memos if workspace.earlier else {}
        names = memos.get(_COMPARED_MEMO, list(plan.comparison.content.table.fields))
        workspace.findings.memos[_COMPARED_MEMO] = names
        return cls(only_columns(plan.schema, names))

    def record(self, split: str, examples: pa.StructArray, path: Path) -> Recorded:
        """Saves the digests of some examples in a file that is named after `path`."""
        return _save(split, digest_examples(examples, self.content), path)

    def record_all(self, plan: Plan, workspace: Workspace) -> list[Recorded]:
        """Saves the digests of every example, in a pass that knows files by their fingerprints."""
        names = list(self.content.table.fields)
        files = digest_files_of(plan.parts, plan.comparison, names, workspace)
        tasks = [
            Task(
                partial(self._record_part, part, own, workspace.new_path("digests")),
                part.rows if own else part.size,
            )
            for part, own in zip(plan.parts, files, strict=True)
        ]
        return [each for own in workspace.run("Comparing", tasks) for each in own]

    def _record_part(self, part: Part, files: FileDigests, path: Path) -> list[Recorded]:
        return [
            _save(split, digest_batch(batch, rows, self.content, files), path)
            for split, rows, batch in part.batches()
        ]


def keep_digests(
    recorded: Iterable[Recorded], folder: Path, segment: int, workspace: Workspace
) -> DigestsBySplit:
    """Joins what the parts recorded into one file in `folder` for each split."""
    counts: dict[str, dict[str, int]] = {}
    for split, file, examples in recorded:
        counts.setdefault(split, {})[file] = examples
    tasks = [
        Task(
            partial(join_digests, folder / f"{split}-{segment:05}{DIGESTS_SUFFIX}", own),
            DIGEST_BYTES * sum(own.values()),
            is_io_bound=True,
        )
        for split, own in counts.items()
    ]
    files = workspace.run("Comparing", tasks)
    return {split: [file] for split, file in zip(counts, files, strict=True)}


def warn_of_leaks(
    folder: Path, added: DigestsBySplit, stored: StoredDigests, plan: Plan, workspace: Workspace
) -> None:
    """Adds a warning for each pair of splits that share examples, unless both are stored."""
    splits = list(plan.counts)
    held = _list_files(folder, {split: added[split] for split in splits}, 0)
    streamed = _list_files(stored.folder, stored.files, len(splits))
    if not streamed:  # The largest split need not be held.
        held.sort(key=lambda file: file.examples)
        streamed.append(held.pop())
    piles, runs = deal_suspects(held, streamed, workspace)
    found = leaks.add_up(piles.with_repeats(runs, partial(_count_in_pile, len(splits)), workspace))

    names = ExampleNames(plan.parts, plan.comparison.has_files)
    advice = plan.comparison.leak_advice
    locate = partial(names.locate, splits)
    among_new = {
        pair: leak._replace(copy=locate(leak.copy), original=locate(leak.original))
        for pair, leak in found.items()
        if pair[0] < len(splits)
    }
    sentences = leaks.describe_leaks(among_new, splits, names, "identical to", advice)
    splits += stored.files
    sentences += [
        f"{splits[later]} gains {names.counted(leak.examples)} identical to one stored in "
        f"{splits[earlier]}{names.single(locate(leak.copy), leak.examples)} {advice}"
        for (earlier, later), leak in found.items()
        if (earlier, later) not in among_new and splits[earlier] != splits[later]
    ]
    for sentence in sentences + _describe_uncompared(stored, plan, workspace):
        workspace.findings.warn(sentence)


def _save(split: str, digests: np.ndarray, path: Path) -> Recorded:
    file = f"{path}.{split}"
    paths.write_bytes(file, digests.view(np.uint8).data)
    return Recorded(split, file, len(digests))


def _list_files(
    folder: Path, files: Mapping[str, list[IndexFile]], first_number: int
) -> list[DigestFile]:
    return [
        DigestFile(folder / file.name, number, count_digests(file))
        for number, own in enumerate(files.values(), first_number)
        for file in own
    ]


def _count_in_pile(first_stored: int, repeats: RankedRecords) -> leaks.Leaks:
    digests, addresses, _ = repeats
    is_new = splits_at(addresses) < first_stored
    among_new = leaks.count_leaks(digests[is_new], addresses[is_new])
    return among_new | leaks.count_stored_leaks(digests, addresses, first_stored)


def _describe_uncompared(stored: StoredDigests, plan: Plan, workspace: Workspace) -> list[str]:
    """Returns a sentence if a split lacks digests that those of another had to be compared with."""
    lacking = [
        split
        for split, count in (workspace.earlier.counts if workspace.earlier else {}).items()
        if plan.counts.keys() - {split}
        and sum(map(count_digests, stored.files.get(split, ()))) < count
    ]
    sentence = (
        f"Appended examples were not compared with all those stored in {list_some(lacking)}, "
        "since the dataset lacks their digests. To find copies in two splits, build once without "
        "append."
    )
    return [sentence] if lacking else []
