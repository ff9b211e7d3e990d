"""Unpacks zip and tar archives, so that their members can be read like any file."""

import errno
import posixpath
import re
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.sources import archive_members
from shardsmith.sources.archive_members import ARCHIVE_ERRORS, Member
from shardsmith.sources.listing import Listing, SourceFile, is_litter, natural_order
from shardsmith.storage import paths

MAX_EXPANSION = 200  # Times the packed size, once past `tuning.unchecked_expansion_bytes`.
_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ARCHIVE_SUFFIX = re.compile(f"({'|'.join(map(re.escape, _SUFFIXES))})$", re.IGNORECASE)
_SCRATCH_PREFIX = re.compile(r".*/unpacked-(\d+)/")
_LEAVES_THE_FOLDER = re.compile(r"/|\.\.(/|$)|[A-Za-z]:/")
# A name is too long, or is that of both a file and a folder.
_BAD_NAME_ERRORS = (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR)


class _Contents(NamedTuple):
    """The names of the files that an archive held, and what to warn of."""

    names: list[str]  # In natural order.
    doubts: list[str]


def is_archive(name: str) -> bool:
    """Tells whether a file is a zip or tar archive, by its name."""
    return name.lower().endswith(_SUFFIXES)


def without_suffix(name: str) -> str:
    """Returns an archive's name without its suffix: `photos` for `photos.tar.gz`."""
    return _ARCHIVE_SUFFIX.sub("", name)


def shown_name(location: paths.Location) -> str:
    """Returns a file's name for messages: `photos.zip/labels.csv` for one that was unpacked."""
    return _SCRATCH_PREFIX.sub("", str(location))


def source_file(location: str, archives: list[SourceFile]) -> str:
    """Returns the absolute path of the archive that a file was unpacked from, or else its own."""
    match = _SCRATCH_PREFIX.match(location)
    return paths.absolute(archives[int(match[1])].location if match else location)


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
    all_contents = list(workspace.run("Unpacking", tasks))
    members = {}
    for archive, folder, contents in zip(archives, folders, all_contents, strict=True):
        members[archive] = _list_members(archive, folder, contents.names, listing)
        for doubt in contents.doubts:
            workspace.findings.warn(f"{archive.name} {doubt}")
    files = []
    for file in listing.files:
        files += members.get(file, [file])
    return Listing(listing.root, files)


def _list_members(
    archive: SourceFile, folder: Path, names: list[str], listing: Listing
) -> list[SourceFile]:
    """Names an archive's members as if it were a folder. `a.zip/a/x` is just `a/x`."""
    as_folder = without_suffix(archive.name)
    own_folder = f"{posixpath.basename(as_folder)}/"
    has_own_folder = all(name.startswith(own_folder) for name in names)
    skipped = len(own_folder) if has_own_folder else 0
    # Like a folder, the source itself names no split or class.
    prefix = "" if len(listing.files) == 1 else f"{as_folder}/"
    split, split_folder = archive.split, archive.split_folder
    if split and all(file.split != split for file in listing.files if file != archive):
        split_folder = prefix
    return [
        SourceFile(prefix + name[skipped:], f"{folder}/{name}", split, split_folder=split_folder)
        for name in names
    ]


def _unpack(archive: str, folder: Path) -> _Contents:
    """Unpacks an archive into a folder, and verifies all that it lets a reader verify."""
    doubts: list[str] = []
    try:
        with paths.reading(archive) as stream:
            if archive.lower().endswith(".zip"):
                unpacked_size = archive_members.unpacked_zip_size(stream)
                check_expansion(archive, paths.size(archive), unpacked_size)
                members = archive_members.zip_members(stream, doubts)
            else:
                members = archive_members.tar_members(stream, doubts)
            return _Contents(_write_members(archive, members, folder), doubts)
    except DataError:
        raise
    except (*ARCHIVE_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno in _BAD_NAME_ERRORS:
            reason = f"{shown_name(error.filename)!r} cannot be written ({error.strerror})."
            raise _bad_file(archive, f"{reason} Pack it again.") from None
        if isinstance(error, OSError) and error.errno:
            raise  # The system is at fault. What gzip and bz2 raise for damage has no number.
        reason = f"it cannot be unpacked ({error}). Fetch it again, or unpack it yourself."
        raise _bad_file(archive, reason) from None


def _write_members(archive: str, members: Iterator[Member], folder: Path) -> list[str]:
    """Writes all members but litter into a folder, and returns their names in natural order."""
    names: set[str] = set()
    packed_size, unpacked_size = paths.size(archive), 0
    for member in members:
        name = _safe_name(archive, member.name)
        unpacked_size += member.size
        check_expansion(archive, packed_size, unpacked_size)
        if any(map(is_litter, name.split("/"))):
            continue
        if member.content is None:
            reason = f"{name!r} is a link, which could leave the folder. Pack the file."
            raise _bad_file(archive, reason)
        if name in names:
            raise _bad_file(archive, f"{name!r} is in it twice. Pack it again.")
        paths.make_folder((folder / name).parent)
        with paths.writing(folder / name) as copy:
            shutil.copyfileobj(member.content, copy)
        names.add(name)
    return sorted(names, key=lambda name: [natural_order(part) for part in name.split("/")])


def _safe_name(archive: str, stored_name: str) -> str:
    """Returns a member's name as a plain relative path, and refuses one that leads elsewhere."""
    name = posixpath.normpath(stored_name.replace("\\", "/"))
    if _LEAVES_THE_FOLDER.match(name):
        raise _bad_file(archive, f"{stored_name!r} leaves the archive's folder. Pack it again.")
    return name


def _bad_file(file: str, reason: str) -> DataError:
    return DataError(Problem(file, reason, kind=ProblemKind.BAD_FILE))
