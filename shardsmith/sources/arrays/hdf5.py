"""Finds and reads the datasets of an HDF5 file, which a NetCDF-4 file is too."""

import contextlib
import dataclasses
import itertools
import math
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from shardsmith.core.tuning import tuning
from shardsmith.errors import UnreadableFile
from shardsmith.sources.arrays.stored import (
    ATTRIBUTES,
    DamagedFile,
    StoredArray,
    fault_of_type,
    plain_attribute,
)
from shardsmith.storage import paths

_BARE_AXIS = "This is a netCDF dimension but not a netCDF variable"
_NAMESAKE_PREFIX = "_nc4_non_coord_"  # On a variable that only shares its name with an axis.
_FAULTS = (OSError, RuntimeError, KeyError, OverflowError, SystemError, ValueError)
_SELF_CONTAINED = "Only a file's own values are read, so save the arrays themselves in one file."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hdf5Array(StoredArray):
    """A dataset.

    Attributes:
        path: Its place in the file.
        chunks: The shape of the blocks in which it is compressed, if it is.
    """

    path: str
    chunks: tuple[int, ...] | None

    @property
    def is_compressed(self) -> bool:
        return self.chunks is not None

    def chunk_steps(self, axis: int) -> int:
        return min(self.chunks[axis], self.shape[axis]) if self.chunks else 1

    def read(self, axis: int | None, start: int, stop: int) -> np.ndarray:
        place = () if axis is None else (*[slice(None)] * axis, slice(start, stop))
        with _opened(self.location) as file:
            return np.asarray(file[self.path][place], self.dtype)

    def prepared(self, axis: int | None, steps: int, scratch: Path) -> Self:
        """Copies it into shorter chunks, if many reads would each decompress the same ones."""
        import h5py

        if axis is None or self.chunks is None or self.chunk_steps(axis) <= 2 * steps:
            return self
        block = self._block_of_chunks(self.chunks)
        chunks = (*block[:axis], steps, *block[axis + 1 :])
        slices_by_axis = [
            [slice(start, start + size) for start in range(0, length, size)]
            for length, size in zip(self.shape, block, strict=True)
        ]
        with paths.staging(scratch) as local_path, h5py.File(local_path, "w") as target:
            copy = target.create_dataset(self.path, self.shape, self.dtype, chunks=chunks)
            for place in itertools.product(*slices_by_axis):
                with _opened(self.location) as file:
                    values = file[self.path][place]
                copy[place] = values
        return dataclasses.replace(self, location=str(scratch), chunks=None)

    def _block_of_chunks(self, chunks: tuple[int, ...]) -> list[int]:
        """Returns the shape of as many whole chunks as may be in memory at once."""
        block = list(map(min, chunks, self.shape))
        for axis in reversed(range(len(block))):
            room = tuning.array_chunk_bytes // (math.prod(block) * self.dtype.itemsize)
            block[axis] = min(self.shape[axis], block[axis] * max(1, room))
        return block


def list_hdf5(location: str) -> list[Hdf5Array]:
    """Returns the datasets in all the groups of a file.

    Raises:
        UnreadableFile: If the file is damaged, or refers to other files.
    """
    import h5py

    with _opened(location) as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)  # This follows no link.
        for path, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                reason = f"{path!r} is a link to another file, {link.filename!r}."
                raise UnreadableFile(f"{reason} {_SELF_CONTAINED}")
        items = {path: file[path] for path in links if isinstance(links[path], h5py.HardLink)}
        if any("pandas_type" in item.attrs for item in items.values()):
            raise UnreadableFile(
                "it holds a table of pandas. Read it with pd.read_hdf, and build from the frame."
            )
        return [
            _describe(location, path, item)
            for path, item in items.items()
            if isinstance(item, h5py.Dataset) and not _is_bare_axis(item)
        ]


def _is_bare_axis(dataset: Any) -> bool:
    return str(plain_attribute(dataset.attrs.get("NAME"))).startswith(_BARE_AXIS)


def _describe(location: str, path: str, dataset: Any) -> Hdf5Array:
    import h5py

    if dataset.external:
        raise UnreadableFile(f"{path!r} keeps its values in other files. {_SELF_CONTAINED}")
    if dataset.is_virtual:
        raise UnreadableFile(f"{path!r} is virtual, a view of other datasets. {_SELF_CONTAINED}")
    axes = tuple(_axis_name(dataset, axis) for axis in range(dataset.ndim))
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    fault = None if h5py.check_string_dtype(dataset.dtype) else fault_of_type(dataset.dtype)
    if dataset.shape is None:
        fault = "holds no values. Fill it"
    elif lacking := [number for number in filters if not h5py.h5z.filter_avail(number)]:
        fault = f"is compressed by filter {lacking[0]}, which h5py lacks. Save it with gzip"
    return Hdf5Array(
        location=location,
        name=path.replace(_NAMESAKE_PREFIX, ""),
        axes=axes,
        shape=dataset.shape or (),
        dtype=dataset.dtype,
        attributes={
            name: plain_attribute(dataset.attrs[name])
            for name in dataset.attrs
            if name in ATTRIBUTES and not isinstance(dataset.attrs[name], h5py.Empty)
        },
        unlimited_axes=tuple(
            axis for axis, most in zip(axes, dataset.maxshape or (), strict=True) if most is None
        ),
        fault=fault,
        path=path,
        chunks=dataset.chunks if filters else None,
    )


def _axis_name(dataset: Any, axis: int) -> str:
    if dataset.is_scale:
        return str(axis) if axis else dataset.name.rpartition("/")[2]
    scales = dataset.dims[axis]
    return scales[0].name.rpartition("/")[2] if len(scales) else scales.label or str(axis)


@contextlib.contextmanager
def _opened(location: str) -> Iterator[Any]:
    import h5py  # It is slow to import, and most builds have no use for it.

    with paths.reading(location) as stream:
        try:
            with h5py.File(stream, "r") as file:
                yield file
        except _FAULTS as error:
            if _is_fault_of_storage(error):
                raise
            raise DamagedFile(_reason_for(str(error))) from None


def _is_fault_of_storage(error: Exception) -> bool:
    """Tells a failed read, which may pass, from h5py's word on the bytes. Both are `OSError`."""
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    return isinstance(error, OSError) and (error.errno is not None or "h5py" not in raised_in)


def _reason_for(message: str) -> str:
    if "signature not found" in message:
        return "it is not NetCDF, HDF5 or .npz, whatever its name says. Save it as one of those."
    state = "cut short" if "truncated file" in message else "cut short or damaged"
    return f"it is {state} ({message}). Copy or download it again."
