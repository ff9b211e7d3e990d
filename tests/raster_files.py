"""Writes image and grid files in layouts that Pillow cannot."""

import io
import struct
import zlib

import numpy as np
import tifffile

from tests.helpers import dataset

GDAL_METADATA, GDAL_NODATA, ORIENTATION = 42112, 42113, 274  # Tags of TIFF.


def numbers(dtype, *shape, seed=0):
    """Returns random numbers from the whole range of a type."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (random.normal(size=shape) * 1000).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def tiff(values, *later_pages, nodata=None, tags=(), file_settings=None, **settings):
    """Returns a TIFF of interleaved bands. Each later page is an array and its settings."""
    if nodata is not None:
        tags = [*tags, (GDAL_NODATA, "s", 0, str(nodata))]
    defaults = {"photometric": "minisblack", "metadata": None, "extratags": tags}
    if values.ndim == 3:
        defaults["planarconfig"] = "contig"
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, **file_settings or {}) as writer:
        writer.write(values, **defaults | settings)
        for page, page_settings in later_pages:
            writer.write(page, **{"metadata": None} | page_settings)
    return stream.getvalue()


def with_tag(content, name, value):
    """Returns a TIFF with another value in a tag of its first page."""
    stream = io.BytesIO(content)
    with tifffile.TiffFile(stream) as file:
        file.pages[0].tags[name].overwrite(value)
    return stream.getvalue()


def png(values, bits, chunks=()):
    """Returns a PNG of any depth, with 1 to 4 channels. A chunk is a name and its content."""
    height, width, channels = np.atleast_3d(values).shape
    rows = values.reshape(height, -1)
    if bits == 16:
        packed = rows.astype(">u2")
    else:
        low_bits = np.unpackbits(rows.astype(np.uint8)[..., None], axis=-1)[..., -bits:]
        packed = np.packbits(low_bits.reshape(height, -1), axis=-1)
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    content = b"\x89PNG\r\n\x1a\n"
    for name, body in [
        (b"IHDR", struct.pack(">IIBB3x", width, height, bits, colour_type)),
        *chunks,
        (b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in packed))),
        (b"IEND", b""),
    ]:
        content += struct.pack(">I", len(body)) + name + body
        content += struct.pack(">I", zlib.crc32(name + body))
    return content


def bmp(rows, width, bits, compression=0, extra=b"", colours=0, info_bytes=40):
    """Returns a BMP, given the bytes of each row from the top, and any masks or palette."""
    pixels = b"".join(row + bytes(-len(row) % 4) for row in reversed(rows))
    start = 54 + len(extra)
    header = struct.pack("<2sI4xI", b"BM", start + len(pixels), start)
    header += struct.pack(
        "<IiiHHI12xI4x", info_bytes, width, len(rows), 1, bits, compression, colours
    )
    return header + extra + pixels


def netpbm(values, greatest, is_plain=False):
    """Returns a PGM or a PPM."""
    magic = (2 if is_plain else 5) + (values.ndim == 3)
    header = f"P{magic}\n# A comment\n{values.shape[1]} {values.shape[0]}\n{greatest}\n".encode()
    if is_plain:
        return header + " ".join(map(str, values.ravel())).encode() + b"\n"
    return header + values.astype(">u2" if greatest > 255 else "u1").tobytes()


def npy(values):
    stream = io.BytesIO()
    np.save(stream, values)
    return stream.getvalue()


def only(name, builder):
    """Returns a feature of the only example."""
    (example,) = dataset(builder).as_numpy_iterator()
    return example[name]
