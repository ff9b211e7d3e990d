"""Follows the pages of Ogg files and the frames of MP3 files, to tell whether they are whole.

Their decoders stop without a word where a file is cut.
"""

import struct
from typing import BinaryIO, NamedTuple

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.audio_files.chunks import cut_short

_PAGE_HEADER = struct.Struct("<5xB20xB")  # Its flags, and its number of segments.
_FIRST_PAGE, _LAST_PAGE = 2, 4

_KILOBITS_OF_MPEG_1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_OF_MPEG_2 = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_RATES_OF_MPEG_1 = (44_100, 48_000, 32_000, 0)
_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # By the bits that stand for MPEG 1, 2 and 2.5.
_MOST_TRIMMED_SAMPLES = 2 * 4096  # An encoder's delay and its padding have 12 bits each.


def check_ogg_pages(stream: BinaryIO, file_size: int) -> None:
    """Refuses an Ogg file that lacks its end, or that has several recordings in a row."""
    position, has_ended = 0, False
    while True:
        stream.seek(position)
        header = stream.read(_PAGE_HEADER.size)
        if len(header) < _PAGE_HEADER.size or not header.startswith(b"OggS"):
            break
        flags, segment_count = _PAGE_HEADER.unpack(header)
        if has_ended and flags & _FIRST_PAGE:
            raise UnreadableFile(
                "it chains several recordings, and only the first can be decoded. "
                "Save each as a file of its own."
            )
        position += len(header) + segment_count + sum(stream.read(segment_count))
        has_ended = bool(flags & _LAST_PAGE)
    if position > file_size or not has_ended:
        raise cut_short("its last page is missing or incomplete")


class _Frame(NamedTuple):
    size: int
    samples: int


def fewest_mp3_samples(stream: BinaryIO, file_size: int) -> int:
    """Returns how many samples an MP3 file's frames must decode to, at the least.

    Raises:
        UnreadableFile: If it ends within a frame, or has fewer than it declares.
    """
    position = _after_tags(stream, 0)
    stream.seek(position)
    declared_count, declared_bytes = _declared_extent(stream.read(64))
    count = samples = 0
    while True:
        stream.seek(position)
        frame = _parse_frame(stream.read(4))
        if frame is None:
            break
        position = _after_tags(stream, position + frame.size)
        count, samples = count + 1, samples + frame.samples
    if position > file_size:
        raise cut_short("it ends within a frame")
    # Encoders disagree on whether the header's own frame counts.
    is_short = count < declared_count or (count == declared_count and file_size < declared_bytes)
    if is_short and file_size - position < 4:
        raise cut_short(f"it declares {declared_count:,} frames, and has {count - 1:,}")
    return samples * max(count, declared_count) // max(1, count) - _MOST_TRIMMED_SAMPLES


def _after_tags(stream: BinaryIO, position: int) -> int:
    """Returns the position after any ID3 tags that begin at this one."""
    while True:
        stream.seek(position)
        header = stream.read(10)
        if header.startswith(b"TAG"):
            position += 128
        elif header.startswith(b"ID3") and len(header) == 10:
            position += 10 + sum(byte << 7 * place for place, byte in enumerate(header[:5:-1]))
        else:
            return position


def _declared_extent(first_frame: bytes) -> tuple[int, int]:
    """Returns how many frames and bytes a Xing header states. Each is 0 if it is not stated."""
    for mark in (b"Xing", b"Info"):
        _, _, fields = first_frame.partition(mark)
        if len(fields) >= 8 and fields[3] & 1:
            return int.from_bytes(fields[4:8]), int.from_bytes(fields[8:12]) if fields[3] & 2 else 0
    return 0, 0


def _parse_frame(header: bytes) -> _Frame | None:
    """Returns the frame of Layer III that begins with these bytes, if one does."""
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return None
    divisor = _RATE_DIVISORS.get(header[1] >> 3 & 3)
    kilobits = (_KILOBITS_OF_MPEG_1 if divisor == 1 else _KILOBITS_OF_MPEG_2)[header[2] >> 4]
    rate = _RATES_OF_MPEG_1[header[2] >> 2 & 3]
    if not (divisor and kilobits and rate):
        return None
    samples = 1152 if divisor == 1 else 576
    padding = header[2] >> 1 & 1
    return _Frame(samples * kilobits * 125 * divisor // rate + padding, samples)
