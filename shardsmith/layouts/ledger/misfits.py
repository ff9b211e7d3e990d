"""Refuses an append whose new examples do not fit the features that the old ones settled."""

import itertools
from collections.abc import Iterator

import numpy as np

from shardsmith.core.batch import Column
from shardsmith.core.earlier import Earlier
from shardsmith.core.findings import Findings
from shardsmith.errors import Problem, describe_problems, list_some
from shardsmith.layouts.examples import FileExamples, MediaColumn
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.sources.media.medium import Media

_FILES_NAMED = 4


def refuse_misfit_values(examples: FileExamples, earlier: Earlier) -> None:
    """Names the examples whose rows give a column of numbers another type."""
    for name, feature in examples.features.items():
        if name not in earlier.features or not types.is_number(frozen := earlier.features[name]):
            continue
        if types.describe(feature) == types.describe(frozen):
            continue
        _, misfits = conform(Column(examples.columns[name]), frozen, loose=True)
        problems = [
            Problem(examples.files[row].name, reason, column=name)
            for row, reason in misfits.items()
        ]
        raise earlier.refusal(
            f"{name!r} is {types.describe(frozen)} in the dataset, and the table would make it "
            f"{types.describe(feature)}.\n{describe_problems(problems)}".strip()
        )


def refuse_misfit_files(
    column: MediaColumn, settled: Media, old: np.ndarray, new: np.ndarray, earlier: Earlier
) -> None:
    """Names the new files that would change how a feature is stored.

    Args:
        column: The files of all the examples.
        settled: Their medium, as it holds them all.
        old: The positions of the examples that the dataset has.
        new: The positions of those that it is to get.
        earlier: The dataset.
    """
    old_facts = list({column.facts[index] for index in old.tolist()})
    if not old_facts:
        return

    def settle_with(indices: np.ndarray) -> Media:
        facts = [*old_facts, *(column.facts[index] for index in indices)]
        return column.media.settle(facts, Findings())

    def misfits(indices: np.ndarray) -> Iterator[int]:
        if len(indices) and settle_with(indices).stored_form != frozen:
            if len(indices) == 1:
                yield indices[0]
            else:
                for half in np.array_split(indices, 2):
                    yield from misfits(half)

    frozen = settle_with(new[:0]).stored_form
    if settled.stored_form == frozen:
        return
    found = list(itertools.islice(misfits(new), _FILES_NAMED)) or new[:_FILES_NAMED]
    raise earlier.refusal(
        f"{settled.name!r} is {frozen} in the dataset, and new files would make it "
        f"{settled.stored_form}, such as {list_some(column.files[index].name for index in found)}."
    )
