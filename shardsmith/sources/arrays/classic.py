"""Finds the variables of a classic NetCDF file, in any of its three versions.

SciPy's reader is of no use here. It loads all of a file that it cannot map, as one in S3, and it
does not know the third version.
"""

import dataclasses
import math
from typing import Any, BinaryIO

import numpy as np

from shardsmith.sources.arrays.stored import ATTRIBUTES, DamagedFile, FlatArray, plain_attribute
from shardsmith.storage import paths

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")

_TYPE_NAMES = ("i1", "S1", "i2", "i4", "f4", "f8", "u1", "u2", "u4", "i8", "u8")
_TYPES = {code: np.dtype(f">{name}") for code, name in enumerate(_TYPE_NAMES, start=1)}
_WORD = 4  # Everything is padded to a multiple of this.


def list_classic(location: str) -> list[FlatArray]:
    """Returns the variables of a file.

    Raises:
        UnreadableFile: If the file is cut short, or its header is damaged.
    """
    size = paths.size(location)
    with paths.reading(location) as stream:
        try:
            variables = _Header(stream, size).variables(location)
        except (LookupError, UnicodeDecodeError):
            raise DamagedFile("its header is damaged. Copy or download it again.") from None
    end = max((each.end for each in variables if all(each.shape)), default=0)
    if end > size:
        raise DamagedFile(
            f"it is cut short, at {size:,} of {end:,} bytes. Copy or download it again."
        )
    return variables


class _Header:
    """Reads the fields of a header, one after another."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream, self._size = stream, size
        signature = self._bytes(_WORD)
        self._count_bytes = 8 if signature == SIGNATURES[2] else 4
        self._offset_bytes = 4 if signature == SIGNATURES[0] else 8

    def variables(self, location: str) -> list[FlatArray]:
        records = self._count()
        axes = [(self._name(), self._count()) for _ in self._list()]
        self._attributes()
        variables = [self._variable(location, axes, records) for _ in self._list()]

        growing = [each for each in variables if each.unlimited_axes]
        sizes = [math.prod(each.shape[1:]) * each.dtype.itemsize for each in growing]
        record_bytes = sizes[0] if len(sizes) == 1 else sum(size + -size % _WORD for size in sizes)
        return [
            dataclasses.replace(each, record_bytes=record_bytes) if each.unlimited_axes else each
            for each in variables
        ]

    def _variable(self, location: str, axes: list[tuple[str, int]], records: int) -> FlatArray:
        name = self._name()
        own_axes = [axes[self._count()] for _ in range(self._count())]
        attributes = self._attributes()
        dtype = _TYPES[self._integer(_WORD)]
        self._count()  # Its size, which overflows for a large variable.
        return FlatArray(
            location=location,
            name=name,
            axes=tuple(axis for axis, _ in own_axes),
            shape=tuple(length or records for _, length in own_axes),
            dtype=dtype,
            attributes=attributes,
            unlimited_axes=tuple(axis for axis, length in own_axes if not length),
            offset=self._integer(self._offset_bytes),
        )

    def _attributes(self) -> dict[str, Any]:
        attributes = {}
        for _ in self._list():
            name, dtype = self._name(), _TYPES[self._integer(_WORD)]
            content = self._bytes(self._count() * dtype.itemsize)
            if name in ATTRIBUTES:
                value = content if dtype.kind == "S" else np.frombuffer(content, dtype)
                attributes[name] = plain_attribute(value)
        return attributes

    def _list(self) -> range:
        self._bytes(_WORD)  # A tag, which the list's place already implies.
        return range(self._count())

    def _name(self) -> str:
        return self._bytes(self._count()).decode()

    def _count(self) -> int:
        return self._integer(self._count_bytes)

    def _integer(self, size: int) -> int:
        return int.from_bytes(self._bytes(size), "big")

    def _bytes(self, size: int) -> bytes:
        if self._stream.tell() + size > self._size:
            raise DamagedFile("it is cut short within its header. Copy or download it again.")
        return self._stream.read(size + -size % _WORD)[:size]
