"""Finds every example that has an identical or a near copy. Of rows, it holds no others."""

import dataclasses
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.builders.copies.comparison import Comparison
from shardsmith.builders.copies.digesting import (
    FileDigests,
    digest_batch,
    digest_files_of,
    digest_labels,
)
from shardsmith.builders.copies.piles import DigestPiles, addresses_of, splits_at
from shardsmith.builders.part import Part
from shardsmith.core.linking import link
from shardsmith.core.tasks import Task, Workspace
from shardsmith.layouts.splits.from_rows import Fractions
from shardsmith.shards.shuffle.runs import RankedRecords, Run

# `key` stands for the group of `split_by`, and is 0 for none.
_DIGESTS = ("exact", "loose", "context", "labels", "masks", "key")
_DETAILS = np.dtype([("address", "i8"), *((name, "u8") for name in _DIGESTS)])


class Copies(NamedTuple):
    """Lists examples, with those that take precedence first.

    Attributes:
        details: Each one's address and digests.
        groups: The first example that a chain of copies ties each one to.
        originals: An earlier example that each one is itself a copy of, or else itself.
    """

    details: np.ndarray
    groups: np.ndarray
    originals: np.ndarray

    def conflicts(self) -> np.ndarray:
        """Returns the copies that have the inputs of an earlier example, and other labels."""
        own, firsts = self.details, self.details[self.with_same_inputs()]
        has_other_mask = (own["exact"] == firsts["exact"]) & (own["masks"] != firsts["masks"])
        return np.flatnonzero((own["labels"] != firsts["labels"]) | has_other_mask)

    def with_same_inputs(self) -> np.ndarray:
        """Returns, for each example, the first copy of its original that has its context too."""
        _, contexts = np.unique(self.details["context"], return_inverse=True)
        return first_equal(self.originals * len(contexts) + contexts)


@dataclasses.dataclass(frozen=True)
class CopySearch:
    """Reads all the examples, and compares them.

    Attributes:
        comparison: What is compared.
        splits: The splits, in their usual order.
        fractions: What divided the rows of the parts that have a divider, if fractions did.
    """

    comparison: Comparison
    splits: list[str]
    fractions: Fractions | None = None

    def run(self, parts: Sequence[Part], workspace: Workspace) -> Copies:
        """Returns the copies among the examples of some parts."""
        if self.comparison.content.loaders:
            details, signatures = self._describe_media(parts, workspace)
        else:
            details, signatures = self._find_repeated_rows(parts, workspace), None
        drawn = self.fractions.shares if self.fractions else ()
        order = _by_precedence(details["address"], self.splits, drawn)
        details = details[order]
        same = first_equal(details["loose"])
        likeness = self.comparison.likeness
        if likeness is None or signatures is None:
            return Copies(details, same, same)
        signatures = signatures[order]
        alike = likeness.group_copies(signatures)
        groups = link(alike, np.arange(len(same)), same)
        return Copies(details, groups, likeness.find_originals(signatures, alike)[same])

    def _describe_media(
        self, parts: Sequence[Part], workspace: Workspace
    ) -> tuple[np.ndarray, np.ndarray]:
        media = [name for name in self.comparison.content.loaders if "/" not in name]
        files = digest_files_of(parts, self.comparison, media, workspace)
        tasks = [
            Task(partial(self._describe, number, part, files[number]), part.size)
            for number, part in enumerate(parts)
        ]
        details, signatures = zip(*workspace.run("Comparing", tasks), strict=True)
        return np.concatenate(details), np.concatenate(signatures)

    def _find_repeated_rows(self, parts: Sequence[Part], workspace: Workspace) -> np.ndarray:
        piles = DigestPiles.of(parts, workspace)
        tasks = [
            Task(partial(self._deal, number, part, piles, workspace.new_path("digests")), part.size)
            for number, part in enumerate(parts)
        ]
        runs = list(workspace.run("Comparing", tasks))
        return np.concatenate(list(piles.with_repeats(runs, _details_of, workspace)))

    def _deal(self, number: int, part: Part, piles: DigestPiles, path: Path) -> Run:
        details, _ = self._describe(number, part, {})
        return piles.deal(path, details["loose"].copy(), details["address"].copy(), details)

    def _describe(
        self, number: int, part: Part, files: FileDigests
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the details and the signature of each example of a part."""
        comparison = self.comparison
        content, likeness = comparison.content, comparison.likeness
        all_details, signatures = [], []
        for split, rows, batch in part.batches():
            digest = partial(digest_batch, batch, rows, files=files)
            details = np.zeros(len(rows), _DETAILS)
            details["address"] = addresses_of(number, rows, self.splits.index(split))
            details["exact"] = exact = digest(content)
            details["loose"] = exact if content.loaders else digest(content, is_loose=True)
            details["context"] = digest(comparison.context, is_loose=True)
            details["labels"] = digest_labels(batch, comparison.labels)
            details["masks"] = digest(comparison.masks)
            keys = self.fractions.key_points(batch) if self.fractions and part.divider else None
            details["key"] = 0 if keys is None else keys
            all_details.append(details)
            if likeness:
                [medium] = content.table.fields
                signatures.append(likeness.signatures(batch.columns[medium].values))
        return np.concatenate(all_details), np.concatenate(signatures or [np.empty(0, np.uint8)])


def first_equal(values: np.ndarray) -> np.ndarray:
    """Returns the position of the first value that equals each."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


def _by_precedence(addresses: np.ndarray, splits: list[str], drawn: Collection[str]) -> np.ndarray:
    """Orders examples by split and then as in the source. Splits that were drawn count as one."""
    ranks = np.array([0 if split in drawn else 1 + rank for rank, split in enumerate(splits)])
    return np.lexsort((addresses, ranks[splits_at(addresses)]))


def _details_of(repeats: RankedRecords) -> np.ndarray:
    records = repeats.records
    items = np.lib.stride_tricks.sliding_window_view(records.data, _DETAILS.itemsize)
    return items[records.starts].view(_DETAILS).ravel()
