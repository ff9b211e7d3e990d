"""Reads the members of zip and tar archives, with the checks that Python's modules leave out."""

import contextlib
import io
import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple, Self

from shardsmith.errors import list_some
from shardsmith.sources.listing import is_litter

# `zipfile` raises RuntimeError for passwords and unknown methods, and ValueError for bad names.
ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError),
)

_MAX_TAR_PADDING = 8 << 20  # A tar is filled with zeros to a whole record, usually of 10 KB.
_TAR_HEADER_MARK = b"ustar"

_ZIP_MEMBER_START = b"PK\x03\x04"
_ZIP_END_START = b"PK\x05\x06"
_ZIP_END = struct.Struct("<10xH10x")  # The record that ends a zip, and its count of members.
_ZIP_MAX_FIELD = 0xFFFF  # As a count, it stands for any larger one.
_ZIP_HAS_PASSWORD = 0x1
_ZIP_HAS_UTF8_NAME = 0x800
_ZIP_UNICODE_NAME_FIELD = 0x7075
_ZIP_UNIX_MODE_SHIFT = 16  # Within a member's external attributes.


class Member(NamedTuple):
    """A file in an archive.

    Attributes:
        name: Its path in the archive.
        size: Its size when unpacked.
        content: Its bytes, which can be read until the next member is asked for. A link has None.
    """

    name: str
    size: int
    content: IO[bytes] | None


class _StrictTarInfo(tarfile.TarInfo):
    """Reports a header that is damaged or missing, which `tarfile` would take for the end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.InvalidHeaderError:  # type: ignore[attr-defined]
            raise tarfile.ReadError(f"the header at byte {archive.offset:,} is damaged") from None
        except tarfile.HeaderError:
            raise tarfile.ReadError("it is cut short") from None


def tar_members(stream: IO[bytes], doubts: list[str]) -> Iterator[Member]:
    """Yields the members of a tar, and then reads on to its end, where the checksum is.

    Args:
        stream: The tar, which may be compressed.
        doubts: Gets what the user should be warned of, as words that follow the tar's name.
    """
    with contextlib.ExitStack() as stack:
        try:
            # Unlike the stream modes, this one unpacks with modules that verify checksums.
            archive = stack.enter_context(
                tarfile.open(fileobj=stream, mode="r:*", tarinfo=_StrictTarInfo)
            )
        except tarfile.ReadError:  # Its message has a line for each compression that it tried.
            raise tarfile.ReadError("it does not start as a sound tar does") from None
        for info in archive:
            if info.issym() or info.islnk():
                yield Member(info.name, 0, None)
            elif content := archive.extractfile(info):
                yield Member(info.name, info.size, content)
        padding = archive.fileobj.read(_MAX_TAR_PADDING + 1)
    # Two blank blocks end a tar, and `tarfile` stops after one. What follows them is undefined.
    has_data, is_long = any(padding.strip(b"\0")), len(padding) > _MAX_TAR_PADDING
    if any(padding[: tarfile.BLOCKSIZE]) or _TAR_HEADER_MARK in padding or (has_data and is_long):
        raise tarfile.ReadError("data follows its end: a header is blank, or tars were joined")
    if is_long:
        raise tarfile.ReadError("it ends in megabytes of zeros, as an unfinished download does")
    if has_data:
        doubts.append(
            "has data after its end, which was left out. If files are missing, fetch it again."
        )


def unpacked_zip_size(stream: IO[bytes]) -> int:
    """Returns how many bytes a zip says that its members have."""
    with zipfile.ZipFile(stream) as archive:
        return sum(info.file_size for info in archive.infolist())


def zip_members(stream: IO[bytes], doubts: list[str]) -> Iterator[Member]:
    """Yields the members of a zip, and adds to `doubts` as `tar_members` does.

    Each member's checksum is verified when it is read to its end.
    """
    doubtful_names = []
    with zipfile.ZipFile(stream) as archive:
        _check_zip_directory(stream, archive.infolist())
        for info in archive.infolist():
            name, is_certain = _zip_name(info)
            if info.flag_bits & _ZIP_HAS_PASSWORD:
                raise RuntimeError(f"{name!r} needs a password")
            # Folders are opened too, since that compares the two copies of a member's name.
            with archive.open(info) as content:
                if stat.S_ISLNK(info.external_attr >> _ZIP_UNIX_MODE_SHIFT):
                    yield Member(name, 0, None)
                elif not name.endswith(("/", "\\")):
                    yield Member(name, info.file_size, content)
                    if not is_certain and not any(map(is_litter, name.split("/"))):
                        doubtful_names.append(name)
    if doubtful_names:
        doubts.append(
            "does not say how its names are encoded, so they were read as cp437: "
            f"{list_some(doubtful_names, 3)}. If they look wrong, unpack it yourself."
        )


def _check_zip_directory(stream: IO[bytes], members: list[zipfile.ZipInfo]) -> None:
    """Raises an error unless a zip's list of members, which has no checksum, is whole."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(max(0, size - _ZIP_END.size - _ZIP_MAX_FIELD))  # A comment may follow the record.
    tail = stream.read()
    end = tail.rindex(_ZIP_END_START, 0, len(tail) - _ZIP_END.size + len(_ZIP_END_START))
    (count,) = _ZIP_END.unpack_from(tail, end)
    if count not in (_ZIP_MAX_FIELD, len(members) & _ZIP_MAX_FIELD):
        raise zipfile.BadZipFile(f"it lists {len(members):,} of its {count:,} members")

    offsets = [info.header_offset for info in members]
    if not all(0 <= offset < size for offset in offsets):
        raise zipfile.BadZipFile("its list of members is damaged")
    stream.seek(0)
    # In a zip that is cut after another zip within it, `zipfile` finds the inner one's list.
    if stream.read(len(_ZIP_MEMBER_START)) == _ZIP_MEMBER_START and 0 not in offsets:
        raise zipfile.BadZipFile("its first member is not listed: it is cut, or zips were joined")


def _zip_name(info: zipfile.ZipInfo) -> tuple[str, bool]:
    """Returns a member's name, and whether its encoding is certain.

    `zip` and macOS write UTF-8 without saying so. Windows writes its own code page, and some of
    its programs add the name in UTF-8 as an extra field.
    """
    if info.flag_bits & _ZIP_HAS_UTF8_NAME or info.filename.isascii():
        return info.filename, True
    stored = info.orig_filename.encode("cp437")
    field = _zip_extra_fields(info.extra).get(_ZIP_UNICODE_NAME_FIELD, b"")
    version_and_checksum = struct.pack("<BI", 1, zlib.crc32(stored))
    if field.startswith(version_and_checksum):
        stored = field.removeprefix(version_and_checksum)
    try:
        return stored.decode(), True
    except UnicodeDecodeError:
        return info.filename, False


def _zip_extra_fields(extra: bytes) -> dict[int, bytes]:
    fields = {}
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        fields[kind], extra = extra[4 : 4 + size], extra[4 + size :]
    return fields
