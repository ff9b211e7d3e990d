"""Finds the samples in containers whose headers say how many bytes of them there are.

libsndfile reads what is left of such a file, and does not say that the rest is missing.
"""

import re
import struct
from typing import BinaryIO, Literal, NamedTuple

from shardsmith.errors import UnreadableFile

# What FFmpeg, SoX and arecord write for a size, when they cannot go back to fill it in.
_UNKNOWN_SIZES = frozenset({2**32 - 1, 2**64 - 1, 2**63 - 1, 2**31, 2**31 - 1})
_SOX_UNKNOWN_SIZES = (0x7FFFF000, 0x7F000008)  # It rounds them down to whole frames.
_LONGEST_FRAME = 1024
_MOST_CHUNKS = 10_000
_CHUNK_NAME = re.compile(rb"[\w ]{3}")  # Also matches the tags that players append.
_MOST_PADDING = 4096
_WAV_FORMAT = struct.Struct("<HHI4xHH")
_PCM, _EXTENSIBLE = 1, 0xFFFE


class _Container(NamedTuple):
    first_chunk: int
    byte_order: Literal["little", "big"]
    data_name: bytes = b"data"
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counts_header: bool = False


_CONTAINERS = {
    b"RIFF": _Container(12, "little"),
    b"RF64": _Container(12, "little"),
    b"RIFX": _Container(12, "big"),
    b"FORM": _Container(12, "big", b"SSND"),
    b"caff": _Container(8, "big", size_bytes=8, alignment=1),
    b"riff": _Container(40, "little", name_bytes=16, size_bytes=8, alignment=8, counts_header=True),
}


class PlainSamples(NamedTuple):
    """Describes 16-bit little-endian samples, which can be stored as they lie."""

    rate: int
    channels: int


class SampleRange(NamedTuple):
    """Says where a file's samples lie.

    Attributes:
        start: Their first byte.
        size: How many bytes they take.
        plain: Their rate and channels, if they need no decoding.
        has_stray_tail: Whether more follows them, which is neither a chunk nor a tag.
    """

    start: int
    size: int
    plain: PlainSamples | None = None
    has_stray_tail: bool = False


def cut_short(evidence: str) -> UnreadableFile:
    """Returns the fault of a file whose end is missing."""
    return UnreadableFile(f"it is cut short: {evidence}. Copy or download it again.")


def find_samples(stream: BinaryIO, file_size: int) -> SampleRange | None:
    """Returns where the samples of a WAV, AIFF, CAF, AU or SPHERE file lie, or None for others.

    Raises:
        UnreadableFile: If the file ends before they do.
    """
    stream.seek(0)
    magic = stream.read(4)
    if magic in _CONTAINERS:
        declared = _walk_chunks(stream, magic, file_size)
    elif magic in (b".snd", b"dns."):
        order: Literal["little", "big"] = "big" if magic == b".snd" else "little"
        start, size = (int.from_bytes(stream.read(4), order) for _ in range(2))
        declared = SampleRange(start, size)
    else:
        declared = _read_sphere_header(stream) if magic == b"NIST" else None
    if declared is None:
        return None
    present = max(0, file_size - declared.start)
    if declared.size > present:
        if _is_unknown(declared.size):
            return declared._replace(size=present)
        raise cut_short(f"it declares {declared.size:,} bytes of sound, and has {present:,}")
    if present - declared.size <= _MOST_PADDING:
        return declared
    stream.seek(declared.start + declared.size)
    following = stream.read(16).lstrip(b"\0")
    return declared._replace(has_stray_tail=not _CHUNK_NAME.match(following))


def _is_unknown(size: int) -> bool:
    is_from_sox = any(0 <= mark - size < _LONGEST_FRAME for mark in _SOX_UNKNOWN_SIZES)
    return is_from_sox or size in _UNKNOWN_SIZES


def _walk_chunks(stream: BinaryIO, magic: bytes, file_size: int) -> SampleRange | None:
    """Returns the chunk of samples, or None if the chunks are too odd to follow."""
    container = _CONTAINERS[magic]
    header_size = container.name_bytes + container.size_bytes
    position, plain, long_size = container.first_chunk, None, None
    for _ in range(_MOST_CHUNKS):
        if position + header_size > file_size:
            return None
        stream.seek(position)
        header = stream.read(header_size)
        name = header[:4]
        size = int.from_bytes(header[container.name_bytes :], container.byte_order)
        if container.counts_header and not _is_unknown(size):
            size = max(0, size - header_size)
        if name == container.data_name:
            return SampleRange(position + header_size, long_size or size, plain)
        if name == b"ds64":
            long_size = int.from_bytes(stream.read(16)[8:], "little")
        elif name == b"fmt " and container.byte_order == "little":
            plain = _plain_samples(stream.read(min(size, 26)))
        position += header_size + size + -size % container.alignment
    return None


def _plain_samples(wav_format: bytes) -> PlainSamples | None:
    if len(wav_format) < _WAV_FORMAT.size:
        return None
    tag, channels, rate, frame_bytes, bits = _WAV_FORMAT.unpack_from(wav_format)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(wav_format[24:], "little")
    is_plain = tag == _PCM and bits == 16 and frame_bytes == 2 * channels
    return PlainSamples(rate, channels) if is_plain and channels and 0 < rate < 2**31 else None


def _read_sphere_header(stream: BinaryIO) -> SampleRange | None:
    header = stream.read(1020)
    start = re.match(rb"_1A\n *(\d{1,9})\n", header)
    fields = dict(re.findall(rb"(\w+) -\w+ (\d{1,18})\n", header))
    if start is None or b"embedded-" in header:  # Those samples are compressed.
        return None
    size = int(fields.get(b"sample_count", 0)) * int(fields.get(b"sample_n_bytes", 0))
    size *= int(fields.get(b"channel_count", 1))
    return SampleRange(int(start[1]), size) if size else None
