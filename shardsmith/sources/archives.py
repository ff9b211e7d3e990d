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
from typing import IO

from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.sources.listing import Listing, SourceFile, is_litter, natural_order
from shardsmith.storage import paths

MAX_EXPANSION = 200  # Times the packed size, once past `tuning.unchecked_expansion_bytes`.
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_SCRATCH_PREFIX = re.compile(r".*/unpacked-\d+/")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, RuntimeError)


def is_archive(name: str) -> bool:
    return _ARCHIVE.search(name) is not None


def without_suffix(name: str) -> str:
    return _ARCHIVE.sub("", name)


def shown_name(location: paths.Location) -> str:
    """A file's name in messages: `photos.zip/labels.csv` for one that was unpacked."""
    return _SCRATCH_PREFIX.sub("", str(location))


def check_expansion(file: str, packed: int, unpacked: int) -> None:
    if unpacked > max(tuning.unchecked_expansion_bytes, packed * MAX_EXPANSION):
        reason = (
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself."
        )
        raise DataError(Problem(file, reason, kind=ProblemKind.BAD_FILE))


def unpacked(listing: Listing, archives: list[SourceFile], workspace: Workspace) -> Listing:
    """The listing with each archive's members in its place."""
    folders = [
        workspace.scratch / f"unpacked-{number}" / posixpath.basename(archive.name)
        for number, archive in enumerate(archives)
    ]
    tasks = [
        Task(partial(_unpack, archive.location, folder), paths.size(archive.location))
        for archive, folder in zip(archives, folders, strict=True)
    ]
    members = {}
    for archive, folder, names in zip(
        archives, folders, list(workspace.run("Unpacking", tasks)), strict=True
    ):
        above, slash, stem = without_suffix(archive.name).rpartition("/")
        has_own_folder = all(name.startswith(f"{stem}/") for name in names)
        prefix = above + slash + ("" if has_own_folder else f"{stem}/")
        if len(listing.files) == 1:  # Like a folder, the source itself names no split or class.
            shared = len(stem) + 1 if has_own_folder else 0
            found = [SourceFile(name[shared:], f"{folder}/{name}", archive.split) for name in names]
        else:
            found = [SourceFile(prefix + name, f"{folder}/{name}", archive.split) for name in names]
        members[archive] = found
    files = [member for file in listing.files for member in members.get(file, [file])]
    return Listing(listing.root, files)


def _unpack(archive: str, folder: Path) -> list[str]:
    names: set[str] = set()
    packed, total = paths.size(archive), 0
    try:
        with paths.reading(archive) as stream:
            read = _zip_members if archive.lower().endswith(".zip") else _tar_members
            for written, size, content in read(archive, stream):
                name = _inside(archive, written)
                if any(map(is_litter, name.split("/"))):
                    continue
                if name in names:
                    raise _refusal(archive, f"{name!r} is in it twice. Pack it again.")
                check_expansion(archive, packed, total := total + size)
                paths.make_folder((folder / name).parent)
                with paths.writing(folder / name) as copy:
                    shutil.copyfileobj(content, copy)
                names.add(name)
    except (*_DAMAGE, OSError) as error:
        if getattr(error, "errno", None):
            raise
        reason = f"it cannot be unpacked ({error}). Fetch it again, or unpack it yourself."
        raise _refusal(archive, reason) from None
    return sorted(names, key=lambda name: [natural_order(part) for part in name.split("/")])


def _zip_members(archive: str, stream: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with zipfile.ZipFile(stream) as opened:
        total = sum(member.file_size for member in opened.infolist())
        check_expansion(archive, paths.size(archive), total)
        for member in opened.infolist():
            if stat.S_ISLNK(member.external_attr >> 16):
                raise _link(archive, member.filename)
            if not member.is_dir():
                with opened.open(member) as content:
                    yield member.filename, member.file_size, content


def _tar_members(archive: str, stream: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes]]]:
    with tarfile.open(fileobj=stream, mode="r|*") as opened:
        for member in opened:
            if member.issym() or member.islnk():
                raise _link(archive, member.name)
            if content := opened.extractfile(member):
                yield member.name, member.size, content


def _inside(archive: str, written: str) -> str:
    name = posixpath.normpath(written.replace("\\", "/"))
    if re.match(r"/|\.\.(/|$)|[A-Za-z]:/", name):
        raise _refusal(archive, f"{written!r} leaves the archive's folder. Pack it again.")
    return name


def _link(archive: str, name: str) -> DataError:
    return _refusal(archive, f"{name!r} is a link, which could leave the folder. Pack the file.")


def _refusal(archive: str, reason: str) -> DataError:
    return DataError(Problem(archive, reason, kind=ProblemKind.BAD_FILE))
