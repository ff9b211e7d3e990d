"""Unpacks zip and tar archives, so that their members can be read like any file."""

import lzma
import posixpath
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.sources.listing import Listing, SourceFile, is_litter, natural_order
from shardsmith.storage import paths

MAX_EXPANSION = 200  # Times the packed size, once past `tuning.unchecked_expansion_bytes`.
_ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_SCRATCH_PREFIX = re.compile(r".*/unpacked-\d+/")
_LEAVES_THE_FOLDER = re.compile(r"/|\.\.(/|$)|[A-Za-z]:/")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, RuntimeError)
_UNIX_MODE_SHIFT = 16  # Within a zip member's external attributes.


class _Member(NamedTuple):
    """A file in an archive. Its content can be read until the next member is asked for."""

    name: str
    size: int
    content: IO[bytes]


def is_archive(name: str) -> bool:
    """Tells whether a file is a zip or tar archive, by its name."""
    return _ARCHIVE_SUFFIX.search(name) is not None


def without_suffix(name: str) -> str:
    """Returns an archive's name without its suffix: `photos` for `photos.tar.gz`."""
    return _ARCHIVE_SUFFIX.sub("", name)


def shown_name(location: paths.Location) -> str:
    """Returns a file's name for messages: `photos.zip/labels.csv` for one that was unpacked."""
    return _SCRATCH_PREFIX.sub("", str(location))


def check_expansion(file: str, packed: int, unpacked: int) -> None:
    """Raises a `DataError` if a file unpacks to far more bytes than real data would."""
    if unpacked > max(tuning.unchecked_expansion_bytes, packed * MAX_EXPANSION):
        reason = (
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself."
        )
        raise _bad_file(file, reason)


def unpacked(listing: Listing, archives: list[SourceFile], workspace: Workspace) -> Listing:
    """Unpacks archives to scratch, and returns the listing with their members in their place."""
    folders = [
        workspace.scratch / f"unpacked-{number}" / posixpath.basename(archive.name)
        for number, archive in enumerate(archives)
    ]
    tasks = [
        Task(partial(_unpack, archive.location, folder), paths.size(archive.location))
        for archive, folder in zip(archives, folders, strict=True)
    ]
    names_by_archive = list(workspace.run("Unpacking", tasks))
    is_whole_source = len(listing.files) == 1
    members = {
        archive: _list_members(archive, folder, names, is_whole_source)
        for archive, folder, names in zip(archives, folders, names_by_archive, strict=True)
    }
    files = []
    for file in listing.files:
        files += members.get(file, [file])
    return Listing(listing.root, files)


def _list_members(
    archive: SourceFile, folder: Path, names: list[str], is_whole_source: bool
) -> list[SourceFile]:
    """Names an archive's members as if it were a folder. `a.zip/a/x` is just `a/x`."""
    as_folder = without_suffix(archive.name)
    own_folder = f"{posixpath.basename(as_folder)}/"
    has_own_folder = all(name.startswith(own_folder) for name in names)
    skipped = len(own_folder) if has_own_folder else 0
    # Like a folder, the source itself names no split or class.
    prefix = "" if is_whole_source else f"{as_folder}/"
    return [
        SourceFile(prefix + name[skipped:], f"{folder}/{name}", archive.split) for name in names
    ]


def _unpack(archive: str, folder: Path) -> list[str]:
    """Unpacks an archive into a folder, and returns its members' names in natural order."""
    read_members = _zip_members if archive.lower().endswith(".zip") else _tar_members
    packed_size = paths.size(archive)
    try:
        with paths.reading(archive) as stream:
            names = _write_members(archive, packed_size, read_members(archive, stream), folder)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # The system is at fault. What gzip and bz2 raise for damage has no number.
        reason = f"it cannot be unpacked ({error}). Fetch it again, or unpack it yourself."
        raise _bad_file(archive, reason) from None
    return sorted(names, key=lambda name: [natural_order(part) for part in name.split("/")])


def _write_members(
    archive: str, packed_size: int, members: Iterator[_Member], folder: Path
) -> set[str]:
    """Writes all members but litter into a folder, and returns their names."""
    names: set[str] = set()
    unpacked_size = 0
    for member in members:
        name = _safe_name(archive, member.name)
        if any(map(is_litter, name.split("/"))):
            continue
        if name in names:
            raise _bad_file(archive, f"{name!r} is in it twice. Pack it again.")
        unpacked_size += member.size
        check_expansion(archive, packed_size, unpacked_size)
        paths.make_folder((folder / name).parent)
        with paths.writing(folder / name) as copy:
            shutil.copyfileobj(member.content, copy)
        names.add(name)
    return names


def _zip_members(archive: str, stream: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(stream) as zip_file:
        unpacked_size = sum(info.file_size for info in zip_file.infolist())
        check_expansion(archive, paths.size(archive), unpacked_size)
        for info in zip_file.infolist():
            if stat.S_ISLNK(info.external_attr >> _UNIX_MODE_SHIFT):
                raise _link_error(archive, info.filename)
            if not info.is_dir():
                with zip_file.open(info) as content:
                    yield _Member(info.filename, info.file_size, content)


def _tar_members(archive: str, stream: IO[bytes]) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r|*") as tar_file:
        for info in tar_file:
            if info.issym() or info.islnk():
                raise _link_error(archive, info.name)
            if content := tar_file.extractfile(info):
                yield _Member(info.name, info.size, content)


def _safe_name(archive: str, stored_name: str) -> str:
    """Returns a member's name as a plain relative path, and refuses one that leads elsewhere."""
    name = posixpath.normpath(stored_name.replace("\\", "/"))
    if _LEAVES_THE_FOLDER.match(name):
        raise _bad_file(archive, f"{stored_name!r} leaves the archive's folder. Pack it again.")
    return name


def _link_error(archive: str, name: str) -> DataError:
    return _bad_file(archive, f"{name!r} is a link, which could leave the folder. Pack the file.")


def _bad_file(file: str, reason: str) -> DataError:
    return DataError(Problem(file, reason, kind=ProblemKind.BAD_FILE))
