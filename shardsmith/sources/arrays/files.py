"""Tells the format of a file of arrays from its first bytes, and lists its variables."""

from collections.abc import Sequence
from pathlib import Path

from shardsmith.errors import UnreadableFile
from shardsmith.sources.arrays import classic, hdf5, npz
from shardsmith.sources.arrays.stored import DamagedFile, StoredArray
from shardsmith.sources.text_files import is_gzipped, read_blocks
from shardsmith.storage import paths

ARRAY_SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".hdf", ".he5", ".npz")

_HDF4_SIGNATURE = b"\x0e\x03\x13\x01"


def list_arrays(location: str, scratch: Path) -> Sequence[StoredArray]:
    """Returns the variables of a file. One that is gzipped is first unpacked to `scratch`.

    Raises:
        UnreadableFile: If the file cannot be read.
    """
    if is_gzipped(location):
        with paths.writing(scratch) as copy:
            for block in read_blocks(location):
                copy.write(block)
        location = str(scratch)
    with paths.reading(location) as stream:
        signature = stream.read(len(_HDF4_SIGNATURE))
    if len(signature) < len(_HDF4_SIGNATURE):
        raise DamagedFile("it is empty or cut short. Copy or download it again.")
    if signature == _HDF4_SIGNATURE:
        raise UnreadableFile("it is HDF4, which is not read. Convert it with h4toh5.")
    if signature in classic.SIGNATURES:
        return classic.list_classic(location)
    if signature.startswith(npz.SIGNATURE):
        return npz.list_npz(location)
    return hdf5.list_hdf5(location)  # Its signature may come after a block of the user's own.
