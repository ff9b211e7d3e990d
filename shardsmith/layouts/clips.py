"""Cuts the recordings of each example into clips of one length."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, ProblemKind, counted, list_some
from shardsmith.layouts.cutting import count_parts, refuse_taken_names
from shardsmith.layouts.examples import FileExamples
from shardsmith.layouts.splits.bands import Bands, share_out
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.options import Options
from shardsmith.sources.media.audio import AudioMedia
from shardsmith.sources.media.medium import Media

_MOST_CLIPS = 50_000_000  # Their references are held in memory.


class Clips(NamedTuple):
    """Lists clips, example after example.

    Attributes:
        owners: The position of each clip's example, among those that are kept.
        columns: Each clip's `clip_start` and `clip_length`.
        bands: What divides them among the splits, if all are of one recording.
    """

    owners: np.ndarray
    columns: dict[str, pa.Array]
    bands: Bands | None

    def references(self, media: Media, fields: Mapping[str, pa.Array]) -> pa.Array:
        """Returns a reference for each clip, given the fields of each example's reference."""
        own = {name: values.take(self.owners) for name, values in fields.items()}
        return media.references(own | self.columns)


def align_clips(examples: FileExamples, options: Options, findings: Findings) -> FileExamples:
    """Rejects the examples whose recordings differ in length, so that clips would not match."""
    columns = examples.media_columns
    for name, column in columns.items():
        if not isinstance(column.media, AudioMedia):
            raise DataError(
                f"window cuts audio, tables and arrays, and {name!r} is none of these. "
                "Leave it out. To cut images and grids, set tile."
            )
    refuse_taken_names("window", ("clip_start", "clip_length"), examples.columns)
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
    examples: FileExamples,
    loaders: Mapping[str, Media],
    has_bands: bool,
    options: Options,
    findings: Findings,
) -> Clips:
    """Returns the clips of the kept examples. An example's last is the first to reach its end."""
    name, media = next(iter(loaders.items()))
    assert isinstance(media, AudioMedia)
    totals = examples.media_columns[name].heights_and_widths()[examples.is_kept, 0]
    window = options.window.samples(media.rate)
    stride = (options.stride or options.window).samples(media.rate)
    counts = count_parts(totals, window, stride)
    if counts.sum() > _MOST_CLIPS:
        raise DataError(
            f"window and stride give {counts.sum():,} clips, and the limit is {_MOST_CLIPS:,}. "
            "A plain number counts samples. For seconds, write 2s."
        )
    if stride > window:
        findings.note("stride is larger than window, so the samples between clips are left out.")
    elif stride < window and options.split_by == "clip_start":
        raise DataError(
            "Clips overlap, so splitting by clip_start would put the same samples in two splits. "
            "Leave out split_by or stride."
        )

    owners = np.repeat(np.arange(len(counts)), counts)
    starts = arrays.positions_in_runs(counts) * stride
    bands = None
    if has_bands:
        bands = _stretches(len(starts), window, stride, shares_of(options), findings)
        inside = bands.rows_within(starts)
        owners, starts = owners[inside], starts[inside]
    lengths = np.minimum(window, totals[owners] - starts)
    if short_count := int((lengths < window).sum()):
        findings.note(
            f"Filled {counted(short_count, 'clip')} with silence, where a recording ends. "
            "clip_length says how many samples are real."
        )
    columns = {"clip_start": pa.array(starts), "clip_length": pa.array(lengths)}
    return Clips(owners, columns, bands)


def _stretches(
    count: int, window: int, stride: int, shares: Mapping[str, float], findings: Findings
) -> Bands:
    """Divides the clips of a lone recording among the splits, so that no two share a sample."""
    ranges = share_out(shares, range(count), window, stride)
    if ranges is None:
        raise DataError(
            f"The one recording is too short for {len(shares)} splits whose clips share no sample. "
            "Make window shorter, or leave splits out."
        )
    note = f"There is one recording, so the splits are stretches of it: {list_some(ranges)}."
    if between := count - sum(map(len, ranges.values())):
        note += f" Left out {counted(between, 'clip')} that would overlap another split."
    findings.note(note)
    starts = {name: range(at.start * stride, at.stop * stride) for name, at in ranges.items()}
    return Bands("clip_start", starts)
