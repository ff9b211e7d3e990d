"""Decodes an audio file in blocks, and checks that all of it is there."""

import contextlib
import functools
import io
from collections.abc import Iterator
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from shardsmith.core.extras import import_extra
from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.audio_files import frames
from shardsmith.storage import paths

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".w64", ".rf64", ".flac", ".mp3", ".ogg", ".oga", ".opus"}
    | {".aif", ".aiff", ".aifc", ".au", ".caf", ".sph"}
)
_BLOCK_SAMPLES = 1 << 18
_UNKNOWN_LENGTH = 2**63 - 1
# By libsndfile's name for a coding. All the others have at most 16 bits.
_WIDE_CODINGS = {
    "<i4": ("PCM_24", "PCM_32", "ALAC_20", "ALAC_24", "ALAC_32", "DWVW_24"),
    "<f4": ("FLOAT", "VORBIS", "OPUS", "MPEG_LAYER_I", "MPEG_LAYER_II", "MPEG_LAYER_III"),
    "<f8": ("DOUBLE",),
}
_DTYPES = {coding: dtype for dtype, codings in _WIDE_CODINGS.items() for coding in codings}


class Recording:
    """An open audio file.

    Attributes:
        rate: Its samples a second.
        channels: Its number of channels.
        dtype: The narrowest type that holds its samples.
        least_length: How many samples each channel must turn out to have.
    """

    def __init__(self, sound: Any, least_length: int) -> None:
        self._sound = sound
        self.rate: int = sound.samplerate
        self.channels: int = sound.channels
        self.dtype = np.dtype(_DTYPES.get(sound.subtype, "<i2"))
        self.least_length = least_length

    def blocks(self) -> Iterator[np.ndarray]:
        """Yields all the samples, as frames by channels."""
        length, most = 0, _BLOCK_SAMPLES // self.channels
        while len(block := self._sound.read(most, self.dtype.name, always_2d=True)):
            if self.dtype.kind == "f" and not np.isfinite(block).all():
                raise UnreadableFile("some of its samples are NaN or infinite. Export it again.")
            length += len(block)
            yield block
        if length < self.least_length:
            raise UnreadableFile(self._explain_shortfall(length))

    def _explain_shortfall(self, length: int) -> str:
        if self._sound.format == "MP3":
            return (
                f"only {length:,} of its samples can be decoded. Either no header states the "
                "length of all its frames, or some are lost. Convert it to FLAC or WAV."
            )
        return (
            f"it is cut short or damaged: it declares {self.least_length:,} samples, and has "
            f"{length:,}. Copy or download it again."
        )


@contextlib.contextmanager
def open_recording(location: str) -> Iterator[Recording]:
    """Opens a file for decoding.

    Raises:
        UnreadableFile: If the file cannot be opened, or if it fails to decode within the block.
    """
    soundfile = import_extra("soundfile", extra="audio", purpose="Reading audio")
    # libsndfile would take a network's fault for the end of the file.
    is_remote = paths.is_remote(location)
    with io.BytesIO(paths.read_bytes(location)) if is_remote else paths.reading(location) as stream:
        least_mp3_length = _check_framing(stream)
        try:
            sound = _forward_reader(soundfile)(stream)
        except soundfile.LibsndfileError as error:
            raise UnreadableFile(_explain_refusal(stream, error.error_string)) from None
        # The length of an MP3 file may be an estimate.
        is_known = sound.format != "MP3" and sound.frames != _UNKNOWN_LENGTH
        try:
            with sound:
                yield Recording(sound, sound.frames if is_known else least_mp3_length)
        except soundfile.LibsndfileError as error:
            raise UnreadableFile(
                f"it is cut short or damaged ({_plainly(error.error_string)}). "
                "Copy or download it again."
            ) from None


def _check_framing(stream: BinaryIO) -> int:
    """Checks an Ogg or MP3 file, and returns the least length of the latter, or else 0."""
    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if stream.read(4) == b"OggS":
        frames.check_ogg_pages(stream, file_size)
    length = frames.fewest_mp3_samples(stream, file_size)
    stream.seek(0)
    return max(0, length)


@functools.cache
def _forward_reader(soundfile: ModuleType) -> Any:
    """Returns a class of file that does not seek after each block, which would distort an MP3."""
    return type("ForwardReader", (soundfile.SoundFile,), {"seekable": lambda _: False})


def _explain_refusal(stream: BinaryIO, complaint: str) -> str:
    stream.seek(0)
    start = stream.read(64)
    if not start:
        return "the file is empty. Copy or download it again."
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Run git lfs pull to fetch the sound."
    if start[4:8] == b"ftyp" or start.startswith(b"\x1a\x45\xdf\xa3"):
        return "it is MP4 or WebM, whatever its name, and is not read. Convert it to FLAC or WAV."
    return (
        f"it cannot be opened as audio ({_plainly(complaint)}). If it is cut short, copy it "
        "again. If it plays, convert it to FLAC or WAV."
    )


def _plainly(complaint: str) -> str:
    return complaint.removeprefix("Error : ").rstrip(".")
