"""Makes a feature of recorded sound."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, Problem, UnreadableFile, counted
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.media import size_limit
from shardsmith.sources.media.audio_files import previews, samples
from shardsmith.sources.media.audio_files.converting import AudioConversion, AudioFacts
from shardsmith.sources.media.audio_files.reading import AUDIO_SUFFIXES
from shardsmith.sources.media.medium import Media, Preview
from shardsmith.sources.media.raster import Reference, warnings_about
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges


@dataclasses.dataclass(frozen=True)
class AudioMedia(Media):
    """Sounds, stored as raw samples with one rate, type and number of channels.

    Attributes:
        declared_dtype: The type that the user chose, if any.
        dtype: The type of the stored samples. This and the rest are known once it is settled.
        rate: The samples a second.
        channels: The number of channels.
    """

    kind = "audio"
    file_noun = "recording"
    suffixes = AUDIO_SUFFIXES
    idle_options = frozenset(
        {"resize", "max_side", "image_format", "jpeg_quality", "tile"}
        | {"nodata", "grid_header", "grid_index"}
    )

    declared_dtype: np.dtype | None = None
    dtype: np.dtype = samples.SAMPLE_TYPES[0]
    rate: int = 1
    channels: int = 1

    @classmethod
    def of_numbers(cls, name: str, options: Options, feature: Feature) -> Self:
        dtype = np.dtype(feature.np_dtype)
        if dtype not in samples.SAMPLE_TYPES or feature.shape:
            raise DataError(
                f"{name!r} is audio. In features, make it int16, int32, float32 or float64, with "
                "no shape. To give it a fixed length, set window."
            )
        return cls(name, options, declared_dtype=dtype)

    def inspect_file(self, location: str) -> AudioFacts:
        return self._conversion.inspect(location, paths.size(location), keep=len)

    def inspect(
        self, locations: list[str], sizes: list[int], scratch_file: Path | None
    ) -> Sequence[Any]:
        """Keeps what it decodes in the scratch file, so that each file is decoded once."""
        if scratch_file is None or self.options.max_examples_per_split is not None:
            return super().inspect(locations, sizes, None)
        results: list[AudioFacts | UnreadableFile] = []
        conversion, end = self._conversion, 0

        def keep(block: np.ndarray) -> None:
            nonlocal end
            stream.write(block.tobytes())
            end += block.nbytes

        paths.make_folder(scratch_file.parent)
        with paths.writing(scratch_file) as stream:
            for location, size in zip(locations, sizes, strict=True):
                start = end
                try:
                    facts = conversion.inspect(location, size, keep)
                except UnreadableFile as fault:
                    results.append(fault.without_traceback())
                    continue
                if facts.ready_file is None:
                    facts = facts._replace(ready_file=str(scratch_file), ready_start=start)
                results.append(facts)
        return results

    def wrong_shapes(
        self, files: Sequence[SourceFile], facts: Sequence[AudioFacts]
    ) -> dict[int, str]:
        """Asks what to do if rates or channels differ, since none of those files is at fault."""
        questions = []
        rates = [sound.file_rate for sound in facts]
        if self.options.sample_rate is None and len(set(rates)) > 1:
            questions.append(
                f"The files of {self.name!r} differ in sample rate: {_census(files, rates, 'Hz')}. "
                f"Set sample_rate to the rate that all should have, such as {max(rates)}."
            )
        channels = [sound.shape[1] for sound in facts]
        if len(set(channels)) > 1:
            questions.append(
                f"The files of {self.name!r} differ in channels: {_census(files, channels)}. "
                "Set channels to 1 to mix each down to mono."
            )
        if questions:
            raise DataError("\n".join(questions))
        return {}

    def warnings(self, files: Sequence[SourceFile], facts: Sequence[AudioFacts]) -> list[str]:
        return warnings_about(self.name, files, (sound.cautions for sound in facts))

    def settle(self, facts: Sequence[AudioFacts], findings: Findings) -> Self:
        rate = self.options.sample_rate or facts[0].file_rate
        if count := sum(sound.file_rate != rate for sound in facts):
            findings.note(f"Resampled {counted(count, 'file')} of {self.name!r} to {rate:,} Hz.")
        dtypes = {sound.dtype for sound in facts}
        dtype = np.result_type(*dtypes)
        if len(dtypes) > 1:
            findings.note(
                f"{self.name!r} is {dtype}, to which files of less depth are scaled. "
                "For another type, name it in features."
            )
        settled = dataclasses.replace(self, dtype=dtype, rate=rate, channels=facts[0].shape[1])
        if (settled.clip_length or 0) * settled._frame_bytes > size_limit.MAX_BYTES:
            raise DataError("window gives clips of more than the limit of 2 GB. Make it shorter.")
        return settled

    @property
    def clip_length(self) -> int | None:
        """The number of samples in each clip, if files are cut into clips."""
        return self.options.window and self.options.window.samples(self.rate)

    @property
    def feature(self) -> Feature:
        shape = (self.clip_length,) if self.channels == 1 else (self.clip_length, self.channels)
        return types.audio_feature(self.dtype, shape, self.rate)

    def widened_to(self, feature: Feature) -> Self:
        """Scales files of less depth."""
        return dataclasses.replace(self, dtype=np.promote_types(self.dtype, feature.np_dtype))

    @property
    def stores_whole_files(self) -> bool:
        return True

    def reference_fields(self, facts: Sequence[AudioFacts]) -> dict[str, pa.Array]:
        return {
            "length": pa.array([sound.shape[0] for sound in facts], pa.int64()),
            "dtype": pa.array([sound.dtype.str for sound in facts], arrays.TEXT),
            "ready_file": pa.array([sound.ready_file for sound in facts], arrays.TEXT),
            "ready_start": pa.array([sound.ready_start for sound in facts], pa.int64()),
        }

    def references(self, fields: dict[str, pa.Array]) -> pa.Array:
        """Points each reference at its own samples, and tells if they can be stored as they lie."""
        lengths = arrays.to_numpy(fields.get("clip_length", fields["length"]))
        firsts = arrays.to_numpy(fields.get("clip_start", pa.array(np.zeros_like(lengths))))
        dtypes = fields["dtype"].dictionary_encode()
        itemsizes = np.array([np.dtype(name).itemsize for name in dtypes.dictionary.to_pylist()])
        frame_bytes = itemsizes[dtypes.indices.to_numpy()] * self.channels
        is_decoded = arrays.to_numpy(fields["ready_file"].is_valid())
        is_ready = is_decoded & (arrays.to_numpy(fields["dtype"]) == self.dtype.str)
        if self.clip_length:
            is_ready &= lengths == self.clip_length
        located = {
            "source_file": fields["location"],
            "location": pc.coalesce(fields["ready_file"], fields["location"]),
            "start": pa.array(arrays.to_numpy(fields["ready_start"]) + firsts * frame_bytes),
            "size": pa.array(lengths * frame_bytes),
            "first": pa.array(firsts),
            "length": pa.array(lengths),
            "dtype": fields["dtype"],
            "is_decoded": pa.array(is_decoded),
            "is_ready": pa.array(is_ready),
        }
        return arrays.struct_array(located)

    def loaded_sizes(self, sizes: np.ndarray, facts: Sequence[AudioFacts]) -> np.ndarray:
        lengths = [self.clip_length or sound.shape[0] for sound in facts]
        return np.array(lengths, np.int64) * self._frame_bytes

    def load(self, references: pa.Array) -> pa.Array:
        """Returns the raw bytes of each sound."""
        fields = arrays.fields_of(references)
        if arrays.to_numpy(fields["is_ready"]).all():
            starts, sizes = arrays.to_numpy(fields["start"]), arrays.to_numpy(fields["size"])
            content = read_ranges(fields["location"].to_pylist(), starts, starts + sizes)
            return arrays.binary_array(arrays.offsets_of(sizes), content)
        values = []
        for _, group in itertools.groupby(references.to_pylist(), itemgetter("location")):
            for sound in self._read_clips(list(group)):
                size = (self.clip_length or len(sound)) * self._frame_bytes
                values.append(samples.with_type(sound, self.dtype).tobytes().ljust(size, b"\0"))
        return pa.array(values, arrays.BYTES)

    @classmethod
    def preview(
        cls, feature: Feature, value: Any, value_range: tuple[float, float]
    ) -> Preview | None:
        is_sound = isinstance(feature, types.features.Audio) and isinstance(value, np.ndarray)
        if not is_sound or not value.size or value.ndim != len(feature.shape):
            return None
        if value.dtype not in samples.SAMPLE_TYPES:  # TFDS's default, int64, tells no depth.
            value = value / max(1, np.abs(value).max())
        sound = value.reshape(len(value), -1)
        wav = previews.playable(sound, feature.sample_rate) if feature.sample_rate else None
        return Preview(previews.waveform(sound), wav=wav)

    @property
    def _conversion(self) -> AudioConversion:
        options = self.options
        is_cut = options.window is not None
        return AudioConversion(options.sample_rate, options.channels, self.declared_dtype, is_cut)

    @property
    def _frame_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    def _read_clips(self, clips: list[Reference]) -> Iterator[np.ndarray]:
        """Yields the samples of references that lead to one file."""
        location = clips[0]["location"]
        if clips[0]["is_decoded"]:
            for clip in clips:
                start = np.array([clip["start"]])
                content = read_ranges([location], start, start + clip["size"])
                yield content.view(clip["dtype"]).reshape(-1, self.channels)
        else:
            try:
                spans = [(clip["first"], clip["first"] + clip["length"]) for clip in clips]
                yield from self._conversion.read_spans(location, spans)
            except UnreadableFile:
                reason = "the file changed while it was being read."
                raise DataError(Problem(location, reason)) from None


def _census(files: Sequence[SourceFile], values: list[int], unit: str = "") -> str:
    """Says how many files have each of the commonest values, and names one of them."""
    return "; ".join(
        f"{f'{value:,} {unit}'.strip()} in {counted(count, 'file')}, "
        f"such as {files[values.index(value)].name}"
        for value, count in collections.Counter(values).most_common(4)
    )
