"""Divides records by the top bits of their ranks, in levels, until each pile fits in memory.

A task deals what it has into a limited number of piles, and writes them as one run. So however
large the data is, a level costs a fixed number of reads, files and results for each task.

Nothing here depends on what the records hold. Their ranks only need to be hashes, and those of
one rank always share a pile.
"""

import itertools
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.shards.shuffle.runs import RANK_BITS, Pile, Run, write_run
from shardsmith.storage import paths

INDEX_BYTES = 32  # What a record takes in memory, beyond its bytes in a run.


class Partition:
    """Holds the runs that were dealt by the same bits.

    Attributes:
        files: The path of each run.
        bits: The bits of rank, counted from the top. All the records agree in those above them.
        piles: The piles that have any records, in order of rank.
        is_too_coarse: Whether a pile does not fit in memory, though more bits might divide it.
    """

    def __init__(self, runs: Iterable[Run], bits: range) -> None:
        files, segments = zip(*runs, strict=True)
        self.files = np.array(files, object)
        self.bits = bits
        piles = (Pile(self.files, column) for column in np.stack(segments).T)
        self.piles = [pile for pile in piles if len(pile)]
        self.is_too_coarse = bits.stop < RANK_BITS and any(
            len(pile) > 1 and _memory(pile).sum() > tuning.pile_bytes for pile in self.piles
        )


def choose_bits(memory: int, scratch: Path, first_bit: int = 0) -> range:
    """Returns the bits by which to deal records that take about so many bytes of memory."""
    most = tuning.remote_fan_out_bits if paths.is_remote(scratch) else tuning.fan_out_bits
    wanted = (memory // min(tuning.small_pile_bytes, tuning.pile_bytes)).bit_length()
    return range(first_bit, min(first_bit + min(wanted, most), RANK_BITS))


def refine(partition: Partition, workspace: Workspace) -> list[Partition]:
    """Deals piles again until they fit in memory. Returns the partitions in order of rank."""
    partitions = [partition]
    while any(each.is_too_coarse for each in partitions):
        partitions = _run_level(partitions, workspace)
    return partitions


class _Deal(NamedTuple):
    """Holds the tasks that make a partition of one pile."""

    bits: range
    tasks: list[Task[Run]]


def _run_level(partitions: list[Partition], workspace: Workspace) -> list[Partition]:
    """Replaces each coarse partition. Even its small piles are dealt, so that its runs can go."""
    deals = {
        partition: [_plan_deal(pile, partition.bits.stop, workspace) for pile in partition.piles]
        for partition in partitions
        if partition.is_too_coarse
    }
    tasks = [task for deal in itertools.chain(*deals.values()) for task in deal.tasks]
    runs = iter(list(workspace.run("Shuffling", tasks)))  # The runner must get to its end.
    paths.remove_files(file for partition in deals for file in partition.files)

    finer = []
    for partition in partitions:
        if partition not in deals:
            finer.append(partition)
        for deal in deals.get(partition, ()):
            finer.append(Partition(itertools.islice(runs, len(deal.tasks)), deal.bits))
    return finer


def _plan_deal(pile: Pile, first_bit: int, workspace: Workspace) -> _Deal:
    """Cuts a pile into tasks that each fit in memory."""
    memory = _memory(pile).tolist()
    bits = choose_bits(sum(memory), workspace.scratch, first_bit)
    tasks = [
        Task(partial(_deal_again, pile.in_runs(runs), bits, workspace.new_path("run")), size)
        for runs, size in group_by_size(memory, tuning.pile_bytes, len(memory))
        if size
    ]
    return _Deal(bits, tasks)


def _deal_again(pile: Pile, bits: range, path: Path) -> Run:
    return write_run(path, pile.read(), bits)


def _memory(pile: Pile) -> np.ndarray:
    """Returns the bytes that each segment of a pile takes once it is read."""
    return pile.segments["size"] + INDEX_BYTES * pile.segments["count"].astype(np.int64)
