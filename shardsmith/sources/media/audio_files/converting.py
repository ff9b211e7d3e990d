"""Checks audio files, and brings their samples to one rate, type and number of channels."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shardsmith.errors import UnreadableFile, counted
from shardsmith.sources.media import size_limit
from shardsmith.sources.media.audio_files import samples
from shardsmith.sources.media.audio_files.chunks import SampleRange, find_samples
from shardsmith.sources.media.audio_files.reading import Recording, open_recording
from shardsmith.storage import paths

_INT16 = np.dtype("<i2")
_CLIPPED = (
    "loud samples were clipped to fit the integers of {name!r}. "
    "Set features to {name}=float32 to keep them."
)
_ROUNDED = (
    "samples were rounded to the type that features gives {name!r}. "
    "Leave it out of features to keep the files' depth."
)
_STRAY_TAIL = (
    "more follows the samples that the header declares, and was left out of {name!r}. "
    "If the recording was interrupted, repair its header."
)


class AudioFacts(NamedTuple):
    """What an audio file gives, once it is converted.

    Attributes:
        shape: Its length, and its number of channels.
        dtype: The type of its samples.
        file_rate: The sample rate that it had before.
        cautions: What is lost of it.
        ready_file: A file that has just these samples in one range, if there is one.
        ready_start: Where that range begins.
    """

    shape: tuple[int, int]
    dtype: np.dtype
    file_rate: int
    cautions: tuple[str, ...] = ()
    ready_file: str | None = None
    ready_start: int = 0


@dataclasses.dataclass(frozen=True)
class AudioConversion:
    """Says what to make of each file. None stands for what the file has.

    Attributes:
        is_cut: Whether files are cut into clips, and so may have any length.
    """

    rate: int | None
    channels: int | None
    dtype: np.dtype | None
    is_cut: bool

    def inspect(self, location: str, size: int, keep: Callable[[np.ndarray], object]) -> AudioFacts:
        """Checks a whole file. If it has to be decoded, each block of the result goes to `keep`."""
        with paths.reading(location) as stream:
            sample_range = find_samples(stream, size)
        facts = self._as_it_lies(location, sample_range) or self._decode(location, keep)
        if not facts.shape[0]:
            raise UnreadableFile("it has no samples. Record or export it again.")
        if sample_range and sample_range.has_stray_tail:
            return facts._replace(cautions=(*facts.cautions, _STRAY_TAIL))
        return facts

    def read_spans(self, location: str, spans: list[tuple[int, int]]) -> list[np.ndarray]:
        """Decodes a file again, and returns its samples from each start to each stop."""
        parts: list[list[np.ndarray]] = [[] for _ in spans]
        starts, stops = np.array(spans).T
        position = 0
        with open_recording(location) as recording:
            for block in self._blocks(recording, set()):
                end = position + len(block)
                for span in np.flatnonzero((starts < end) & (stops > position)):
                    first = max(0, starts[span] - position)
                    parts[span].append(block[first : stops[span] - position].copy())
                position = end
                if position >= stops.max():
                    return [np.concatenate(each) for each in parts]
        raise UnreadableFile("it has fewer samples than it had.")

    def _blocks(self, recording: Recording, cautions: set[str]) -> Iterator[np.ndarray]:
        """Yields the converted samples, and adds what they lose to `cautions`."""
        channels = self.channels or recording.channels
        dtype = recording.dtype if self.dtype is None else self.dtype
        if channels not in (1, recording.channels) and recording.channels != 1:
            raise UnreadableFile(
                f"its {counted(recording.channels, 'channel')} cannot be made into {channels}. "
                "Set channels to 1 to mix them."
            )
        blocks: Iterator[np.ndarray]
        blocks = (samples.with_channels(block, channels) for block in recording.blocks())
        if self.rate not in (None, recording.rate):
            blocks = samples.resampled(blocks, channels, recording.rate, self.rate or 0)
        may_round = not np.can_cast(recording.dtype, dtype)
        for block in blocks:
            converted = samples.with_type(block, dtype)
            if dtype.kind == "i" and block.dtype.kind == "f" and (np.abs(block) > 1).any():
                cautions.add(_CLIPPED)
            if may_round and (samples.with_type(converted, block.dtype) != block).any():
                cautions.add(_ROUNDED)
            yield converted

    def _as_it_lies(self, location: str, sample_range: SampleRange | None) -> AudioFacts | None:
        """Returns the facts of a file whose bytes are the samples to store, or else None."""
        if sample_range is None or sample_range.plain is None or not sample_range.size:
            return None
        rate, channels = sample_range.plain
        is_int16 = self.dtype is None or self.dtype == _INT16
        if not is_int16 or self.rate not in (None, rate) or self.channels not in (None, channels):
            return None
        self._check_size(sample_range.size)
        shape = sample_range.size // (channels * _INT16.itemsize), channels
        return AudioFacts(shape, _INT16, rate, (), location, sample_range.start)

    def _decode(self, location: str, keep: Callable[[np.ndarray], object]) -> AudioFacts:
        cautions: set[str] = set()
        with open_recording(location) as recording:
            channels = self.channels or recording.channels
            dtype = recording.dtype if self.dtype is None else self.dtype
            stretch = (self.rate or recording.rate) / recording.rate
            self._check_size(recording.least_length * stretch * channels * dtype.itemsize)
            length = 0
            for block in self._blocks(recording, cautions):
                length += len(block)
                self._check_size(length * channels * dtype.itemsize)
                keep(block)
        return AudioFacts((length, channels), dtype, recording.rate, tuple(sorted(cautions)))

    def _check_size(self, byte_count: float) -> None:
        if byte_count > size_limit.MAX_BYTES and not self.is_cut:
            raise UnreadableFile(
                "its samples take more than the limit of 2 GB for one example. "
                "Set window to cut it into clips, as in 10s."
            )
