"""Finds the annotation files of a source, and asks if several could be meant."""

import dataclasses
import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple, Self

from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.tables import formats
from shardsmith.sources.tables.annotations.annotation_format import (
    AnnotationFormat,
    AnnotationSearch,
    FileGroup,
)

_CHOICES_SHOWN = 12


class Choice(NamedTuple):
    """Pairs a group of annotation files with the format that reads it."""

    format: AnnotationFormat
    group: FileGroup


@dataclasses.dataclass(frozen=True)
class FoundAnnotations:
    """Holds the groups of annotation files that could describe a source. There may be none."""

    search: AnnotationSearch
    choices: Sequence[Choice]

    @classmethod
    def find(cls, listing: Listing, options: Options, images: Sequence[SourceFile]) -> Self:
        """Looks among the files that `metadata` names, or else in the whole source."""
        named = options.metadata
        files: Sequence[SourceFile] = []
        if named is None:
            files = listing.files
        elif isinstance(named, str | os.PathLike) and os.fspath(named):
            files = listing.resolve(named)
        search = AnnotationSearch(files, named is not None, listing, images)
        choices = [
            Choice(annotation_format, group)
            for annotation_format in (formats.annotation_formats() if files else ())
            for group in annotation_format.find_groups(search)
        ]
        if not options.follow_links:  # A link that `metadata` names outright is the user's choice.
            read = (file for choice in choices for file in choice.group.files)
            refuse_links_out(file for file in read if not str(named).endswith(file.name))
        return cls(search, choices)

    def __bool__(self) -> bool:
        return bool(self.choices)

    @property
    def locations(self) -> list[str]:
        """Every file that the result may depend on."""
        files = (file for choice in self.choices for file in choice.group.files)
        return list(dict.fromkeys(file.location for file in files))

    def only_choice(self) -> Choice:
        """Returns the group to read.

        Raises:
            DataError: If there are several.
        """
        if len(self.choices) == 1:
            return self.choices[0]
        lines = [
            f"  {shlex.quote(choice.group.name)}  ({choice.format.name})"
            for choice in self.choices[:_CHOICES_SHOWN]
        ]
        if len(self.choices) > _CHOICES_SHOWN:
            lines.append(f"  ... and {len(self.choices) - _CHOICES_SHOWN:,} more")
        question = "Several sets of annotations could be meant. Set metadata to one of them:"
        raise DataError("\n".join([question, *lines]))
