"""Reads TIFF files with `tifffile`.

Pillow maps each layout to one that a screen can show, and so loses bands, bits and signs.
"""

import contextlib
import contextvars
import dataclasses
import io
import logging
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media import no_data
from shardsmith.sources.media.image_files import tiff_tags
from shardsmith.sources.media.image_files.opening import SEVERAL_FRAMES, damaged, unsupported
from shardsmith.sources.media.image_files.stored_image import StoredImage
from shardsmith.sources.media.size_limit import check_size

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # Classic and BigTIFF, in each byte order.
# Channels or samples, then rows and columns, in `tifffile`'s letters.
_BANDS_FIRST = ("CYX", "SYX")
_UNSCALED = (
    "a scale or an offset is declared, and {name!r} holds the stored numbers without it. "
    "Apply it when you load the dataset."
)
_DAMAGED_TAGS = (
    "some tags cannot be read, so {name!r} may lack what they declare, such as a no-data value. "
    "Fetch the file again, or save it again."
)

# What `tifffile` has logged as errors, in the file that this thread is reading.
_complaints: contextvars.ContextVar[list[str]] = contextvars.ContextVar("complaints")


def read_tiff(data: bytes) -> StoredImage | None:
    """Returns a TIFF's image at full resolution, or None for a file that is left to Pillow.

    Raises:
        UnreadableFile: If it is damaged, too large, or holds images that make no one array.
    """
    if not data.startswith(_SIGNATURES):
        return None
    import tifffile  # Few builds need it.

    with _explaining_errors() as complaints:
        # OME metadata may name other files, and this one is read alone.
        file = tifffile.TiffFile(io.BytesIO(data), _multifile=False)
        cautions = (_DAMAGED_TAGS,) if complaints else ()
        complaints.clear()
        page_count = len(file.pages)  # Unlike iterating, counting notices a loop.
        if complaints or not page_count:
            raise damaged("it is cut short, or its list of images is broken")
        image = _read_image(file, [file.pages[index].aspage() for index in range(page_count)])
    return image and dataclasses.replace(image, cautions=cautions + image.cautions)


@contextlib.contextmanager
def _explaining_errors() -> Iterator[list[str]]:
    """Turns errors into `UnreadableFile`, and yields those that `tifffile` only logs."""
    logging.getLogger("tifffile").addFilter(_keep_complaint)
    token = _complaints.set([])
    try:
        yield _complaints.get()
    except (UnreadableFile, MemoryError):
        raise
    except (NotImplementedError, ImportError) as error:
        raise unsupported("TIFF", str(error)) from None
    except Exception as error:  # Each codec has errors of its own.
        raise damaged(str(error)) from None
    finally:
        _complaints.reset(token)


def _keep_complaint(record: logging.LogRecord) -> bool:
    """Takes what `tifffile` says of our files out of the log, and keeps its errors."""
    complaints = _complaints.get(None)
    if complaints is not None and record.levelno >= logging.ERROR:
        complaints.append(record.getMessage())
    return complaints is None


def _read_image(file: Any, pages: list[Any]) -> StoredImage | None:
    full_pages = [page for page in pages if _is_full_image(page)]
    page = (full_pages or pages)[0]
    check_size(page.imagelength, page.imagewidth, page.nbytes)
    if tiff_tags.needs_pillow(page):
        return None
    stack = _find_stack(file, page, len(full_pages))
    source = page if stack is None else stack
    check_size(page.imagelength, page.imagewidth, source.nbytes)
    for part in [page] if stack is None else stack.pages:
        _check_decodable(part)

    marker = tiff_tags.no_data_value(page)
    values = _decode(source, marker)
    has_frames = source.axes not in ("YX", "YXS", *_BANDS_FIRST)
    marked = None if marker is None else no_data.cells_equal_to(values, marker)
    masked = None if has_frames else _masked_cells(pages, values.shape)
    gaps = no_data.any_of(marked, masked)
    if not has_frames:
        values = tiff_tags.upright(values, page)
        gaps = None if gaps is None else tiff_tags.upright(gaps, page)

    image = StoredImage(
        values,
        "TIFF",
        gaps=gaps,
        has_frames=has_frames,
        is_lossy=tiff_tags.is_lossy(page),
        cautions=(_UNSCALED,) if tiff_tags.is_scaled(page) else (),
    )
    return image if has_frames or stack is not None else tiff_tags.with_colours(image, page)


def _is_full_image(page: Any) -> bool:
    """Tells an image from its overviews and from the mask of its valid pixels."""
    return not page.is_reduced and not page.is_mask


def _find_stack(file: Any, page: Any, page_count: int) -> Any:
    """Returns the file's series of several images, or None if it has just one image."""
    if page_count <= 1:
        may_hide_images = file.is_imagej or file.is_stk or file.is_shaped  # Behind one page.
        if not may_hide_images or not file.series[0].is_truncated:
            return None
    series = [each for each in file.series if _is_full_image(each.keyframe)]
    parts = list(series[0].pages) if len(series) == 1 else []
    # A series leaves out smaller pages, which `tifffile` takes for overviews with no mark.
    if not parts or len(parts) < page_count or any(part is None for part in parts):
        raise UnreadableFile(SEVERAL_FRAMES)
    return series[0] if series[0].size > page.size else None


def _check_decodable(part: Any) -> None:
    """Refuses a page that lacks strips or tiles, for which `tifffile` would give zeros."""
    import tifffile

    page = part.keyframe  # The pages of a series share the tags of the first.
    if page.dtype is None or page.dtype.kind not in "biuf":
        raise unsupported("TIFF", "its values are not integers or floats of a usual size")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise unsupported("TIFF", f"its compression is {tiff_tags.compression(page)}")
    if page.size == 0:
        raise damaged("it has no pixels")
    # A tile may be larger than its image.
    check_size(page.tilelength, page.tilewidth, math.prod(page.chunks) * page.dtype.itemsize)
    if min(len(part.dataoffsets), len(part.databytecounts)) < math.prod(page.chunked):
        raise damaged("it lacks some of its strips or tiles")
    if page.is_contiguous:  # Reading checks the length, and old programs miscount it.
        return
    ends = map(operator.add, part.dataoffsets, part.databytecounts)
    if max(ends) > page.parent.filehandle.size:
        raise damaged("it is cut short")


def _decode(source: Any, marker: float | None) -> np.ndarray:
    """Returns the numbers of a page or a series, with any bands last."""
    page = source.keyframe
    if marker is not None:  # A sparse file leaves out its empty tiles, and they get this value.
        with contextlib.suppress(OverflowError, ValueError):
            page.nodata = _nearest(marker, page.dtype)
    values = source.asarray(maxworkers=1)
    if source.axes in _BANDS_FIRST:
        values = np.moveaxis(values, 0, -1)
    return values.astype(np.uint8) if values.dtype == bool else values


def _nearest(number: float, dtype: np.dtype) -> np.generic:
    """Returns a number in a type. The largest float32 overflows once it has been printed."""
    if dtype.kind == "f" and math.isfinite(number):
        largest = float(np.finfo(dtype).max)
        number = min(max(number, -largest), largest)
    return dtype.type(number)


def _masked_cells(pages: list[Any], shape: tuple[int, ...]) -> np.ndarray | None:
    """Returns the cells that the file's own mask, if it has one, marks as invalid."""
    for page in pages[1:]:
        if page.is_mask and page.shape == shape[:2]:
            _check_decodable(page)
            is_invalid = page.asarray(maxworkers=1) == 0
            return np.broadcast_to(is_invalid.T, shape[::-1]).T
    return None
