"""Defines what a format must do whose table is a group of files about images."""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables.annotations.model import Annotations
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat


class AnnotationSearch(NamedTuple):
    """Says where to look for annotations.

    Attributes:
        files: The files that `metadata` names, which may lie outside the source. If it is not
            set, these are all the source's files.
        is_named: Whether `metadata` names them.
        listing: The source, which may hold their companions, such as lists of splits.
        images: The source's images.
    """

    files: Sequence[SourceFile]
    is_named: bool
    listing: Listing
    images: Sequence[SourceFile]


class FileGroup(NamedTuple):
    """Names the files that together annotate a source, in all its splits.

    Attributes:
        name: A value of `metadata` that finds this group and no other.
        files: Every file that reading it may open. A change to one rebuilds the dataset.
    """

    name: str
    files: Sequence[SourceFile]


class AnnotationFormat(TableFormat):
    """Reads a group of files as images and their objects.

    To add a format, subclass this, give it `name`, `find_groups` and `read_group`, and list an
    instance in `formats.FORMATS`. It only parses: `layouts/annotated/` joins and checks.

    Attributes:
        name: What messages call the format.
        has_sparse_files: Whether an image that no file mentions has no objects. If not, nothing
            is known of it, and `unmatched` decides.
    """

    name: ClassVar[str]
    has_sparse_files: ClassVar[bool] = False
    suffixes: ClassVar[tuple[str, ...]] = ()  # No file is a table by itself.

    @abc.abstractmethod
    def find_groups(self, search: AnnotationSearch) -> list[FileGroup]:
        """Returns each group that could be meant. If there are several, the user is asked.

        This runs before every build of images, so it goes by names, and reads little.
        """

    @abc.abstractmethod
    def read_group(
        self, group: FileGroup, search: AnnotationSearch, options: Options, workspace: Workspace
    ) -> Sequence[Annotations]:
        """Parses a group, into one or more parts that describe different images.

        Raises:
            DataError: If the group as a whole cannot be read.
        """

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable:
        """Refuses to read one file as rows."""
        raise DataError(f"{location} has {self.name} annotations. Build the folder of its images.")
