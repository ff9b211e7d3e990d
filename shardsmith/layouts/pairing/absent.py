"""Keeps the examples that lack one of their files, as the images of a test split lack masks."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import counted
from shardsmith.layouts.examples import FileExamples, MediaColumn
from shardsmith.layouts.media_columns import add_media
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT
from shardsmith.schema import presence
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media.raster import RasterMedia


def add_media_with_gaps(
    examples: FileExamples,
    media: RasterMedia,
    files: Sequence[SourceFile],
    is_absent: np.ndarray,
    workspace: Workspace,
) -> FileExamples:
    """Adds a feature that is blank in some examples, and the flag that tells which.

    Args:
        examples: The examples, whose first medium gives each blank its size.
        media: What reads the files.
        files: Each example's file, or any other file where it has none.
        is_absent: Which examples have none.
        workspace: What inspects the files.
    """
    present = np.flatnonzero(~is_absent)
    own_files = [files[index] for index in present.tolist()]
    having = FileExamples(own_files, [None] * len(present), examples.is_kept[present])
    having = add_media(having, media, own_files, workspace)
    inspected = having.media_columns[media.name]
    examples = examples.without(present[~having.is_kept])

    sizes = np.zeros(len(examples), np.int64)
    sizes[present] = inspected.sizes
    facts: list[Any] = [None] * len(examples)
    for index, known in zip(present, inspected.facts, strict=True):
        facts[index] = known
    column = MediaColumn(media, files, sizes, facts, is_absent)
    if not having.is_kept.any():  # Nothing shows what a blank would be like.
        return examples.without(range(len(examples))).with_media(column)

    examples = examples.with_media(_with_blanks(column, media, examples))
    _note_gaps(examples, media.name, is_absent, workspace.findings)
    flag = presence.flag_name(media.name, 0)
    return examples.with_column(flag, pa.array(~is_absent), presence.flag_feature(0))


def _with_blanks(column: MediaColumn, media: RasterMedia, examples: FileExamples) -> MediaColumn:
    """Gives each absent file the facts of a real one, in the size that suits its example."""
    is_absent = np.asarray(column.is_absent)
    real = np.flatnonzero(examples.is_kept & ~is_absent)
    model = column.facts[real[0]]
    lead_sizes = next(iter(examples.media_columns.values())).heights_and_widths()
    own_sizes = column.heights_and_widths()[real]
    scale = own_sizes[0] / lead_sizes[real[0]]
    is_constant = (own_sizes == own_sizes[0]).all() and np.ptp(lead_sizes[real], axis=0).any()
    follows_lead = len(model.shape) >= 2 and not is_constant and not any(media.shape[:2])

    facts, sizes = list(column.facts), column.sizes.copy()
    sizes[is_absent] = sizes[real[0]]
    for index in np.flatnonzero(is_absent):
        size = np.rint(lead_sizes[index] * scale).clip(min=1).astype(int).tolist()
        facts[index] = model._replace(shape=(*size, *model.shape[2:])) if follows_lead else model
    return dataclasses.replace(column, facts=facts, sizes=sizes)


def _note_gaps(
    examples: FileExamples, name: str, is_absent: np.ndarray, findings: Findings
) -> None:
    splits = itertools.compress(examples.splits, is_absent & examples.is_kept)
    for split, count in collections.Counter(split or DEFAULT_SPLIT for split in splits).items():
        findings.note(
            f"{name!r} is blank in {counted(count, 'example')} of {split}, where "
            f"{presence.flag_name(name, 0)!r} is false."
        )
