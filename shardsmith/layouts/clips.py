"""Cuts the recordings of each example into clips of one length."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, ProblemKind, counted
from shardsmith.layouts.examples import FileExamples
from shardsmith.options import Options
from shardsmith.sources.media.audio import AudioMedia
from shardsmith.sources.media.medium import Media

_MOST_CLIPS = 50_000_000  # Their references are held in memory.


def align_clips(examples: FileExamples, options: Options, findings: Findings) -> FileExamples:
    """Rejects the examples whose recordings differ in length, so that clips would not match."""
    columns = examples.media_columns
    for name, column in columns.items():
        if not isinstance(column.media, AudioMedia):
            raise DataError(
                f"window cuts audio, tables and arrays, and {name!r} is none of these. "
                "Leave it out. To cut images and grids, set tile."
            )
    for name in ("clip_start", "clip_length"):
        if name in examples.columns:
            raise DataError(
                f"window adds a feature {name!r}, and a table has that column. "
                "Rename it, or set columns to leave it out."
            )
    kept = np.flatnonzero(examples.is_kept)
    if options.sample_rate is None and len(kept):
        rates = {column.facts[kept[0]].file_rate for column in columns.values()}
        if len(rates) > 1:
            raise DataError("Clips cannot align across files of several rates. Set sample_rate.")
    lengths = np.array([column.heights_and_widths()[kept, 0] for column in columns.values()])
    unequal = kept[(lengths != lengths[0]).any(axis=0)].tolist()
    reason = "clips cannot align across its files, which differ in length. Trim them alike."
    return examples.reject(unequal, reason, ProblemKind.WRONG_SHAPE, findings)


def list_clips(
    examples: FileExamples, loaders: Mapping[str, Media], options: Options, findings: Findings
) -> tuple[np.ndarray, dict[str, pa.Array]]:
    """Returns how many clips each kept example has, and the start and length of every clip."""
    name, media = next(iter(loaders.items()))
    assert isinstance(media, AudioMedia)
    lengths = examples.media_columns[name].heights_and_widths()[examples.is_kept, 0]
    window = options.window.samples(media.rate)
    stride = (options.stride or options.window).samples(media.rate)

    # Clips go on until one reaches the end, but none starts beyond it.
    counts = np.minimum(-(-np.maximum(lengths - window, 0) // stride) + 1, -(-lengths // stride))
    if counts.sum() > _MOST_CLIPS:
        raise DataError(
            f"window and stride give {counts.sum():,} clips, and the limit is {_MOST_CLIPS:,}. "
            "A plain number counts samples. For seconds, write 2s."
        )
    starts = arrays.positions_in_runs(counts) * stride
    clip_lengths = np.minimum(window, np.repeat(lengths, counts) - starts)
    if short_count := int((clip_lengths < window).sum()):
        findings.note(
            f"Filled {counted(short_count, 'clip')} with silence, where a recording ends. "
            "clip_length says how many samples are real."
        )
    return counts, {"clip_start": pa.array(starts), "clip_length": pa.array(clip_lengths)}
