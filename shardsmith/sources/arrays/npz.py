"""Finds the arrays of a NumPy `.npz` file, and unpacks those that are wanted."""

import contextlib
import dataclasses
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.sources.arrays.stored import DamagedFile, FlatArray, fault_of_type, numbered_axes
from shardsmith.storage import paths

SIGNATURE = b"PK"

_PICKLED = (
    "holds pickled objects, which are never loaded, since they can run code. "
    "Save it as numbers or text of one shape"
)
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, tokenize.TokenError)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NpzArray(FlatArray):
    """A member of the archive, which can be read once it is prepared."""

    member: str

    def prepared(self, axis: int | None, steps: int, scratch: Path) -> FlatArray:
        """Unpacks it. A zip file can be decompressed, and verified, only from a member's start."""
        with (
            _opened(self.location) as archive,
            archive.open(self.member) as member,
            paths.writing(scratch) as copy,
        ):
            shutil.copyfileobj(member, copy)
        return dataclasses.replace(self, location=str(scratch))


def list_npz(location: str) -> list[NpzArray]:
    """Returns the arrays of a file, from their headers alone.

    Raises:
        UnreadableFile: If the file is damaged, or holds a sparse matrix.
    """
    with _opened(location) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        arrays = [_describe(location, archive, member) for member in members]
    if {"format", "shape", "data"} <= {array.name for array in arrays} and any(
        array.name in ("indptr", "row", "coords", "offsets") for array in arrays
    ):
        raise UnreadableFile(
            "it holds a sparse matrix of SciPy's. Save the matrix's toarray() with np.savez."
        )
    return arrays


def _describe(location: str, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NpzArray:
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, is_fortran, dtype = np.lib.format.read_array_header_2_0(stream)
        array = NpzArray(
            location=location,
            name=member.filename.removesuffix(".npy"),
            axes=numbered_axes(len(shape)),
            shape=shape,
            dtype=dtype,
            fault=_PICKLED if dtype.hasobject else fault_of_type(dtype),
            member=member.filename,
            offset=stream.tell(),
            is_fortran=is_fortran,
        )
    if not dtype.hasobject and array.end > member.file_size:
        raise DamagedFile(f"{array.name!r} is cut short. Save the file again.")
    return array


@contextlib.contextmanager
def _opened(location: str) -> Iterator[zipfile.ZipFile]:
    try:
        with paths.reading(location) as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except _FAULTS as error:
        raise DamagedFile(
            f"it is cut short or damaged ({error}). Copy or download it again."
        ) from None
