"""Explains files that are nearly annotations, but cannot be read as such."""

import contextlib
import re
from collections.abc import Iterator, Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, list_some
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables.annotations.coco.finding import holds_results
from shardsmith.sources.tables.annotations.small_files import sample_heads
from shardsmith.sources.tables.opening import Table

_TABLES_OPENED = 12
_PIXEL_LINE = re.compile(rb"\s*\d+([ \t]+\d+(\.\d*)?){4}[ \t]*(\r|\n|$)")


@contextlib.contextmanager
def explaining_results(tables: Sequence[Table], options: Options) -> Iterator[None]:
    """Adds to an error that a table is a model's results, which may be meant as annotations."""
    try:
        yield
    except DataError as error:
        files = [SourceFile(table.location, table.location) for table in tables[:_TABLES_OPENED]]
        if options.group_as or not (results := next(filter(holds_results, files), None)):
            raise
        raise DataError(
            f"{error}\n{results.name} has a model's results, which name no image files and no "
            "classes. Set metadata to a COCO file that has images, annotations and categories. "
            "To join them as a table, set id_column and group_as.",
            error.problems,
        ) from None


def warn_of_labels_in_pixels(
    listing: Listing, images: Sequence[SourceFile], findings: Findings
) -> None:
    """Warns of text files that would be YOLO labels, if their numbers were fractions."""
    texts = listing.with_suffix({".txt"})
    stems = {image.stem for image in images} if texts else set()
    labels = [file for file in texts if file.stem in stems]
    heads = sample_heads(labels)
    if heads and all(map(_PIXEL_LINE.match, heads)):
        findings.warn(
            f"Took no boxes from {list_some((file.name for file in labels), 3)}, which look like "
            "YOLO labels in pixels. YOLO gives a box's centre and size as fractions, so divide "
            "them by the image's width and height."
        )
